/* Making, running and finishing the program of one seed. */
#include "xtc/sim/explore/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <xtc_lockmgr.h>
#include <xtc_orc.h>

#include "xtc/mem/cache.h"
#include "xtc/sched/loop.h"
#include "xtc/sched/record/observe.h"

/* No program needs nearly this many steps, so a run that reaches the limit is in a livelock. */
enum { RUN_STEPS_MAX = 2000000 };

enum { PAUSE_STEPS_MAX = 50 };

struct program program;

/*
 * This is SplitMix64. Each actor has its own generator, so that a different schedule changes little
 * of what the actor does.
 */
unsigned roll(uint64_t *dice, unsigned bound) {
    uint64_t bits = *dice += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (unsigned)((bits >> 32) * bound >> 32);
}

bool one_in(uint64_t *dice, unsigned n) {
    return roll(dice, n) == 0;
}

/* All of a program's delays are on one scale, so that its timeouts race with its wakes. */
int64_t roll_delay(uint64_t *dice) {
    return 1 + (int64_t)roll(dice, (unsigned)program.time_scale_ns);
}

xtc_loop_t *roll_loop(uint64_t *dice) {
    return xtc_exec_loop(program.exec, (int)roll(dice, (unsigned)program.n_loops));
}

static void make_first_locker(void *unused) {
    xtc_lockmgr_t *manager = NULL;
    xtc_locker_t locker;

    (void)unused;
    INSIST(xtc_lockmgr_create(NULL, &manager));
    INSIST(xtc_lockmgr_id(manager, &locker));
    xtc_lockmgr_destroy(manager);
}

static void add_first_child(void *unused) {
    xtc_child_spec_t spec = {
        .fn = make_first_locker, .policy = XTC_RESTART_TEMPORARY, .ready_timeout_ns = XTC_FOREVER};
    xtc_supervisor_t *supervisor = NULL;

    (void)unused;
    INSIST(xtc_sup_start(xtc_loop_current(), NULL, NULL, 0, &supervisor));
    INSIST(xtc_sup_add_child(supervisor, &spec, NULL));
    INSIST(xtc_sup_stop(supervisor));
    INSIST(xtc_sup_join(supervisor, XTC_FOREVER));
}

/*
 * The first supervisor and the first lock manager each create a fiber-local key. A page of the
 * descriptor table is also made only once, and so are an executor's lanes, because the executor is
 * reused for the next one with the same number of loops.
 */
void program_warm_up(void) {
    for (int n_loops = 1; n_loops <= LOOPS_MAX; n_loops++) {
        xtc_exec_t *exec = NULL;
        xtc_exec_class_t lane;

        INSIST(xtc_sim_exec_init(&exec, n_loops, 0));
        for (int i = 0; i < n_loops; i++) {
            INSIST(xtc_exec_class_create(xtc_exec_loop(exec, i), 1, 0, &lane));
        }
        io_open();
        INSIST(xtc_proc_spawn(xtc_exec_loop(exec, 0), add_first_child, NULL, NULL, NULL));
        INSIST(xtc_sim_exec_run(exec, 0, RUN_STEPS_MAX));
        io_close();
        INSIST(xtc_exec_fini(exec));
    }
}

static void set_up(uint64_t seed) {
    program = (struct program){.dice = seed};
    program.n_loops = 1 + (int)roll(&program.dice, LOOPS_MAX);
    program.time_scale_ns = 2 * XTC_US << roll(&program.dice, 8);
    INSIST(xtc_sim_exec_init(&program.exec, program.n_loops, seed));
    for (int i = 0; i < program.n_loops; i++) {
        if (one_in(&program.dice, 6)) {
            INSIST(xtc_exec_class_create(xtc_exec_loop(program.exec, i), 50,
                                         roll_delay(&program.dice), &program.lanes[i]));
        }
    }
    mail_reset();
    relations_reset();
    locks_reset();
    errands_reset();
    steps_choose();
    referee_start();
    for (unsigned n = 2 + roll(&program.dice, 3); n > 0; n--) {
        struct actor *actor = actor_make(&program.dice);

        INSIST(xtc_proc_spawn(xtc_exec_loop(program.exec, actor->home), actor_main, actor,
                              &actor->opts, &actor->pid));
        actor_spawned(actor, XTC_OK);
    }
    program.is_buggified = one_in(&program.dice, 4);
    xtc_sim_buggify_enable(program.is_buggified ? 500 : 0);
}

void program_tear_down(void) {
    server_stop();
    tree_stop();
    referee_stop();
}

/*
 * Fails if the timer is a task's own, which has its address as its id. Other timers may be left,
 * because a delayed message may outlive its receiver.
 */
static void fail_for_timer(struct xtc__wheel_node *node, void *unused) {
    const struct xtc__timer *timer = XTC_CONTAINER_OF(node, struct xtc__timer, node);

    (void)unused;
    if (timer->id == (uintptr_t)timer) {
        fail(__func__, "a task's timer is still armed", "after the run");
    }
}

static void require_loops_empty(void) {
    for (int i = 0; i < program.n_loops; i++) {
        struct xtc_loop *loop = xtc_exec_loop(program.exec, i);

        REQUIRE(loop->owned.n_alive == 0, "a task has outlived the run");
        xtc__wheel_each(&loop->timers.wheel, fail_for_timer, NULL);
        xtc__wheel_each(&loop->shared_timers.wheel, fail_for_timer, NULL);
        tally_if(xtc__record_of(loop)->n_steals != 0, SAW_STEAL);
    }
}

/*
 * Runs the program. Some seeds stop the run midway, and then either resume it or abandon it.
 * Returns false if it was abandoned.
 */
static bool run(uint64_t seed) {
    while (one_in(&program.dice, 4)) {
        long n_steps = 1 + (long)roll(&program.dice, PAUSE_STEPS_MAX);

        if (ALLOW(xtc_sim_exec_run(program.exec, seed, n_steps), MAY(XTC_E_AGAIN)) == XTC_OK) {
            return true;
        }
        if (one_in(&program.dice, 2)) {
            tally(SAW_FINISHED_MIDWAY);
            return false;
        }
        tally(SAW_RUN_RESUMED);
    }
    (void)ALLOW(xtc_sim_exec_run(program.exec, seed, RUN_STEPS_MAX), 0);
    return true;
}

/* However the run went, everything must now end and release its resources. */
static void finish(void) {
    int rc;

    io_close();
    rc = xtc_exec_fini(program.exec);
    program.is_cut_short = false;
    (void)ALLOW(rc, 0);
    for (int i = 0; i < program.n_actors; i++) {
        REQUIRE(program.actors[i].has_ended || !program.actors[i].has_started,
                "a process has outlived its loop");
    }
    errands_finish();
    locks_finish();
    transactions_finish();
    server_finish();
    tree_finish();
}

int program_run(uint64_t seed, void *user) {
    int64_t used_bytes = xtc_mem_used();

    reports_capture();
    set_up(seed);
    if (run(seed)) {
        REQUIRE(program.n_live == 0, "the run ended before its actors");
        require_loops_empty();
        errands_require_done();
    } else {
        program.is_cut_short = true;
    }
    if (user != NULL) {
        (void)fprintf(user, "%" PRIu64 " %016" PRIx64 "\n", seed, xtc_sim_state_hash(program.exec));
    }
    finish();
    REQUIRE(xtc_mem_used() == used_bytes, "memory has leaked");
    reports_release();
    return 0;
}
