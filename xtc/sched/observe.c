#include "xtc/sched/observe.h"

static uint64_t observe_current_id(void) {
    const struct xtc__task *task = xtc__current();

    return task != NULL ? task->id : 0;
}

void xtc__observe_spawn(const struct xtc__task *task) {
    xtc__journal_add(XTC_TAIL_SPAWN, task->id, observe_current_id(), 0);
}

void xtc__observe_wake(struct xtc_loop *target, const struct xtc__task *task) {
    const uint8_t trade = XTC__DETOUR_WAKE_WANTED | XTC__DETOUR_TURN_AWAITED;
    uint8_t detours = XTC_PEEK(&target->detours);
    uint32_t n_to_skip;

    if ((detours & XTC__DETOUR_RECORDED) != 0) {
        xtc__journal_add(XTC_TAIL_WAKE, task->id, observe_current_id(), 0);
    }
    if ((detours & trade) != XTC__DETOUR_WAKE_WANTED) {
        return;
    }
    if ((n_to_skip = XTC_PEEK(&target->observed.wakes_to_skip)) != 0) {
        XTC_POKE(&target->observed.wakes_to_skip, n_to_skip - 1);
    } else if (__atomic_compare_exchange_n(&target->detours, &detours, (uint8_t)(detours ^ trade),
                                           false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        target->observed.woken_ns = xtc__real_seam.clock_mono();
        XTC_POKE(&target->observed.woken_id, task->id);
    }
}

static unsigned observe_bucket(int64_t delay_ns) {
    unsigned bucket = 0;

    while (bucket < XTC_DELAY_BUCKETS - 1 && delay_ns > XTC_US << bucket) {
        bucket++;
    }
    return bucket;
}

void xtc__observe_taken(struct xtc_loop *loop, const struct xtc__task *task) {
    struct xtc__observed *observed = &loop->observed;
    uint64_t *count;
    int64_t delay_ns;

    if (XTC_PEEK(&observed->woken_id) != task->id) {
        return;
    }
    delay_ns = xtc__real_seam.clock_mono() - observed->woken_ns;
    count = &observed->delay_counts[observe_bucket(delay_ns)];
    XTC_POKE(count, XTC_PEEK(count) + 1);
    XTC_POKE(&observed->delay_sum_ns, XTC_PEEK(&observed->delay_sum_ns) + delay_ns);
    XTC_POKE(&observed->woken_id, 0);
    xtc__loop_set_detour(loop, XTC__DETOUR_TURN_AWAITED, false);
}

void xtc__observe_switch(struct xtc_loop *loop, const struct xtc__task *done,
                         enum xtc__verdict verdict, const struct xtc__task *next) {
    static const xtc_tail_kind_t endings[] = {[XTC__VERDICT_DONE] = XTC_TAIL_DONE,
                                              [XTC__VERDICT_YIELDED] = XTC_TAIL_YIELD,
                                              [XTC__VERDICT_PARKED] = XTC_TAIL_PARK};

    if (xtc__loop_has_detour(loop, XTC__DETOUR_RECORDED) && (done != NULL || next != NULL)) {
        uint64_t ticks = xtc__journal_ticks();

        if (done != NULL) {
            xtc__journal_add_at(ticks, endings[verdict], done->id,
                                (int)xtc__task_park_reason(done));
        }
        if (next != NULL) {
            xtc__journal_add_at(ticks, XTC_TAIL_RUN, next->id, 0);
        }
    }
    if (next != NULL && xtc__loop_has_detour(loop, XTC__DETOUR_TURN_AWAITED)) {
        xtc__observe_taken(loop, next);
    }
}

void xtc__observe_reset(struct xtc_loop *loop) {
    struct xtc__journal *journal = loop->observed.journal;

    /* A reader may be in the old ring, so that stays, empty. */
    if (journal != NULL && journal->mask + 1 != XTC_PEEK(&xtc__journal_capacity)) {
        __atomic_store_n(&journal->start, XTC_PEEK(&journal->head), __ATOMIC_RELEASE);
        loop->observed.journal = NULL;
    }
    XTC_POKE(&loop->observed.busy_word, 0);
    XTC_POKE(&loop->observed.delay_sum_ns, 0);
    for (int i = 0; i < XTC_DELAY_BUCKETS; i++) {
        XTC_POKE(&loop->observed.delay_counts[i], 0);
    }
    loop->observed.seen_id = loop->observed.seen_turn = loop->observed.recent_turns = 0;
    xtc__loop_set_detour(loop, XTC__DETOUR_WAKE_WANTED, false);
    xtc__loop_set_detour(loop, XTC__DETOUR_RECORDED, xtc__journal_wants(XTC_TAIL_SCHED));
}
