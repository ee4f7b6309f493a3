/* Polls and the events that they dispatch, on each backend. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "testdata/probes/workload/stage.h"

struct watch {
    int pipe[2];
    int fd;
    uint32_t interest;
    int64_t timeout_ns;
    /* Makes the event happen. */
    void (*cause)(struct watch *watch);
    xtc_pid_t pid;
    atomic_int thread;
    bool is_over;
};

static void write_byte(struct watch *watch) {
    REQUIRE(write(watch->pipe[1], "x", 1) == 1);
}

static void close_end(struct watch *watch, int end) {
    REQUIRE(close(watch->pipe[end]) == 0);
    watch->pipe[end] = -1;
}

static void close_writer(struct watch *watch) {
    close_end(watch, 1);
}

static void close_reader(struct watch *watch) {
    close_end(watch, 0);
}

static void drain(struct watch *watch) {
    static char page[4096];

    while (read(watch->pipe[0], page, sizeof page) > 0) {
    }
}

static void open_pipe(struct watch *watch) {
    static const char page[4096];
    bool writes = watch->interest == XTC_IO_WRITABLE;

    REQUIRE(pipe2(watch->pipe, O_NONBLOCK) == 0);
    while (writes && write(watch->pipe[1], page, sizeof page) > 0) {
    }
    watch->fd = watch->pipe[writes];
    KNOW("fd", watch->fd);
}

static void close_pipe(struct watch *watch) {
    for (int end = 0; end < 2; end++) {
        if (watch->pipe[end] >= 0) {
            xtc_net_close(watch->pipe[end]);
        }
    }
}

static void wait_for_event(void *arg) {
    struct watch *watch = arg;

    watch->thread = this_thread();
    OK(xtc_proc_wait_fd(watch->fd, watch->interest, watch->timeout_ns, NULL));
    watch->is_over = true;
}

static void *cause_once_asleep(void *arg) {
    struct watch *watch = arg;

    await_sleep(&watch->thread);
    watch->cause(watch);
    return NULL;
}

static void run_until_caused(xtc_loop_t *loop, struct watch *watch) {
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, cause_once_asleep, watch) == 0);
    OK(xtc_loop_run(loop));
    REQUIRE(pthread_join(thread, NULL) == 0);
    OK(xtc_loop_fini(loop));
}

static void play_blocking(const char *backend, const char *name, int64_t timeout_ns) {
    struct watch watch = {
        .interest = XTC_IO_READABLE, .timeout_ns = timeout_ns, .cause = write_byte};
    xtc_loop_t *loop = new_loop_on(backend);

    scene("blocking_poll %s %s", name, backend);
    open_pipe(&watch);
    spawn("watcher", loop, wait_for_event, &watch, NULL);
    run_until_caused(loop, &watch);
    close_pipe(&watch);
}

static void cause_and_stay_busy(void *arg) {
    struct watch *watch = arg;

    watch->cause(watch);
    while (!watch->is_over) {
        xtc_yield();
    }
}

static void play_busy(const char *backend, uint32_t interest, void (*cause)(struct watch *),
                      int flags) {
    struct watch watch = {.interest = interest, .timeout_ns = XTC_FOREVER, .cause = cause};
    xtc_loop_t *loop = new_loop_on(backend);

    scene("busy_poll %s", backend);
    KNOW("flags", flags);
    open_pipe(&watch);
    spawn("watcher", loop, wait_for_event, &watch, NULL);
    spawn("busy", loop, cause_and_stay_busy, &watch, NULL);
    finish(loop);
    close_pipe(&watch);
}

static int watch_once(xtc_task_t *self, void *arg) {
    struct watch *watch = arg;

    if (watch->is_over) {
        return XTC_TASK_DONE;
    }
    watch->is_over = true;
    OK(xtc_task_park_on_fd(self, watch->fd, watch->interest));
    OK(xtc_loop_stop(xtc_loop_current()));
    return XTC_TASK_PENDING;
}

static void play_end_of_run(const char *backend) {
    struct watch watch = {.interest = XTC_IO_READABLE};
    xtc_loop_t *loop = new_loop_on(backend);
    xtc_task_t *task = NULL;

    scene("end_of_run %s", backend);
    open_pipe(&watch);
    OK(xtc_task_spawn(loop, watch_once, &watch, &task));
    KNOW("task", task);
    OK(xtc_loop_run(loop));
    finish(loop);
    close_pipe(&watch);
}

static void wait_for_mail(void *watch) {
    ((struct watch *)watch)->thread = this_thread();
    receive_one(NULL);
}

static void send_mail(struct watch *watch) {
    OK(xtc_send(watch->pid, "x", 1));
}

static void play_no_io(void) {
    struct watch watch = {.cause = send_mail};
    xtc_loop_t *loop = new_loop();

    scene("poll_without_io");
    watch.pid = spawn("receiver", loop, wait_for_mail, &watch, NULL);
    run_until_caused(loop, &watch);
}

void play_polls(void) {
    static const char *const backends[] = {"uring", "epoll", "poll"};

    for (size_t i = 0; i < COUNT(backends); i++) {
        xtc_loop_t *trial = new_loop_on(backends[i]);

        if (trial == NULL) {
            continue;
        }
        OK(xtc_loop_fini(trial));
        play_blocking(backends[i], "forever", XTC_FOREVER);
        play_blocking(backends[i], "for_an_hour", HOUR);
        play_busy(backends[i], XTC_IO_READABLE, write_byte, 1);
        play_busy(backends[i], XTC_IO_WRITABLE, drain, 2);
        play_busy(backends[i], XTC_IO_READABLE, close_writer, 4);
        play_busy(backends[i], XTC_IO_WRITABLE, close_reader, 8);
        play_end_of_run(backends[i]);
    }
    play_no_io();
}
