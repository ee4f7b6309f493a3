#include "xtc/sched/worker.h"

#include "xtc/base/crew.h"
#include "xtc/sched/dispatch.h"
#include "xtc/sched/idle.h"
#include "xtc/sched/lanes.h"
#include "xtc/sched/observe.h"
#include "xtc/sched/overflow.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/preempt.h"
#include "xtc/sched/rescue.h"
#include "xtc/sched/stackless.h"
#include "xtc/sched/switch.h"

/*
 * Timers are looked at between batches. A fixed batch would either read the clock too often for
 * short turns or leave timers waiting behind long ones, so its length follows the time it takes.
 */
enum { BATCH_TURNS_MAX = XTC_CAPACITY(64, 4), BATCH_AIM_NS = 100000 };

void xtc__worker_enter(struct xtc_loop *loop) {
    struct xtc__thread *thread = xtc__this_thread();

    xtc__overflow_prepare_thread(thread);
    xtc__crew_join();
    xtc__san_thread_begin(&loop->san);
    xtc__switch_prepare_thread(loop);
    loop->full_batch_ns = -1;
    loop->polling.next_look_ns = 0;
    loop->outer_seam = thread->seam;
    XTC_POKE(&loop->thread_id,
             thread->member != NULL && !loop->is_simulated ? thread->member->id : 0);
    thread->loop = loop;
    thread->seam = loop->seam;
}

void xtc__worker_leave(void) {
    struct xtc__thread *thread = xtc__this_thread();

    xtc__tick_follow(NULL);
    if (thread->loop != NULL) {
        xtc__observe_idle(thread->loop, xtc__loop_clock(thread->loop));
        XTC_POKE(&thread->loop->thread_id, 0);
    }
    thread->task = NULL;
    thread->seam = thread->loop != NULL ? thread->loop->outer_seam : NULL;
    thread->loop = NULL;
}

static void worker_resize_batch(struct xtc_loop *loop, int64_t took_ns) {
    if (took_ns > BATCH_AIM_NS) {
        loop->batch_turns = (int)((loop->batch_turns - 1) * (int64_t)BATCH_AIM_NS / took_ns) + 1;
    } else if (took_ns < BATCH_AIM_NS / 2) {
        loop->batch_turns =
            loop->batch_turns < BATCH_TURNS_MAX / 2 ? 2 * loop->batch_turns : BATCH_TURNS_MAX;
    }
}

bool xtc__worker_batch(struct xtc_loop *loop) {
    int64_t now_ns = loop->seam->clock_mono();
    uint64_t tasks_run = XTC_LOAD(&loop->tasks_run, RELAXED);
    struct xtc__task *task;
    bool fired;

    xtc__observe_busy(loop, now_ns);
    if (loop->full_batch_ns >= 0) {
        worker_resize_batch(loop, now_ns - loop->full_batch_ns);
    }
    loop->turns_left = loop->batch_turns;
    xtc__polling_look_if_due(loop, now_ns);
    fired = xtc__timers_fire(loop, now_ns);
    xtc__crew_check_in();
    xtc__preempt_begin_batch(loop);
    xtc__runq_offer_surplus(loop);
    while ((task = xtc__dispatch_fibers(loop)) != NULL) {
        xtc__stackless_run(loop, task);
        xtc__runq_offer_surplus(loop);
    }
    xtc__timers_settle(loop);
    if (xtc__has_lanes(loop)) {
        xtc__lanes_settle(loop);
    }
    loop->full_batch_ns = loop->turns_left < 0 ? now_ns : -1;
    return fired || XTC_LOAD(&loop->tasks_run, RELAXED) != tasks_run;
}

void xtc__worker_run(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    xtc__worker_enter(loop);
    xtc__polling_close(loop); /* one that single steps have left, and that suits only them */
    loop->polling.has_one_thread = true;
    xtc__rescue_begin_work(loop);
    while (XTC_LOAD(&exec->ending, ACQUIRE) == 0) {
        (void)xtc__worker_batch(loop);
        if (XTC_LOAD(&exec->n_holds, ACQUIRE) == 0) {
            xtc__exec_end(exec, XTC__END_NO_WORK);
        } else if (xtc__runq_is_empty(loop)) {
            loop->full_batch_ns = -1;
            xtc__loop_idle(loop, XTC_NEVER);
        }
    }
    xtc__polling_close(loop);
    loop->polling.has_one_thread = false;
    xtc__worker_leave();
}
