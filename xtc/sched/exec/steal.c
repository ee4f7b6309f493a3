#include "xtc/sched/exec/steal.h"

#include "probes/probes.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/runq.h"

static bool steal_mark(struct xtc_loop *thief, struct xtc__steal_marks *marks, bool is_eager) {
    struct xtc_exec *exec = thief->exec;
    unsigned n_loops = (unsigned)exec->n_loops;
    unsigned first;

    marks->count = 0;
    if (XTC_LOAD(&exec->n_with_surplus, RELAXED) <= 0) {
        return false;
    }
    first = thief->seam->random(&thief->worker->random_state) % n_loops;
    for (unsigned step = 0; step < n_loops && marks->count < XTC__STEAL_MARKS_MAX; step++) {
        struct xtc_loop *victim = &exec->loops[(first + step) % n_loops];
        uint64_t end;

        if (victim == thief || !XTC_LOAD(&victim->has_surplus, RELAXED)) {
            continue;
        }
        end = is_eager ? XTC_PEEK(&victim->stealable.eager_end)
                       : XTC_LOAD(&victim->stealable.tail, RELAXED) +
                             XTC_LOAD(&victim->backlog.count, RELAXED);
        if (XTC_LOAD(&victim->stealable.head, RELAXED) < end) {
            marks->peers[marks->count].victim = victim;
            marks->peers[marks->count++].end = end;
        }
    }
    return marks->count != 0;
}

bool xtc__steal_mark(struct xtc_loop *thief, struct xtc__steal_marks *marks) {
    return steal_mark(thief, marks, false);
}

bool xtc__steal_mark_eagerly(struct xtc_loop *thief, struct xtc__steal_marks *marks) {
    return steal_mark(thief, marks, true);
}

XTC_PROBE_SITE static void steal_adopt(struct xtc_loop *thief, struct xtc_loop *victim,
                                       struct xtc__task *task) {
    XTC_PROBE(SCHED_STEAL, thief->index, victim->index, (uintptr_t)task->id);
    if (xtc__loop_has_slow_path(victim, XTC__SLOW_TURN_AWAITED)) {
        xtc__observe_taken(victim, task);
    }
    XTC_OWNER_ADD(&xtc__record_of(thief)->n_steals, 1);
    XTC_ASSERT(task->migratable && victim != thief);
    xtc__runq_push_stealable(thief, task);
}

static size_t steal_half(struct xtc_loop *victim, struct xtc__task **out) {
    size_t n_backlog = XTC_LOAD(&victim->backlog.count, RELAXED);
    size_t half = (n_backlog + 1) / 2;

    if (n_backlog > xtc__steal_queue_count(&victim->stealable)) {
        return xtc__runq_take_backlog(victim, out, half < XTC__STEAL_MAX ? half : XTC__STEAL_MAX);
    }
    return xtc__steal_queue_steal(&victim->stealable, out);
}

bool xtc__steal_stale(struct xtc_loop *thief, const struct xtc__steal_marks *marks) {
    struct xtc__task *tasks[XTC__STEAL_MAX];
    size_t count = 0;

    for (int i = 0; i < marks->count && count == 0; i++) {
        struct xtc_loop *victim = marks->peers[i].victim;

        if (XTC_LOAD(&victim->stealable.head, RELAXED) < marks->peers[i].end) {
            count = steal_half(victim, tasks);
        }
        for (size_t taken = 0; taken < count; taken++) {
            steal_adopt(thief, victim, tasks[taken]);
        }
    }
    return count != 0;
}
