/* The seam of a simulation: its clocks and waits, and the tables that lead to its other parts. */
#include "xtc/sched/peers.h"
#include "xtc/sim/buggify.h"
#include "xtc/sim/chance.h"
#include "xtc/sim/life.h"
#include "xtc/sim/run.h"
#include "xtc/sim/tasks.h"
#include "xtc/sim/threads.h"
#include "xtc/sim/turns.h"

/* How far the real clock is ahead of the monotonic one. */
#define VIRTUAL_EPOCH_NS (XTC__SIM_START_REAL_SEC * XTC_SEC - XTC__SIM_START_NS)

/* How long xtc_exec_fini() may wait for the pool, with no task to run, before the program ends. */
#define VIRTUAL_FINISH_PATIENCE_NS (XTC_SEC * 3600 * 6)

/*
 * Simulated serial numbers start far above the real ones, so that the two never meet. They must
 * still fit in a locker's token, beside its 24-bit index.
 */
#define VIRTUAL_FIRST_SERIAL (UINT64_C(1) << 39)

enum {
    /* Reading the clock takes time, or code that spins until a certain time would never end. */
    VIRTUAL_READ_NS = 20,
    VIRTUAL_SWITCH_POINT_NS = 10,
    VIRTUAL_RELAX_NS = 1000,
    /* A sleep ends a little late, so that timers which are close fire together in some runs. */
    VIRTUAL_LATE_MAX_BITS = 14,
    VIRTUAL_JOB_MIN_BITS = 10,
    VIRTUAL_JOB_MAX_BITS = 16,
};

static int64_t virtual_clock_mono(void) {
    struct xtc__sim *sim = xtc__sim_inside();

    xtc__sim_advance(sim, VIRTUAL_READ_NS);
    return xtc__sim_now(sim);
}

static int64_t virtual_clock_real(void) {
    return xtc__deadline(virtual_clock_mono(), VIRTUAL_EPOCH_NS);
}

/*
 * An executor that is finishing polls with a timeout, so it is never found to be stuck. Instead,
 * this lengthens its timeouts the longer it has been idle, and in the end gives up.
 */
static int64_t virtual_stretch_finish(const struct xtc__sim *sim, int64_t deadline_ns) {
    int64_t idle_ns = xtc__sim_now(sim) - sim->last_turn_ns;

    if (idle_ns > VIRTUAL_FINISH_PATIENCE_NS) {
        xtc__sim_give_up(sim,
                         "cannot finish: a job of the pool has not ended in six virtual hours");
    }
    return xtc__deadline(deadline_ns, idle_ns / 16);
}

void xtc__sim_sleep(struct xtc__sim *sim, const void *key, int64_t deadline_ns) {
    const struct xtc_loop *loop = XTC_THREAD(loop);

    if (loop != NULL && loop->exec->status == XTC__EXEC_FINISHING) {
        deadline_ns = virtual_stretch_finish(sim, deadline_ns);
    }
    if (deadline_ns < XTC_NEVER - XTC_SEC) {
        deadline_ns += xtc__sim_span(sim, 0, VIRTUAL_LATE_MAX_BITS);
    }
    xtc__sim_wait(sim, key, deadline_ns);
}

static void virtual_futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    struct xtc__sim *sim = xtc__sim_inside();

    /*
     * A plain thread's wait takes a step, or a job that kept sleeping would never run out of them.
     */
    if (XTC_THREAD(loop) == NULL) {
        (void)xtc__sim_take_step(sim);
    }
    if (*word == expected) {
        xtc__sim_sleep(sim, word, deadline_ns);
    }
}

static void virtual_futex_wake(uint32_t *word) {
    xtc__sim_wake(xtc__sim_inside(), word);
}

/*
 * Only an idle loop keeps spinning with `turn` 0. Any other spin is waiting for another thread,
 * which must be allowed to run.
 */
