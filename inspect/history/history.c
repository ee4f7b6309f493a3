#include "inspect/history/history.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "inspect/history/census.h"
#include "inspect/history/depth.h"
#include "inspect/history/events.h"
#include "inspect/history/sampler.h"
#include "inspect/history/sites.h"
#include "inspect/history/store.h"
#include "inspect/history/tallies.h"
#include "inspect/span/span.h"
#include "platforms/os/os.h"
#include "platforms/os/usage.h"
#include "platforms/topology/topology.h"
#include "xtc/base/fork.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

enum {
    HISTORY_TICKS_PER_MINUTE = 60,
    HISTORY_THREADS_MAX = 256,      /* whose wait for a CPU is read at each tick */
    HISTORY_SLOW_READ_NS = 1000000, /* a count of descriptors skips a tick for each of these */
};

/* The store's lock protects `n_counting_faults`. The rest belongs to whoever calls the tick. */
static struct {
    int64_t next_tick_ns;
    uint32_t n_ticks, next_count_tick;
    uint64_t n_descriptors;
    struct xtc__throttling throttling;
    uint64_t n_counting_faults;
} history;

static void history_turn_off(void) {
    __atomic_store_n(&xtc__history_is_on, false, __ATOMIC_RELEASE);
    XTC_POKE(&xtc__error_observer, NULL);
}

static void history_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__store_lock();
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        history_turn_off();
        xtc__history_slow_paths = 0;
        history.n_counting_faults = 0;
        xtc__store_clear();
        xtc__depth_forget();
        xtc__sites_forget();
        xtc__tallies_forget();
    }
    xtc__store_unlock();
}

/*
 * The first use of a module registers its fork handler, which waits for any fork in progress. That
 * fork may be waiting for the store's lock, so the registry is used once before that is taken.
 */
void xtc__history_set_up(void) {
    xtc__registry_lock();
    xtc__registry_unlock();
    xtc__fork_register(XTC__FORK_HISTORY, history_fork);
}

int xtc__history_start(void) {
    int errnum;

    if (xtc__history == NULL) {
        xtc__spans_start_clock();
        xtc__history = &xtc__history_events;
    }
    history.next_tick_ns = xtc__real_seam.clock_mono();
    xtc__store_lock();
    xtc__store_overview.began_ns = history.next_tick_ns;
    xtc__store_overview.settled_ns = 0;
    xtc__store_overview.knows_threads = xtc__os_thread_cpu_ns(xtc__os_thread_id()) >= 0;
    xtc__store_unlock();
    if ((errnum = xtc__tallies_make() ? xtc__sampler_start() : ENOMEM) == 0) {
        __atomic_store_n(&xtc__history_is_on, true, __ATOMIC_RELEASE);
        __atomic_store_n(&xtc__error_observer, xtc__history_on_error, __ATOMIC_RELEASE);
    }
    return errnum;
}

void xtc__history_stop(void) {
    history_turn_off();
    xtc__sampler_stop();
    xtc__history_set_slow_path(XTC__SLOW_SPANS, false);
}

/* The longest that any loop's thread has waited for a CPU since the last tick. */
static uint64_t history_cpu_wait_ns(void) {
    struct xtc__loop_record *records[HISTORY_THREADS_MAX];
    int64_t longest_ns = 0;
    size_t count = 0;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL;
         count < HISTORY_THREADS_MAX && (loop = xtc__registry_next(loop));) {
        records[count++] = xtc__record_of(loop);
    }
    xtc__registry_unlock();
    for (size_t i = 0; i < count; i++) {
        int thread_id = XTC_PEEK(&records[i]->thread_id);
        int64_t total_ns = thread_id != 0 ? xtc__os_thread_cpu_wait_ns(thread_id) : -1;

        if (records[i]->cpu_wait_ns > 0 && total_ns - records[i]->cpu_wait_ns > longest_ns) {
            longest_ns = total_ns - records[i]->cpu_wait_ns;
        }
        records[i]->cpu_wait_ns = total_ns;
    }
    return (uint64_t)xtc__earlier(longest_ns, XTC_SEC);
}

/* Before Linux 6.2, counting many descriptors is slow. */
static void history_count_descriptors(void) {
    int64_t start_ns = xtc__real_seam.clock_mono(), count;

    if (history.n_ticks >= history.next_count_tick && (count = xtc__os_n_descriptors()) >= 0) {
        history.n_descriptors = (uint64_t)count;
        history.next_count_tick =
            history.n_ticks +
            (uint32_t)xtc__earlier((xtc__real_seam.clock_mono() - start_ns) / HISTORY_SLOW_READ_NS,
                                   count / 1000);
    }
}

static void history_read_resources(bool ends_minute) {
    struct xtc__overview *overview = &xtc__store_overview;
    int64_t resident_bytes = xtc__os_resident_bytes();
    uint64_t cpu_wait_ns = history_cpu_wait_ns();
    struct rlimit limit = {0};

    history_count_descriptors();
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    /* Finding a program's control groups takes a while, and most programs have no quota. */
    if (history.throttling.quota_millicpus != 0 || history.n_ticks % 10 == 0) {
        history.throttling = xtc__throttling_read("");
    }
    xtc__store_lock();
    overview->descriptor_limit = (uint64_t)limit.rlim_cur;
    overview->quota_millicpus = (uint64_t)history.throttling.quota_millicpus;
    if (resident_bytes >= 0) {
        xtc__series_add(&overview->resident_bytes, (uint64_t)resident_bytes, ends_minute);
    }
    if (overview->quota_millicpus != 0) {
        xtc__series_add(&overview->throttled_ns, (uint64_t)history.throttling.throttled_ns,
                        ends_minute);
    }
    xtc__series_add(&overview->n_descriptors, history.n_descriptors, ends_minute);
    xtc__series_add(&overview->cpu_wait_ns, cpu_wait_ns, ends_minute);
    xtc__series_add(&overview->n_tasks, xtc__sites_tick(ends_minute), ends_minute);
    xtc__store_unlock();
}

int64_t xtc__history_tick(void) {
    int64_t now_ns = xtc__real_seam.clock_mono();

    if (now_ns >= history.next_tick_ns) {
        xtc__census_go_on(history.n_ticks);
        history_read_resources(history.n_ticks % HISTORY_TICKS_PER_MINUTE ==
                               HISTORY_TICKS_PER_MINUTE - 1);
        history.n_ticks++;
        history.next_tick_ns += (now_ns - history.next_tick_ns) / XTC_SEC * XTC_SEC + XTC_SEC;
    }
    return history.next_tick_ns;
}

void xtc__history_begin_faults(void) {
    xtc__store_lock();
    history.n_counting_faults++;
    xtc__history_set_slow_path(XTC__SLOW_FAULTS, true);
    xtc__store_unlock();
}

void xtc__history_end_faults(void) {
    xtc__store_lock();
    xtc__history_set_slow_path(XTC__SLOW_FAULTS, --history.n_counting_faults != 0);
    xtc__store_unlock();
}

bool xtc__history_read(const struct xtc__record_reader *reader) {
    struct xtc__overview *overview = xtc__history_wants() ? malloc(sizeof *overview) : NULL;

    if (overview == NULL) {
        return false;
    }
    xtc__store_lock();
    *overview = xtc__store_overview;
    xtc__store_unlock();
    overview->now_ns = xtc__real_seam.clock_mono();
    reader->overview(overview, reader->user);
    free(overview);
    xtc__sites_read(reader);
    xtc__tallies_read(reader, reader->long_turn != NULL);
    if (reader->long_turn != NULL) {
        xtc__store_read_turns(reader);
    }
    return true;
}
