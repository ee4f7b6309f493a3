#include "tools/exam/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WARM_UP_NS (700 * XTC_MS)

enum { LIFETIME_S = 60, N_WORKERS = 4 };

struct program {
    void (*start)(void);
    bool has_service;
};

/* Each is set before any process that reads it is spawned. */
static xtc_exec_t *executor;
static xtc_chan_t *requests;

void fail(const char *file, int line, const char *text, const char *cause) {
    (void)fprintf(stderr, "%s:%d: %s: %s\n", file, line, text, cause);
    abort();
}

void fail_errno(const char *file, int line, const char *text) {
    fail(file, line, text, errno != 0 ? strerror(errno) : "it is false");
}

xtc_loop_t *loop_at(int index) {
    return xtc_exec_loop(executor, index);
}

xtc_pid_t spawn_with(int loop, const xtc_proc_opts_t *opts, xtc_proc_fn fn, void *arg) {
    xtc_pid_t pid;

    CHECK(xtc_proc_spawn(loop_at(loop), fn, arg, opts, &pid));
    return pid;
}

xtc_pid_t spawn(int loop, const char *name, xtc_proc_fn fn, void *arg) {
    return spawn_with(loop, &(xtc_proc_opts_t){.name = name}, fn, arg);
}

void spawn_many(int count, const char *name, xtc_proc_fn fn) {
    for (int i = 0; i < count; i++) {
        spawn(i % N_LOOPS, name, fn, NULL);
    }
}

xtc_pid_t spawn_server(int loop, const char *name,
                       int (*handle_call)(void *state, const void *request, size_t size,
                                          xtc_svr_call_t *call)) {
    xtc_svr_t *server;

    CHECK(xtc_svr_start(loop_at(loop), &(xtc_svr_callbacks_t){.handle_call = handle_call}, NULL,
                        &(xtc_svr_opts_t){.name = name}, &server));
    return xtc_svr_pid(server);
}

xtc_chan_t *new_channel(const char *name, size_t cap) {
    xtc_chan_t *channel;

    CHECK(xtc_chan_create(sizeof(int), cap, &(xtc_chan_opts_t){.name = name}, &channel));
    return channel;
}

static int open_item(void *user, void **item) {
    (void)user;
    *item = xtc_malloc(1);
    return *item != NULL ? XTC_OK : XTC_E_NOMEM;
}

static void close_item(void *user, void *item) {
    (void)user;
    xtc_free(item);
}

xtc_pool_t *new_pool(const char *name, size_t max) {
    xtc_pool_opts_t opts = {.name = name, .max = max, .open = open_item, .close = close_item};
    xtc_pool_t *pool;

    CHECK(xtc_pool_create(&opts, &pool));
    return pool;
}

static int64_t thread_cpu_ns(void) {
    struct timespec now;

    REQUIRE(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
    return now.tv_sec * XTC_SEC + now.tv_nsec;
}

void burn(int64_t ns) {
    int64_t end_ns = thread_cpu_ns() + ns;
    volatile uint64_t hash = 1;

    /* Reading this clock is a system call, so most of the time goes to the sums in between. */
    while (thread_cpu_ns() < end_ns) {
        for (int i = 0; i < 8000; i++) {
            hash = hash * 31 + 7;
        }
    }
}

void nap(int64_t ns) {
    CHECK(xtc_proc_sleep(ns));
}

void take_message(void) {
    void *message;

    CHECK(xtc_recv(&message, NULL, XTC_FOREVER));
    xtc_free(message);
}

static void worker(void *arg) {
    (void)arg;
    for (int request;;) {
        CHECK(xtc_chan_recv(requests, &request, XTC_FOREVER));
        burn(50 * XTC_US);
        nap(2 * XTC_MS);
    }
}

static void frontend(void *arg) {
    (void)arg;
    for (int request = 0;; request++) {
        CHECK(xtc_chan_send(requests, &request, XTC_FOREVER));
        nap(20 * XTC_MS);
    }
}

static void heartbeat(void *arg) {
    (void)arg;
    for (;;) {
        nap(100 * XTC_MS);
    }
}

void service_start(void) {
    requests = new_channel("requests", 64);
    spawn_many(N_WORKERS, "worker", worker);
    spawn(0, "frontend", frontend, NULL);
    spawn(1, "heartbeat", heartbeat, NULL);
}

static void main_process(void *arg) {
    const struct program *program = arg;

    if (program->has_service) {
        service_start();
        nap(WARM_UP_NS);
    }
    program->start();
    nap(LIFETIME_S * XTC_SEC);
}

static int run(struct program program) {
    alarm(LIFETIME_S);
    CHECK(xtc_exec_init(&executor, N_LOOPS));
    spawn(0, "main", main_process, &program);
    CHECK(xtc_exec_run(executor));
    CHECK(xtc_exec_fini(executor));
    return 0;
}

int run_bare(void (*start)(void)) {
    return run((struct program){.start = start});
}

int run_in_service(void (*start)(void)) {
    return run((struct program){.start = start, .has_service = true});
}
