/*
 * A program in every kind of trouble, for the debugger's tests. Once all is in place, the process
 * "hog" prints what the tests need to know, and then does what the argument says: "spin" waits to
 * be attached to, "abort" and "overflow" crash, and "trap" stops in the debugger.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc.h>

enum { N_CROWD = 60, SPIN_SECONDS = 120 };

struct order {
    int quantity;
    const char *item;
};

static xtc_exec_t *exec;
static xtc_amutex_t *mutexes[2];
static xtc_barrier_t *both_hold;
static xtc_pid_t backlog, victim, waiter, server, parked[N_CROWD + 16];
static uint64_t ref;
static int n_parked, pipe_ends[2];
static const char *ending;

static void require(int result) {
    if (result < 0) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

static xtc_pid_t start(int loop, const char *name, xtc_proc_fn fn, void *arg) {
    xtc_proc_opts_t opts = {.name = name};
    xtc_pid_t pid;

    require(xtc_proc_spawn(xtc_exec_loop(exec, loop), fn, arg, &opts, &pid));
    return parked[n_parked++] = pid;
}

static void receive(void *unused) {
    void *message;

    (void)unused;
    require(xtc_recv(&message, NULL, XTC_FOREVER));
    xtc_free(message);
}

static void nap(void *unused) {
    (void)unused;
    require(xtc_proc_sleep(3600 * XTC_SEC));
}

__attribute__((noinline)) static int await_delivery(const struct order *order) {
    volatile int n_attempts = 41;

    n_attempts++;
    receive(NULL);
    return n_attempts + order->quantity;
}

static void place_order(void *unused) {
    struct order order = {7, "widget"};

    (void)unused;
    require(xtc_proc_trap_exit(1));
    require(xtc_link(backlog));
    require(xtc_monitor(victim, &ref));
    printf("%d\n", await_delivery(&order));
}

static void fail(void *unused) {
    (void)unused;
    (void)xtc_exit_self(9);
}

static int is_anything_big(const void *message, size_t size, void *unused) {
    (void)message, (void)unused;
    return size > 1000;
}

static void fall_behind(void *unused) {
    void *message;

    (void)unused;
    require(xtc_proc_spawn_monitor(xtc_loop_current(), fail, NULL, NULL, NULL, NULL));
    require(xtc_recv_match(is_anything_big, NULL, &message, NULL, XTC_FOREVER));
}

static void cross(void *first) {
    require(xtc_amutex_lock(mutexes[first != NULL], 0));
    require(xtc_barrier_wait(both_hold));
    require(xtc_amutex_lock(mutexes[first == NULL], XTC_FOREVER));
}

static void hibernate(void *unused) {
    require(xtc_proc_hibernate(nap, unused));
}

static void watch_pipe(void *unused) {
    (void)unused;
    require(xtc_net_wait(pipe_ends[0], XTC_IO_READABLE, XTC_FOREVER, NULL));
}

static int never_reply(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state, (void)request, (void)size, (void)call;
    return xtc_proc_sleep(XTC_FOREVER);
}

static void call_server(void *unused) {
    (void)unused;
    require(xtc_svr_call(server, "hi", 2, NULL, NULL, XTC_FOREVER));
}

/* It waits for what its caller holds, but that is no deadlock, as anyone may answer the call. */
static int save_and_lock(void *mutex, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)request, (void)size;
    (void)xtc_svr_call_save(call);
    return xtc_amutex_lock(mutex, XTC_FOREVER);
}

static void lock_and_call(void *unused) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = save_and_lock};
    xtc_svr_opts_t opts = {.name = "saver"};
    xtc_amutex_t *mutex;
    xtc_svr_t *handle;

    (void)unused;
    require(xtc_amutex_create(&mutex));
    require(xtc_amutex_lock(mutex, 0));
    require(xtc_svr_start(xtc_loop_current(), &callbacks, mutex, &opts, &handle));
    require(xtc_svr_call(xtc_svr_pid(handle), "", 0, NULL, NULL, XTC_FOREVER));
}

static intptr_t sleep_as_fiber(void *unused) {
    (void)unused;
    return xtc_proc_sleep(XTC_FOREVER);
}

