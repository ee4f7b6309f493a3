/* The program around the server: all that it asks of the system directly is here. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "docs/examples/kv/options.h"
#include "docs/examples/kv/repair.h"
#include "docs/examples/kv/room.h"
#include "docs/examples/kv/server.h"

/* It runs on a loop, so a line for which stderr has no room is dropped, and counted in the next. */
__attribute__((format(printf, 1, 2))) static void report(const char *format, ...) {
    static atomic_int n_dropped;
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    char text[PIPE_BUF - 64];
    va_list args;
    int n_before;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (poll(&output, 1, 0) == 0) {
        n_dropped++;
    } else if ((n_before = atomic_exchange(&n_dropped, 0)) != 0) {
        fprintf(stderr, "kv: %d lines were dropped\nkv: %s\n", n_before, text);
    } else {
        fprintf(stderr, "kv: %s\n", text);
    }
}

static void announce(const char *address) {
    printf("kv listening on %s\n", address);
    fflush(stdout);
}

struct disk_query {
    const char *dir;
    int64_t free_bytes;
};

static int query_disk(void *arg) {
    struct disk_query *query = arg;
    struct statvfs status;

    /* A file system without a fixed size, such as ramfs, gives zeros. */
    if (statvfs(query->dir, &status) == 0 && status.f_blocks != 0) {
        query->free_bytes = (int64_t)status.f_bavail * (int64_t)status.f_frsize;
    }
    return 0;
}

static int64_t free_bytes(const char *dir) {
    struct disk_query query = {dir, INT64_MAX};

    xtc_blocking_run(query_disk, &query, NULL);
    return query.free_bytes;
}

static void check(int rc) {
    if (rc != XTC_OK) {
        report("%s", xtc_last_error());
        exit(EXIT_FAILURE);
    }
}

static _Noreturn void die(const char *doing, const char *what) {
    report("cannot %s %s: %s", doing, what, strerror(errno));
    exit(EXIT_FAILURE);
}

/* Makes the directory if need be, and locks it until the program ends, however it ends. */
static void claim_dir(const char *dir, bool may_make) {
    bool is_new = may_make && mkdir(dir, 0777) == 0;
    int fd, parent;

    if (may_make && !is_new && errno != EEXIST) {
        die("make the directory", dir);
    }
    if ((fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        die("open the directory", dir);
    }
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            die("lock the directory", dir);
        }
        report("%s is in use by another kv", dir);
        exit(EXIT_FAILURE);
    }
    if (is_new) {
        if ((parent = openat(fd, "..", O_RDONLY | O_CLOEXEC)) < 0 || fsync(parent) != 0) {
            die("sync the parent of", dir);
        }
        close(parent);
    }
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Half of a limit on the address space is left for code, threads and the allocator's waste. */
static int64_t memory_cap(int given_mib) {
    struct rlimit limit;

    if (given_mib == 0 && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        return (int64_t)(limit.rlim_cur / 2);
    }
    return (int64_t)given_mib << 20;
}

/* It stays subscribed, so that a second signal does not cut the stop short. */
static void stop_on_signal(void *server) {
    xtc_signal_msg_t message;

    check(xtc_signal_subscribe(SIGTERM));
    check(xtc_signal_subscribe(SIGINT));
    while (xtc_recv_into(&message, sizeof message, NULL, XTC_FOREVER) == XTC_OK) {
        kv_server_stop(server);
    }
}

struct repair {
    const struct kv_config *config;
    bool is_done;
};

static void run_repair(void *arg) {
    struct repair *repair = arg;

    repair->is_done = kv_repair(repair->config);
}

static int repair_log(const struct kv_config *config) {
    struct repair repair = {.config = config};
    xtc_proc_opts_t opts = {.name = "kv.repair"};
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, run_repair, &repair, &opts, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    return repair.is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    struct kv_options options = kv_options_parse(argc, argv);
    struct kv_config *config = &options.config;
    xtc_proc_opts_t signals = {.name = "kv.signals", .daemon = 1};
    struct kv_server *server;
    xtc_exec_t *exec;

    config->ready = announce;
    config->report = report;
    config->free_bytes = free_bytes;
    if (getentropy(&config->seed, sizeof config->seed) != 0) {
        die("get", "a random seed");
    }
    /* A file at its size limit, or a closed stdout, is an error to handle and no reason to die. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    kv_room_set(memory_cap(options.max_memory_mib));
    claim_dir(config->dir, !options.repairs);
    if (options.repairs) {
        return repair_log(config);
    }

    check(xtc_exec_init(&exec, options.n_loops));
    if ((server = kv_server_start(exec, config)) == NULL) {
        xtc_exec_fini(exec);
        return EXIT_FAILURE;
    }
    check(xtc_proc_spawn(xtc_exec_loop(exec, 0), stop_on_signal, server, &signals, NULL));
    check(xtc_exec_run(exec));
    check(xtc_exec_fini(exec));
    return kv_server_join(server) ? EXIT_SUCCESS : EXIT_FAILURE;
}
