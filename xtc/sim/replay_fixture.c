/*
 * The program that replay_test.sh runs. It uses most of the library: clients on two hosts send to a
 * server, which appends to a file under a lock, with faults and buggify on. It prints the state
 * hash for each seed among its arguments. Last, it prints an address to stderr, so that the test
 * can tell whether addresses are randomised.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { N_LOOPS = 3, N_CLIENTS = 4, N_REQUESTS = 6, PORT = 80 };

static struct {
    xtc_exec_t *exec;
    xtc_amutex_t *mutex;
    int listener, file;
    int64_t size;
} service;

static void require(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

static void start(xtc_proc_fn fn, intptr_t arg, int daemon) {
    xtc_loop_t *loop = xtc_exec_loop(service.exec, (int)xtc_sim_rand(N_LOOPS));
    xtc_proc_opts_t opts = {.migratable = (int)xtc_sim_rand(2), .daemon = daemon};

    xtc_sim_note("spawn", (uint64_t)xtc_proc_spawn(loop, fn, (void *)arg, &opts, NULL));
}

static int digest(void *byte) {
    return *(char *)byte * 7;
}

static void serve(void *arg) {
    int fd = (int)(intptr_t)arg;
    char bytes[16];
    size_t n;

    while (xtc_net_read(fd, bytes, sizeof bytes, &n, XTC_SEC) == XTC_OK && n != 0 &&
           xtc_amutex_lock(service.mutex, XTC_FOREVER) == XTC_OK) {
        int written = xtc_aio_pwrite(service.file, bytes, (uint32_t)n, service.size);
        int result = 0;

        service.size += written > 0 ? written : 0;
        xtc_sim_note("sync", (uint64_t)xtc_aio_fdatasync(service.file));
        require(xtc_amutex_unlock(service.mutex));
        require(xtc_blocking_run(digest, bytes, &result));
        (void)xtc_net_write(fd, &result, sizeof result, NULL, XTC_SEC);
    }
    xtc_net_close(fd);
}

static void accept_all(void *unused) {
    (void)unused;
    for (int fd;;) {
        if (xtc_net_accept_wait(service.listener, &fd, XTC_FOREVER) == XTC_OK) {
            start(serve, fd, 0);
        }
    }
}

static void client(void *number) {
    int fd = -1;

    require(xtc_sim_net_set_host((intptr_t)number % 2 != 0 ? "10.0.0.2" : "10.0.0.3"));
    if (xtc_net_connect("10.0.0.1", PORT, NULL, XTC_SEC, &fd) == XTC_OK) {
        for (int i = 0; i < N_REQUESTS; i++) {
            uint64_t value = xtc_sim_rand(0);
            size_t n;

            (void)xtc_net_write(fd, &value, sizeof value, NULL, XTC_SEC);
            (void)xtc_net_read(fd, &value, sizeof value, &n, 2 * XTC_MS);
            xtc_sim_note("reply", value);
        }
    }
    xtc_net_close(fd);
}

static uint64_t run(uint64_t seed) {
    uint64_t hash;

    require(xtc_sim_exec_init(&service.exec, N_LOOPS, seed));
    require(xtc_amutex_create(&service.mutex));
    require(xtc_net_listen(XTC_NET_INET, "10.0.0.1", PORT, NULL, &service.listener));
    require(xtc_aio_open("log", O_WRONLY | O_CREAT, 0600, &service.file));
    service.size = 0;
    xtc_sim_io_faults_enable(XTC_US, XTC_MS, 30);
    xtc_sim_buggify_enable(500);
    start(accept_all, 0, 1);
    for (int i = 0; i < N_CLIENTS; i++) {
        start(client, i, 0);
    }
    require(xtc_sim_exec_run(service.exec, seed, 0));
    hash = xtc_sim_state_hash(service.exec);
    require(xtc_exec_fini(service.exec));
    xtc_amutex_destroy(service.mutex);
    return hash;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        printf("%s %016" PRIx64 "\n", argv[i], run(strtoull(argv[i], NULL, 10)));
    }
    fprintf(stderr, "%p\n", (void *)argv);
    return 0;
}
