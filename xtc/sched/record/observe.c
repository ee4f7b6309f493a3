#include "xtc/sched/record/observe.h"

#include "xtc/sched/record/thread_list.h"
#include "xtc/sched/span.h"

static uint64_t observe_current_id(void) {
    const struct xtc__task *task = xtc__current();

    return task != NULL ? task->id : 0;
}

static void observe_spawn(const struct xtc__task *task) {
    if (xtc__loop_has_slow_path(task->home, XTC__SLOW_RECORDED)) {
        xtc__recorder_add(XTC_TAIL_SPAWN, task->id, observe_current_id(), 0);
    }
    xtc__tsan_release(task);
}

static void observe_wake(struct xtc_loop *target, const struct xtc__task *task) {
    const uint8_t trade = XTC__SLOW_WAKE_WANTED | XTC__SLOW_TURN_AWAITED;
    uint8_t slow_paths = XTC_PEEK(&target->slow_paths);
    uint32_t n_to_skip;

    if ((slow_paths & XTC__SLOW_RECORDED) != 0) {
        xtc__recorder_add(XTC_TAIL_WAKE, task->id, observe_current_id(), 0);
    }
    if ((slow_paths & XTC__SLOW_SPANS) != 0 && xtc__span_of(task) != NULL && xtc__history_wants()) {
        xtc__history->woken(task);
    }
    xtc__tsan_release(task);
    if ((slow_paths & trade) != XTC__SLOW_WAKE_WANTED) {
        return;
    }
    if ((n_to_skip = XTC_PEEK(&xtc__record_of(target)->wakes_to_skip)) != 0) {
        XTC_POKE(&xtc__record_of(target)->wakes_to_skip, n_to_skip - 1);
    } else if (__atomic_compare_exchange_n(&target->slow_paths, &slow_paths,
                                           (uint8_t)(slow_paths ^ trade), false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED)) {
        xtc__record_of(target)->woken_ns = xtc__real_seam.clock_mono();
        XTC_POKE(&xtc__record_of(target)->woken_id, task->id);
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
    struct xtc__loop_record *record = xtc__record_of(loop);
    uint64_t *count;
    int64_t delay_ns;

    if (XTC_PEEK(&record->woken_id) != task->id) {
        return;
    }
    delay_ns = xtc__real_seam.clock_mono() - record->woken_ns;
    count = &record->delay_counts[observe_bucket(delay_ns)];
    XTC_POKE(count, XTC_PEEK(count) + 1);
    XTC_POKE(&record->delay_sum_ns, XTC_PEEK(&record->delay_sum_ns) + delay_ns);
    XTC_POKE(&record->woken_id, 0);
    xtc__loop_set_slow_path(loop, XTC__SLOW_TURN_AWAITED, false);
}

static void observe_switch(struct xtc_loop *loop, const struct xtc__task *done,
                           enum xtc__verdict verdict, const struct xtc__task *next) {
    static const xtc_tail_kind_t endings[] = {[XTC__VERDICT_DONE] = XTC_TAIL_DONE,
                                              [XTC__VERDICT_YIELDED] = XTC_TAIL_YIELD,
                                              [XTC__VERDICT_PARKED] = XTC_TAIL_PARK};

    if (next != NULL) {
        xtc__tsan_acquire(next);
    }
    if (xtc__loop_has_slow_path(loop, XTC__SLOW_SPANS | XTC__SLOW_FAULTS) && xtc__history_wants()) {
        xtc__history->switched(loop, done, next);
    }
    if (done != NULL) {
        xtc__tsan_release(done);
    }
    if (xtc__loop_has_slow_path(loop, XTC__SLOW_RECORDED) && (done != NULL || next != NULL)) {
        uint64_t ticks = xtc__recorder_ticks();

        if (done != NULL) {
            xtc__recorder_add_at(ticks, endings[verdict], done->id,
                                 (int)xtc__task_public_park_reason(done));
        }
        if (next != NULL) {
            xtc__recorder_add_at(ticks, XTC_TAIL_RUN, next->id, 0);
        }
    }
    if (next != NULL && xtc__loop_has_slow_path(loop, XTC__SLOW_TURN_AWAITED)) {
        xtc__observe_taken(loop, next);
    }
}

void xtc__observe_attach(struct xtc_loop *loop, struct xtc__loop_record *record) {
    record->observer = (struct xtc__observer){observe_spawn, observe_wake, observe_switch};
    loop->observer = &record->observer;
}

void xtc__observe_thread(struct xtc_loop *loop, bool is_running) {
    const struct xtc__listed_thread *thread = xtc__this_listed_thread();

    XTC_POKE(&xtc__record_of(loop)->thread_id,
             is_running && thread != NULL && !xtc__loop_is_simulated(loop) ? thread->id : 0);
}

void xtc__observe_reset(struct xtc_loop *loop) {
    struct xtc__event_buffer *buffer = xtc__record_of(loop)->events;

    /*
     * If the capacity has changed, the loop needs a new buffer. A reader may still be in the old
     * one, so that is emptied rather than freed.
     */
    if (buffer != NULL && buffer->mask + 1 != XTC_PEEK(&xtc__recorder_capacity)) {
        __atomic_store_n(&buffer->start, XTC_PEEK(&buffer->head), __ATOMIC_RELEASE);
        xtc__record_of(loop)->events = NULL;
    }
    XTC_POKE(&xtc__record_of(loop)->n_steals, 0);
    XTC_POKE(&xtc__record_of(loop)->busy_word, 0);
    XTC_POKE(&xtc__record_of(loop)->delay_sum_ns, 0);
    for (int i = 0; i < XTC_DELAY_BUCKETS; i++) {
        XTC_POKE(&xtc__record_of(loop)->delay_counts[i], 0);
    }
    xtc__record_of(loop)->seen_id = xtc__record_of(loop)->seen_turn =
        xtc__record_of(loop)->recent_turns = 0;
    xtc__loop_set_slow_path(loop, XTC__SLOW_WAKE_WANTED, false);
    xtc__loop_set_slow_path(loop, XTC__SLOW_RECORDED, xtc__recorder_wants(XTC_TAIL_SCHED));
    xtc__loop_set_slow_path(loop, XTC__SLOW_TSAN, xtc__tsan_needs_telling());
    xtc__loop_set_slow_path(loop, XTC__SLOW_SPANS | XTC__SLOW_FAULTS, false);
    if (!xtc__loop_is_simulated(loop)) {
        xtc__loop_set_slow_path(loop, XTC_PEEK(&xtc__history_slow_paths), true);
    }
}
