/* Turns, lanes, moves between loops, and ticks. */
#include "testdata/probes/workload/stage.h"

enum { N_TICKS = 3 };

static int take_each_verdict(xtc_task_t *self, void *n_calls) {
    static const int verdicts[] = {XTC_TASK_RESCHED, XTC_TASK_PENDING, XTC_TASK_PENDING,
                                   XTC_TASK_DONE};
    int call = (*(int *)n_calls)++;

    if (call == 2) {
        OK(xtc_task_park_on_timer(self, 1));
    }
    return verdicts[call];
}

static void play_stackless(void) {
    xtc_loop_t *loop = new_loop();
    xtc_task_t *task = NULL;
    xtc_waker_t waker;
    int n_calls = 0;

    scene("stackless");
    OK(xtc_task_spawn(loop, take_each_verdict, &n_calls, &task));
    KNOW("task", task);
    settle(loop);
    OK(xtc_task_waker(task, &waker));
    OK(xtc_waker_wake(&waker));
    finish(loop);
}

static void yield_once(void *unused) {
    (void)unused;
    xtc_yield();
}

static void play_lanes(void) {
    xtc_loop_t *loop = new_loop();
    xtc_proc_opts_t opts = {0};

    scene("lanes");
    spawn("classless", loop, yield_once, NULL, &opts);
    OK(xtc_exec_class_create(loop, 50, 0, &opts.sched_class));
    spawn("first", loop, yield_once, NULL, &opts);
    OK(xtc_exec_class_create(loop, 50, 0, &opts.sched_class));
    spawn("second", loop, yield_once, NULL, &opts);
    finish(loop);
}

static void mail_itself(void *unused) {
    OK(xtc_send(xtc_self(), "ab", 2));
    receive_one(unused);
}

static void play_send_to_running(void) {
    xtc_loop_t *loop = new_loop();

    scene("send_to_running");
    spawn("self", loop, mail_itself, NULL, NULL);
    finish(loop);
}

/*
 * The sleeper parks on loop 0. A keeper on each loop holds that loop's thread for as long as the
 * loop must not take the sleeper, so there is only one way for it to go.
 */
struct move {
    const char *name;
    int migratable;
    int waker; /* the loop whose keeper sends */
    xtc_pid_t sleeper;
    atomic_int is_parked, is_woken, has_resumed;
};

static void keep(struct move *move, int loop) {
    KNOW(loop == 0 ? "thread0" : "thread1", this_thread());
    await_flag(&move->is_parked);
    if (move->waker == loop) {
        OK(xtc_send(move->sleeper, "x", 1));
        move->is_woken = 1;
    }
    await_flag(&move->is_woken);
}

static void keep_loop_0(void *arg) {
    struct move *move = arg;

    move->is_parked = 1;
    keep(move, 0);
    if (move->migratable) {
        await_flag(&move->has_resumed);
    }
}

static void keep_loop_1(void *move) {
    keep(move, 1);
}

static void sleep_on_loop_0(void *arg) {
    struct move *move = arg;

    spawn("keeper0", xtc_loop_current(), keep_loop_0, move, NULL);
    receive_one(NULL);
    move->has_resumed = 1;
}

static void play_move(struct move *move) {
    xtc_exec_t *exec = NULL;

    scene("move %s", move->name);
    OK(xtc_exec_init(&exec, 2));
    spawn("keeper1", xtc_exec_loop(exec, 1), keep_loop_1, move, NULL);
    move->sleeper = spawn("sleeper", xtc_exec_loop(exec, 0), sleep_on_loop_0, move,
                          &(xtc_proc_opts_t){.migratable = move->migratable});
    OK(xtc_exec_run(exec));
    OK(xtc_exec_fini(exec));
}

static void spin(void *unused) {
    (void)unused;
    while (xtc_preempt_ticks() < N_TICKS) {
    }
    xtc_preempt_region_enter();
    while (xtc_preempt_switches() < N_TICKS) {
    }
    xtc_preempt_region_leave();
}

static void play_ticks(void) {
    xtc_exec_t *exec = NULL;

    scene("ticks");
    REQUIRE(xtc_preempt_can_switch());
    OK(xtc_exec_init(&exec, 1));
    OK(xtc_exec_set_preempt(exec, XTC_MS));
    xtc_preempt_set_involuntary(1);
    spawn("spinner", xtc_exec_loop(exec, 0), spin, NULL, NULL);
    OK(xtc_exec_run(exec));
    OK(xtc_exec_fini(exec));
    xtc_preempt_set_involuntary(0);
    KNOW("n_deferred", xtc_preempt_ticks() - xtc_preempt_switches());
    KNOW("n_switches", xtc_preempt_switches());
}

void play_sched(void) {
    play_stackless();
    play_lanes();
    play_send_to_running();
    play_move(&(struct move){.name = "posted", .migratable = 0, .waker = 1});
    play_move(&(struct move){.name = "joins_waker", .migratable = 1, .waker = 1});
    play_move(&(struct move){.name = "stolen", .migratable = 1, .waker = 0});
    play_ticks();
}
