/* One of each wait for I/O, with values that probes_bpftrace_test.sh knows. Usage: PROGRAM FILE */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <xtc.h>

enum { FILE_FD = 40, SOCKET_FD = 41, PEER_FD = 42 };

static void check(int result) {
    if (result < 0) {
        fprintf(stderr, "%d: %s\n", result, xtc_last_error());
        abort();
    }
}

static void await_park(xtc_pid_t pid) {
    xtc_proc_info_t info;

    do {
        check(xtc_proc_info(pid, &info));
    } while (info.run_state != XTC_PROC_PARKED);
}

static int answer(void *caller) {
    await_park(*(xtc_pid_t *)caller);
    return 42;
}

/* Long after the loop has stopped spinning, so that it is a blocking poll that sees the byte. */
static intptr_t write_late(void *unused) {
    (void)unused;
    check(xtc_proc_sleep(XTC_MS));
    if (fork() == 0) {
        (void)nanosleep(&(struct timespec){0, 200 * XTC_MS}, NULL);
        _exit(write(PEER_FD, "x", 1) != 1);
    }
    return 0;
}

static void work(void *unused) {
    char buf[16] = "0123456789";
    struct iovec iov = {buf, 3};
    xtc_pid_t self = xtc_self();
    size_t n;

    check(xtc_async(xtc_loop_current(), write_late, unused, NULL));
    check(xtc_net_read(SOCKET_FD, buf, 1, &n, XTC_FOREVER));
    check(xtc_blocking_run(answer, &self, NULL));
    check(xtc_aio_pwrite(FILE_FD, buf, 10, 0));
    check(xtc_aio_pread(FILE_FD, buf, 16, 4));
    check(xtc_aio_fsync(FILE_FD));
    check(xtc_aio_fdatasync(FILE_FD));
    check(xtc_aio_preadv(FILE_FD, &iov, 1, 8));
    check(xtc_aio_pwritev(FILE_FD, &iov, 1, 0));
    check(xtc_aio_pread(99, buf, 1, 0) < 0 ? 0 : -1);
}

int main(int argc, char **argv) {
    xtc_loop_t *loop = NULL;
    int pair[2];

    check(argc - 2);
    check(dup2(open(argv[1], O_RDWR | O_CREAT, 0600), FILE_FD));
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    check(dup2(pair[0], SOCKET_FD));
    check(dup2(pair[1], PEER_FD));
    if (xtc_loop_init(&loop) != XTC_OK) {
        printf("refused: %s\n", xtc_last_error());
        return 0;
    }
    check(xtc_proc_spawn(loop, work, NULL, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    puts("finished");
    return 0;
}
