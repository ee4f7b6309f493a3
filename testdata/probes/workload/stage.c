#include "testdata/probes/workload/stage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void require(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        (void)fflush(stdout);
        fprintf(stderr, "%s:%d: %s is false; last error: %s\n", file, line, text, xtc_last_error());
        abort();
    }
}

/* The tracer has a uprobe here. The pointer keeps the compiler from inlining or cloning it. */
void conformance_mark(void);
void conformance_mark(void) {
    __asm__ volatile("nop");
}
static void (*volatile mark)(void) = conformance_mark;

void scene(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    fputs("scene ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    mark();
}

void know(const char *name, int64_t value) {
    printf("know %s %" PRId64 "\n", name, value);
}

void skip(const char *tag, const char *reason) {
    printf("skip %s %s\n", tag, reason);
}

xtc_loop_t *new_loop(void) {
    xtc_loop_t *loop = NULL;

    OK(xtc_loop_init(&loop));
    return loop;
}

xtc_loop_t *new_loop_on(const char *backend) {
    xtc_loop_t *loop = NULL;
    int rc;

    REQUIRE(setenv("XTC_IO_BACKEND", backend, 1) == 0);
    rc = xtc_loop_init(&loop);
    REQUIRE(unsetenv("XTC_IO_BACKEND") == 0);
    if (rc != XTC_OK) {
        REQUIRE(strcmp(backend, "uring") == 0);
        skip(backend, xtc_last_error());
        return NULL;
    }
    return loop;
}

xtc_pid_t spawn(const char *name, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                const xtc_proc_opts_t *opts) {
    xtc_pid_t pid = XTC_PID_NONE;

    OK(xtc_proc_spawn(loop, fn, arg, opts, &pid));
    KNOW(name, pid);
    return pid;
}

void settle(xtc_loop_t *loop) {
    while (xtc_loop_run_once(loop, 0) == XTC_OK) {
    }
}

void finish(xtc_loop_t *loop) {
    OK(xtc_loop_run(loop));
    OK(xtc_loop_fini(loop));
}

void receive_one(void *unused) {
    void *message = NULL;

    (void)unused;
    OK(xtc_recv(&message, NULL, XTC_FOREVER));
    xtc_free(message);
}

int this_thread(void) {
    return (int)syscall(SYS_gettid);
}

static void let_others_run(void) {
    (void)nanosleep(&(struct timespec){0, 100 * XTC_US}, NULL);
}

void await_flag(atomic_int *flag) {
    while (*flag == 0) {
        let_others_run();
    }
}

/* Without malloc or a stream, for whose locks the thread might be found asleep. */
static bool is_asleep(int thread) {
    char path[64], status[512] = "";
    int fd;

    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    fd = open(path, O_RDONLY);
    REQUIRE(fd >= 0 && read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    return strstr(status, ") S ") != NULL;
}

void await_sleep(atomic_int *thread) {
    await_flag(thread);
    while (!is_asleep(*thread)) {
        let_others_run();
    }
}