static void virtual_relax(unsigned turn) {
    struct xtc__sim *sim = xtc__sim_inside();

    if (turn == 0) {
        xtc__sim_pass(sim, VIRTUAL_RELAX_NS, sim->within_turns);
    } else {
        xtc__sim_yield(sim, (int64_t)turn * VIRTUAL_RELAX_NS);
    }
}

/*
 * Unless simulated threads can be switched out inside a spinlock, the holder must be a real thread.
 * Waiting for it must then take no virtual time and no draw, or the run would not replay.
 */
static void virtual_await_lock(unsigned turn) {
    if (xtc__sim_inside()->switches_in_locks) {
        virtual_relax(turn);
    } else {
        xtc__real_seam.await_lock(turn);
    }
}

static uint32_t virtual_random(uint64_t *state) {
    *state = xtc__sim_draw(xtc__sim_inside(), XTC__SIM_SCHEDULE, 0);
    return (uint32_t)*state;
}

#ifdef XTC_EXPLORING
/* In this build every atomic operation is a switch point, even while a spinlock is held. */
void xtc__before_atomic(void) {
    struct xtc__sim *sim = xtc__sim_here();

    if (sim != NULL) {
        sim->switches_in_locks = true;
        xtc__sim_pass(sim, VIRTUAL_SWITCH_POINT_NS, sim->within_turns);
    }
}
#endif

/*
 * A timer callback or a pool job runs on the simulated host of whoever asked for it. A pool job
 * also takes some virtual time.
 */
static void virtual_begin_job(const void *slot) {
    struct xtc__sim *sim = xtc__sim_inside();
    bool is_timer = XTC_THREAD(loop) != NULL;

    *xtc__sim_thread_host(sim, is_timer) = xtc__sim_host_of(sim, slot);
    if (!is_timer) {
        int64_t ns = xtc__sim_span(sim, VIRTUAL_JOB_MIN_BITS, VIRTUAL_JOB_MAX_BITS);

        xtc__sim_wait(sim, NULL, xtc__deadline(xtc__sim_now(sim), ns));
    }
    xtc__sim_trace(sim, is_timer ? "calls a timer's function" : "runs a job of the pool", 0, 0, 0);
}

static uint64_t virtual_next_serial(void) {
    return VIRTUAL_FIRST_SERIAL + xtc__sim_inside()->n_serials++;
}

/*
 * While no thread is inside a simulation, a real thread may set it up without tripping the check.
 */
static void virtual_nondeterminism(const struct xtc__seam *seam, const char *what) {
    struct xtc__sim *sim = (struct xtc__sim *)(uintptr_t)seam;

    if (XTC_LOAD(&sim->n_entries, RELAXED) != 0) {
        xtc__sim_trip(sim, what);
    }
}

static const struct xtc__sim_calls virtual_calls = {
    .exec_made = xtc__sim_exec_made,
    .enter = xtc__sim_exec_enter,
    .leave = xtc__sim_exec_leave,
    .pick = xtc__sim_pick,
    .slot_made = xtc__sim_slot_made,
    .begin_job = virtual_begin_job,
    .computed = xtc__sim_computed,
    .buggify = xtc__sim_site_acts,
    .nondeterminism = virtual_nondeterminism,
};

void xtc__sim_seam_init(struct xtc__seam *seam) {
    *seam = (struct xtc__seam){
        .clock_mono = virtual_clock_mono,
        .clock_real = virtual_clock_real,
        .futex_wait = virtual_futex_wait,
        .futex_wake = virtual_futex_wake,
        .relax = virtual_relax,
        .await_lock = virtual_await_lock,
        .random = virtual_random,
        .next_serial = virtual_next_serial,
        .thread_start = xtc__sim_thread_start,
        .thread_join = xtc__sim_thread_join,
        .thread_self = xtc__sim_thread_self,
        .poller = &xtc__sim_poller_ops,
        .syscalls = &xtc__sim_syscalls,
        .sim = &virtual_calls,
        .virtual_ns = XTC__SIM_START_NS,
    };
}
