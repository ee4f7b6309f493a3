#include "xtc/sched/exec/steal.h"

#include "probes/probes.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/runq.h"

enum {
    STEAL_STILL_NS = 700,
    STEAL_ADDED_MAX = 4, /* between two looks, by a peer that is computing */
    STEAL_PAUSE_MAX_NS = 5000,
    STEAL_BRANCHES_MAX = XTC_CAPACITY(16, 2),
};

static bool steal_mark(struct xtc_loop *thief, struct xtc__steal_watch *watch, int64_t now_ns) {
    struct xtc_exec *exec = thief->exec;
    unsigned n_loops = (unsigned)exec->n_loops;
    unsigned first;

    watch->count = 0;
    watch->marked_ns = now_ns;
    if (XTC_LOAD(&exec->n_with_surplus, RELAXED) <= 0) {
        return false;
    }
    first = thief->seam->random(&thief->worker->random_state) % n_loops;
    for (unsigned step = 0; step < n_loops && watch->count < XTC__STEAL_MARKS_MAX; step++) {
        struct xtc__steal_mark mark = {&exec->loops[(first + step) % n_loops], .moved_ns = now_ns};

        if (mark.victim == thief || !XTC_LOAD(&mark.victim->has_surplus, RELAXED)) {
            continue;
        }
        mark.tail = XTC_LOAD(&mark.victim->stealable.tail, RELAXED);
        mark.end = mark.tail + XTC_LOAD(&mark.victim->backlog.count, RELAXED);
        mark.head = XTC_LOAD(&mark.victim->stealable.head, RELAXED);
        if (xtc__branches_count(&mark.victim->stealable_branches) != 0) {
            mark.end = UINT64_MAX; /* the earliest branches are the last that their loop will run */
        }
        if (mark.head < mark.end) {
            watch->marks[watch->count++] = mark;
        }
    }
    return watch->count != 0;
}

bool xtc__steal_begin(struct xtc_loop *thief, struct xtc__steal_watch *watch, int64_t now_ns) {
    bool has_marks = steal_mark(thief, watch, now_ns);

    watch->pause_ns = STEAL_STILL_NS;
    watch->next_look_ns = has_marks ? now_ns + STEAL_STILL_NS : now_ns;
    return has_marks;
}

XTC_PROBE_SITE static void steal_adopt(struct xtc_loop *thief, struct xtc_loop *victim,
                                       struct xtc__task *task) {
    XTC_PROBE(SCHED_STEAL, thief->index, victim->index, (uintptr_t)task->id);
    if (xtc__loop_has_slow_path(victim, XTC__SLOW_TURN_AWAITED)) {
        xtc__observe_taken(victim, task);
    }
    XTC_OWNER_ADD(&xtc__record_of(thief)->n_steals, 1);
    XTC_ASSERT(task->migratable && victim != thief);
    xtc__branch_note_taken(victim, task);
    xtc__runq_push_stealable(thief, task);
}

/* Branches come first, as they are large pieces of work, unless queued tasks are stuck. */
static size_t steal_half(struct xtc_loop *victim, bool is_stuck, struct xtc__task **out) {
    size_t n_backlog = XTC_LOAD(&victim->backlog.count, RELAXED);
    size_t half = (n_backlog + 1) / 2;

    if (xtc__branches_count(&victim->stealable_branches) != 0 &&
        !(is_stuck && xtc__runq_n_stealable(victim) != 0)) {
        return xtc__branches_steal(victim, out, STEAL_BRANCHES_MAX);
    }
    if (n_backlog > xtc__steal_queue_count(&victim->stealable)) {
        return xtc__runq_take_backlog(victim, out, half < XTC__STEAL_MAX ? half : XTC__STEAL_MAX);
    }
    return xtc__steal_queue_steal(&victim->stealable, out);
}

static bool steal_from(struct xtc_loop *thief, struct xtc_loop *victim, bool is_stuck) {
    struct xtc__task *tasks[XTC__STEAL_MAX];
    size_t count = steal_half(victim, is_stuck, tasks);

    for (size_t i = 0; i < count; i++) {
        steal_adopt(thief, victim, tasks[i]);
    }
    return count != 0;
}

/* Brings a mark up to date, and returns whether its tasks have waited long enough to be stolen. */
static bool steal_is_due(struct xtc__steal_mark *mark, int64_t marked_ns, int64_t now_ns) {
    const struct xtc__steal_queue *queue = &mark->victim->stealable;
    uint64_t head = XTC_LOAD(&queue->head, RELAXED);
    uint64_t tail = XTC_LOAD(&queue->tail, RELAXED);
    bool computes = tail >= XTC_PEEK(&queue->stream_end) && tail - mark->tail <= STEAL_ADDED_MAX;

    mark->moved_ns = head != mark->head ? now_ns : mark->moved_ns;
    mark->head = head;
    mark->tail = tail;
    return head < mark->end && ((computes && now_ns - mark->moved_ns >= STEAL_STILL_NS) ||
                                now_ns - marked_ns >= XTC__STEAL_PATIENCE_NS);
}

bool xtc__steal_look(struct xtc_loop *thief, struct xtc__steal_watch *watch, int64_t now_ns) {
    bool had_marks = watch->count != 0;

    if (now_ns < watch->next_look_ns) {
        return false;
    }
    for (int i = watch->count; i-- > 0;) {
        struct xtc__steal_mark *mark = &watch->marks[i];
        bool is_due = steal_is_due(mark, watch->marked_ns, now_ns);

        if (is_due && steal_from(thief, mark->victim, mark->moved_ns != now_ns)) {
            return true;
        }
        if (is_due || mark->head >= mark->end) {
            *mark = watch->marks[--watch->count];
        }
    }
    if (had_marks) {
        watch->pause_ns = xtc__earlier(2 * watch->pause_ns, STEAL_PAUSE_MAX_NS);
    }
    if (watch->count != 0 || steal_mark(thief, watch, now_ns) || had_marks) {
        watch->next_look_ns = now_ns + watch->pause_ns;
    }
    return false;
}
