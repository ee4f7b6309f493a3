#include "xtc/sched/exec/worker.h"

#include "platforms/os/futex.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/dispatch.h"
#include "xtc/sched/exec/idle.h"
#include "xtc/sched/exec/rescue.h"
#include "xtc/sched/overflow.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/record/thread_list.h"
#include "xtc/sched/stackless.h"
#include "xtc/sched/switch.h"

/*
 * Timers are checked between batches. With a fixed number of turns, a batch would either read the
 * clock too often if the turns were short, or keep timers waiting if they were long. So the number
 * is adjusted until a batch takes about BATCH_AIM_NS.
 */
enum {
    BATCH_TURNS_INITIAL = XTC_CAPACITY(8, 2),
    BATCH_TURNS_MAX = XTC_CAPACITY(64, 4),
    BATCH_AIM_NS = 100000,
};

/* A larger slack is the choice of someone who wants to save power, and is not made up for. */
enum { SLACK_MAX_NS = 50000 };

void xtc__worker_reset(struct xtc_loop *loop) {
    struct xtc__worker *worker = loop->worker;

    worker->batch_turns = BATCH_TURNS_INITIAL;
    worker->spin_pays = false;
    worker->next_rescue_ns = worker->slack_ns = 0;
    worker->random_state = (uint64_t)loop->index + 1;
}

void xtc__worker_enter(struct xtc_loop *loop) {
    struct xtc__thread *thread = xtc__this_thread();

    XTC_ASSERT(thread->loop == NULL && thread->task == NULL);
    xtc__overflow_prepare_thread();
    xtc__thread_list_add();
    xtc__switch_prepare_thread(loop);
    xtc__observe_thread(loop, true);
    loop->worker->full_batch_ns = -1;
    loop->polling.next_check_ns = 0;
    loop->worker->outer_seam = thread->seam;
    thread->loop = loop;
    thread->seam = loop->seam;
}

void xtc__worker_leave(struct xtc_loop *loop) {
    struct xtc__thread *thread = xtc__this_thread();

    XTC_ASSERT(thread->loop == loop && thread->task == NULL && loop->leaving == NULL);
    xtc__tick_follow(NULL);
    xtc__observe_idle(loop, xtc__loop_clock(loop));
    xtc__observe_thread(loop, false);
    thread->seam = loop->worker->outer_seam;
    thread->loop = NULL;
}

static void worker_resize_batch(struct xtc_loop *loop, int64_t took_ns) {
    if (took_ns > BATCH_AIM_NS) {
        loop->worker->batch_turns =
            (int)((loop->worker->batch_turns - 1) * (int64_t)BATCH_AIM_NS / took_ns) + 1;
    } else if (took_ns < BATCH_AIM_NS / 2) {
        loop->worker->batch_turns = loop->worker->batch_turns < BATCH_TURNS_MAX / 2
                                        ? 2 * loop->worker->batch_turns
                                        : BATCH_TURNS_MAX;
    }
}

bool xtc__worker_batch(struct xtc_loop *loop) {
    int64_t now_ns = loop->seam->clock_mono();
    uint64_t tasks_run = XTC_LOAD(&loop->tasks_run, RELAXED);
    struct xtc__task *task;
    bool fired;

    XTC_ASSERT(xtc__current() == NULL && loop->leaving == NULL);
    xtc__observe_begin_batch(loop, now_ns);
    if (loop->worker->full_batch_ns >= 0) {
        worker_resize_batch(loop, now_ns - loop->worker->full_batch_ns);
    }
    loop->turns_left = loop->worker->batch_turns;
    xtc__polling_check_if_due(loop, now_ns);
    fired = xtc__timers_fire(loop, now_ns);
    xtc__profiler_poll();
    xtc__preempt_begin_batch(loop);
    if (XTC_UNLIKELY(loop->may_have_branches)) {
        xtc__branches_begin_batch(loop);
    }
    xtc__runq_announce_if_surplus(loop);
    while ((task = xtc__dispatch_fibers(loop)) != NULL) {
        xtc__stackless_run(loop, task);
        xtc__runq_announce_if_surplus(loop);
    }
    xtc__timers_insert_fresh(loop);
    xtc__preempt_end_batch(loop);
    loop->worker->full_batch_ns = loop->turns_left < 0 ? now_ns : -1;
    return fired || XTC_LOAD(&loop->tasks_run, RELAXED) != tasks_run;
}

void xtc__worker_run(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    xtc__worker_enter(loop);
    /* A poller that xtc_loop_run_once() left open is of a kind that suits only that call. */
    xtc__polling_close(loop);
    loop->polling.has_one_thread = true;
    loop->worker->slack_ns =
        loop->seam != &xtc__real_seam ? 0 : xtc__earlier(xtc__futex_slack_ns(), SLACK_MAX_NS);
    xtc__rescue_begin_work(loop);
    while (XTC_LOAD(&exec->ending, ACQUIRE) == 0) {
        (void)xtc__worker_batch(loop);
        if (XTC_LOAD(&exec->n_keep_alives, ACQUIRE) == 0) {
            xtc__exec_end(exec, XTC__END_NO_WORK);
        } else if (xtc__runq_is_empty(loop)) {
            loop->worker->full_batch_ns = -1;
            xtc__loop_idle(loop, XTC_NEVER);
        }
    }
    xtc__polling_close(loop);
    loop->polling.has_one_thread = false;
    xtc__worker_leave(loop);
}
