/*
 * Reads the details of loops, for xtc_inspect_loop_details(). A loop keeps no count of its run
 * queue, because that would slow every switch. So its ready tasks are counted here by scanning all
 * tasks.
 */
#include <errno.h>
#include <stdlib.h>

#include "inspect/tasks.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

struct loop_census {
    struct xtc__cleanup cleanup; /* frees it if a callback never returns */
    size_t n_numbers;
    struct {
        bool is_live;
        xtc_loop_detail_t detail;
    } loops[]; /* indexed by loop number */
};

static void census_count(struct loop_census *census, const struct xtc__task *task, uint64_t state) {
    size_t number = (size_t)XTC_PEEK(&task->loop)->number;
    xtc_loop_detail_t *detail = number < census->n_numbers ? &census->loops[number].detail : NULL;

    if (detail != NULL && (state & XTC__STATE_PARKED) != 0) {
        uint8_t reason = XTC_PEEK(&task->park_reason);

        detail->n_parked++;
        detail->n_polling += xtc__park_reasons[reason].ended_by == XTC__ENDED_BY_POLLER;
    } else if (detail != NULL) {
        detail->n_ready += xtc__task_run_state(task, state) == XTC_PROC_SCHEDULED;
    }
}

static void census_read_times(const struct xtc_loop *loop, xtc_loop_detail_t *out) {
    const struct xtc__loop_record *record = xtc__record_of(loop);
    bool is_simulated = xtc__loop_is_simulated(loop);
    uint64_t word;
    int64_t batch_ns, now_ns;

    /*
     * The clock must be read while `busy_word` has the value that is used. Otherwise a loop that
     * went idle in between would have its sleep counted as busy time.
     */
    do {
        word = __atomic_load_n(&record->busy_word, __ATOMIC_ACQUIRE);
        now_ns = is_simulated ? xtc__loop_clock(loop) : xtc__real_seam.clock_mono();
        batch_ns = XTC_PEEK(&loop->batch_ns);
    } while (word != XTC_PEEK(&record->busy_word));
    if ((word & 1) != 0) {
        word += 2 * (uint64_t)now_ns;
        out->stalled_ns = now_ns > batch_ns ? now_ns - batch_ns : 0;
    }
    out->busy_ns = (int64_t)word > 0 ? (int64_t)word / 2 : 0;
    out->delay_sum_ns = XTC_PEEK(&record->delay_sum_ns);
    for (int i = 0; i < XTC_DELAY_BUCKETS; i++) {
        out->delay_counts[i] = XTC_PEEK(&record->delay_counts[i]);
    }
}

/* The caller holds the registry's lock. */
static void census_read_loop(struct loop_census *census, struct xtc_loop *loop) {
    xtc_loop_detail_t *out = &census->loops[loop->number].detail;
    const struct xtc__task *running = XTC_PEEK(&loop->current);

    census->loops[loop->number].is_live = true;
    out->number = loop->number;
    out->thread_id = XTC_PEEK(&xtc__record_of(loop)->thread_id);
    out->running = running != NULL ? XTC_PEEK(&running->id) : XTC_PID_NONE;
    out->n_stealable =
        (int)(xtc__runq_n_stealable(loop) + xtc__branches_count(&loop->stealable_branches));
    census_read_times(loop, out);
    xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    xtc__loop_read_info(loop, &out->info);
    if (xtc__loop_is_simulated(loop)) {
        XTC_LIST_EACH(node, &loop->owned.tasks) {
            const struct xtc__task *task = XTC_CONTAINER_OF(node, struct xtc__task, owned_link);
            uint64_t state = XTC_PEEK(&task->state);

            if (state != 0) {
                census_count(census, task, state);
            }
        }
    }
    xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
}

/*
 * Reads every loop, or returns NULL if memory runs out. It uses calloc() and not the memory
 * account, so that a program that has reached its memory cap can still be inspected.
 */
static struct loop_census *census_take(void) {
    struct loop_census *census;
    size_t n_numbers = 0;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        n_numbers = (size_t)loop->number < n_numbers ? n_numbers : (size_t)loop->number + 1;
    }
    census = calloc(1, sizeof *census + n_numbers * sizeof census->loops[0]);
    for (struct xtc_loop *loop = NULL; census != NULL && (loop = xtc__registry_next(loop));) {
        census->n_numbers = n_numbers;
        census_read_loop(census, loop);
    }
    xtc__registry_unlock();
    return census;
}

int xtc_inspect_loop_details(xtc_loop_detail_fn cb, void *user) {
    struct xtc__task *self = xtc__current_fiber();
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);
    struct loop_census *census;
    int n_visited = 0;

    if (cb == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the callback is NULL");
    }
    if ((census = census_take()) == NULL) {
        return xtc__mem_fail(__func__, sizeof *census, ENOMEM);
    }
    for (uint32_t index = 0; index < n_slots; index++) {
        uint64_t state;
        const struct xtc__task *task = xtc__task_in_slot(index, &state);

        if (task != NULL) {
            census_count(census, task, state);
        }
    }
    xtc__cleanup_push(self, &census->cleanup, free, census);
    for (size_t number = 0, stop = 0; number < census->n_numbers && stop == 0; number++) {
        xtc_loop_detail_t *detail = &census->loops[number].detail;

        if (census->loops[number].is_live) {
            /*
             * A task that has moved to its waker's queue is still counted on the loop where it last
             * ran. So the count may be too low here, but every stealable task is ready.
             */
            detail->n_ready =
                detail->n_ready > detail->n_stealable ? detail->n_ready : detail->n_stealable;
            n_visited++;
            stop = cb(detail, user) != 0;
        }
    }
    xtc__cleanup_pop(self, &census->cleanup);
    free(census);
    return n_visited;
}