/* Each must have been found parked with nothing left to wake it. */
static void await_standstill(void) {
    for (int n_quiet = 0; n_quiet < 3;) {
        xtc_proc_info_t info;
        int is_quiet = 1;

        require(xtc_proc_sleep(XTC_MS));
        for (int i = 0; i < n_parked; i++) {
            require(xtc_proc_info(parked[i], &info));
            is_quiet &= parked[i] == xtc_self() || info.run_state == XTC_PROC_PARKED;
        }
        n_quiet = is_quiet ? n_quiet + 1 : 0;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static int recurse(int depth) {
    volatile char padding[512] = {1};

    return depth < 0 ? 0 : recurse(depth + 1) + padding[0];
}

__attribute__((noinline)) static void crunch(void) {
    volatile int n_rounds = 1234;

    if (strcmp(ending, "abort") == 0) {
        abort();
    } else if (strcmp(ending, "overflow") == 0) {
        n_rounds = recurse(0);
    } else if (strcmp(ending, "trap") == 0) {
        (void)raise(SIGTRAP);
    } else {
        (void)sleep(SPIN_SECONDS);
    }
    exit(n_rounds != 1234);
}

static void trap_soon(void *unused) {
    (void)unused;
    (void)raise(SIGTRAP);
}

static int work_holding(void *jobs) {
    return jobs != NULL ? xtc_chan_recv(jobs, NULL, XTC_FOREVER)
                        : xtc_amutex_lock(mutexes[0], XTC_FOREVER);
}

/* The whole of the ending "groups": it joins a child that needs its lock, and an idle one. */
static void join_holding(void *unused) {
    xtc_group_t *group;
    xtc_chan_t *jobs;

    require(xtc_chan_create(0, 64, &(xtc_chan_opts_t){.name = "jobs"}, &jobs));
    require(xtc_amutex_lock(mutexes[0], 0));
    require(xtc_group_create(&(xtc_group_opts_t){.name = "workers", .same_loop = 1}, &group));
    require(xtc_group_spawn(group, work_holding, jobs));
    require(xtc_group_spawn(group, work_holding, unused));
    (void)start(0, "trap", trap_soon, NULL);
    require(xtc_group_join(group));
}

static void hog(void *fiber) {
    await_standstill();
    require(xtc_send(backlog, "first", 5));
    require(xtc_send(backlog, "\x1b[2J\xff", 5));
    await_standstill();
    require(xtc_send(backlog, "last", 4));
    require(xtc_send(victim, "", 0));
    printf("backlog %" PRIu64 "\nvictim %" PRIu64 "\nwaiter %" PRIu64 "\nref %" PRIu64 "\n",
           backlog, victim, waiter, ref);
    printf("fiber %" PRIuPTR "\nfd %d\nready\n", (uintptr_t)fiber, pipe_ends[0]);
    (void)fflush(stdout);
    crunch();
}

int main(int argc, char **argv) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = never_reply};
    xtc_svr_opts_t opts = {.name = "server"};
    xtc_task_t *fiber;
    xtc_svr_t *handle;

    ending = argc > 1 ? argv[1] : "spin";
    require(pipe(pipe_ends));
    require(xtc_exec_init(&exec, 2));
    require(xtc_amutex_create(&mutexes[0]));
    require(xtc_amutex_create(&mutexes[1]));
    if (strcmp(ending, "groups") == 0) {
        require(xtc_proc_spawn(xtc_exec_loop(exec, 0), receive, NULL,
                               &(xtc_proc_opts_t){.name = "janitor", .daemon = 1}, NULL));
        (void)start(0, "owner", join_holding, NULL);
        return xtc_exec_run(exec);
    }
    require(xtc_barrier_create(2, &both_hold));
    require(xtc_async(xtc_exec_loop(exec, 0), sleep_as_fiber, NULL, &fiber));
    require(xtc_svr_start(xtc_exec_loop(exec, 0), &callbacks, NULL, &opts, &handle));
    server = parked[n_parked++] = xtc_svr_pid(handle);
    for (int i = 0; i < N_CROWD; i++) {
        (void)start(0, "crowd", nap, NULL);
    }
    backlog = start(1, "backlog", fall_behind, NULL);
    victim = start(1, "victim", receive, NULL);
    waiter = start(0, "the waiter, whose name is longer than fits in a slot", place_order, NULL);
    (void)start(0, "caller", call_server, NULL);
    (void)start(0, "left", cross, NULL);
    (void)start(1, "right", cross, exec);
    (void)start(0, "bear\n\x1b", hibernate, NULL);
    (void)start(0, "reader", watch_pipe, NULL);
    (void)start(1, "holder", lock_and_call, NULL);
    (void)start(1, "sleeper", nap, NULL);
    (void)start(1, "hog", hog, fiber);
    return xtc_exec_run(exec);
}
