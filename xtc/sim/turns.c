#include "xtc/sim/turns.h"

#include "xtc/proc/proc.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sim/chance.h"
#include "xtc/sim/run.h"
#include "xtc/sim/threads.h"
#include "xtc/sim/trace.h"

enum {
    TURN_MIN_NS = 100,
    TURN_SPREAD_NS = 1000,
    TURN_SWITCH_POINT_NS = 50,
    TURN_LONG_STALL_MIN_BITS = 18,
    TURN_LONG_STALL_MAX_BITS = 24,
    TURN_SHUFFLED_MAX = 8,
    TURN_SPINS_MAX = 1000000,
    TURN_BATCH_END_ODDS = 8,
    TURN_COMPUTE_ODDS = 4,
};

static bool turn_was_woken(const struct xtc__task *task) {
    return task != NULL && task->park_reason != 0;
}

/*
 * Moves one of the woken fibers at the head of the queue to the front. Any wake might have come a
 * little later, so woken fibers may overtake each other. They never overtake a new task or one that
 * has yielded, because a program may rely on the order of those.
 */
static void turn_shuffle(struct xtc__sim *sim, struct xtc__fifo *fifo) {
    struct xtc__task *woken[TURN_SHUFFLED_MAX];
    uint64_t count = 0;
    uint64_t chosen;

    for (struct xtc__task *task = fifo->first; count < TURN_SHUFFLED_MAX && turn_was_woken(task);
         task = task->next) {
        woken[count++] = task;
    }
    chosen = count > 1 ? xtc__sim_draw(sim, XTC__SIM_SCHEDULE, count) : 0;
    if (chosen != 0) {
        woken[chosen - 1]->next = woken[chosen]->next;
        fifo->last = fifo->last == woken[chosen] ? woken[chosen - 1] : fifo->last;
        woken[chosen]->next = fifo->first;
        fifo->first = woken[chosen];
    }
}

/* The buggify sites that act between two turns. */
static void turn_buggify(struct xtc__sim *sim) {
    if (xtc__buggify("xtc.long_stall")) {
        int64_t ns = xtc__sim_span(sim, TURN_LONG_STALL_MIN_BITS, TURN_LONG_STALL_MAX_BITS);

        xtc__sim_wait(sim, NULL, xtc__deadline(xtc__sim_now(sim), ns));
    }
    if (sim->n_fiber_turns != 0 && xtc__buggify("xtc.spurious_resume")) {
        uint64_t back = xtc__sim_draw(sim, XTC__SIM_BUGS, XTC__SIM_RECENT_FIBERS);
        uint64_t id = sim->recent_fibers[back % sim->n_fiber_turns];

        (void)xtc__task_wake(xtc__task_find(id), id, 0);
    }
}

/* Runs before each pick. It lets time pass, perhaps runs other threads, and takes a step. */
static void turn_prepare(struct xtc__sim *sim, struct xtc_loop *loop) {
    xtc__sim_pass(sim, TURN_MIN_NS + (int64_t)xtc__sim_draw(sim, XTC__SIM_SCHEDULE, TURN_SPREAD_NS),
                  sim->between_turns);
    if (sim->settings.buggify_per_mille != 0 || sim->settings.n_forced != 0) {
        turn_buggify(sim);
    }
    if (!xtc__sim_take_step(sim) && loop->exec->status == XTC__EXEC_RUNNING) {
        loop->turns_left = -1;
    }
    turn_shuffle(sim, &loop->pinned);
}

static const char *turn_format(const struct xtc__task *task) {
    if (turn_was_woken(task)) {
        return xtc__park_reasons[task->park_reason].resumes;
    }
    return task->kind == XTC__TASK_STACKLESS ? "is called"
           : task->fiber == NULL             ? "starts to run"
                                             : "goes on after a yield";
}

static void turn_begin(struct xtc__sim *sim, struct xtc_loop *loop, struct xtc__task *task) {
    uint64_t n_messages = 0;

    sim->last_turn_ns = xtc__sim_now(sim);
    sim->n_spins = 0;
    if (task->kind == XTC__TASK_PROC) {
        n_messages = xtc__proc_of(task)->mailbox.n_accepted;
    }
    if (task->kind != XTC__TASK_STACKLESS) {
        sim->recent_fibers[sim->n_fiber_turns++ % XTC__SIM_RECENT_FIBERS] = task->id;
    }
    xtc__sim_trace_of(sim, task, NULL, turn_format(task),
                      (const uint64_t[]){(uint64_t)loop->index, task->park_reason, n_messages});
    /*
     * Ending batches at random means that, between any two turns, some seed polls timers and I/O.
     */
    if (xtc__sim_one_in(sim, TURN_BATCH_END_ODDS)) {
        loop->turns_left = 0;
    }
}

struct xtc__task *xtc__sim_pick(struct xtc_loop *loop,
                                struct xtc__task *(*pop)(struct xtc_loop *loop)) {
    struct xtc__sim *sim = xtc__sim_of(loop->seam);
    struct xtc__task *task;

    turn_prepare(sim, loop);
    if ((task = pop(loop)) != NULL) {
        turn_begin(sim, loop, task);
    }
    return task;
}

void xtc_sim_switch_point(void) {
    struct xtc__sim *sim = xtc__sim_here();

    if (sim == NULL) {
        return;
    }
    if (!xtc__sim_take_step(sim) && ++sim->n_spins > TURN_SPINS_MAX) {
        xtc__sim_give_up(sim, "is out of steps, in a turn that spins and never waits or yields");
    }
    xtc__sim_pass(sim, TURN_SWITCH_POINT_NS, sim->between_turns);
}

/* Returns the shorter of two periods, where 0 means that there is none. */
static int64_t turn_shorter(int64_t a_ns, int64_t b_ns) {
    return a_ns == 0 || (b_ns != 0 && b_ns < a_ns) ? b_ns : a_ns;
}

/*
 * Called when a turn asks whether it should yield. Computing takes no virtual time, so no tick
 * would ever come and no budget would run out. This therefore sometimes moves the clock on, by up
 * to half of the tick or the budget, whichever is shorter.
 */
bool xtc__sim_computed(struct xtc_loop *loop, bool may_switch) {
    struct xtc__sim *sim = xtc__sim_of(loop->seam);
    int64_t tick_ns =
        turn_shorter(loop->preemption->tick_ns, xtc__this_tick()->virtual_tick.armed_ns);
    int64_t scale_ns = turn_shorter(tick_ns, loop->preemption->budget_ns);
    int64_t before_ns;

    if (may_switch) {
        xtc_sim_switch_point();
    }
    /* The steps have run out, but the run cannot stop until this turn ends, so ask it to yield. */
    if (sim->steps_left == 0) {
        loop->preemption->ticked_turn = loop->tasks_run;
    }
    before_ns = xtc__sim_now(sim);
    if (scale_ns == 0 || !xtc__sim_one_in(sim, TURN_COMPUTE_ODDS)) {
        return false;
    }
    scale_ns = scale_ns < XTC_SEC ? scale_ns : XTC_SEC;
    xtc__sim_advance(
        sim, 1 + (int64_t)xtc__sim_draw(sim, XTC__SIM_SCHEDULE, (uint64_t)scale_ns / 2 + 1));
    return tick_ns != 0 && before_ns / tick_ns != xtc__sim_now(sim) / tick_ns;
}
