/*
 * Reading a clock at each switch would cost a busy loop a third of its speed, so run times are
 * sampled instead. About once a millisecond the watcher checks which task each loop is running, and
 * charges that task the time since the previous sample. It also asks the loop to measure the
 * scheduling delay of one wake (xtc/sched/record/observe.h).
 *
 * The times are kept in a table that is indexed like the task slots. Only those pages of it take
 * memory that have a task that was found running. The watcher is its only writer, and readers take
 * no lock. The watcher clears an entry's `id` while it reuses the entry for another task, and a
 * reader checks `id` before and after it reads the times.
 */
#include "inspect/watcher.h"

#include <xtc_inspect.h>

#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "platforms/os/pages.h"
#include "xtc/base/background.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"
#include "xtc/sched/task.h"

enum {
    /*
     * The mean time between samples. Each pause is randomly up to half of this longer or shorter,
     * so that the samples do not keep in step with periodic work.
     */
    WATCHER_PERIOD_NS = 1000000,
    /*
     * The most that is charged to a turn when it is first seen. If the sample is very late, the
     * turn is unlikely to have lasted all the time since the previous one.
     */
    WATCHER_CHARGE_MAX_NS = 10 * WATCHER_PERIOD_NS,
    /*
     * A loop skips a random number of wakes before it times one. That number is below a limit of
     * about half a second's turns, which is kept within these bounds.
     */
    WATCHER_SKIP_MIN = 4,
    WATCHER_SKIP_MAX = 1024,
    WATCHER_SAMPLES_PER_ALONE_CHECK = XTC__BACKGROUND_CHECK_NS / WATCHER_PERIOD_NS,
};

/* Every field is accessed atomically. */
struct watcher_entry {
    uint64_t id;
    struct xtc__run_times times;
};

/* The table of times, in chunks. Each pointer is atomic, and is set only once. */
static struct watcher_entry *watcher_chunks[XTC__SLOT_CHUNKS_MAX];

/* Protects `watcher_n_begun` and `watcher_has_thread`. */
static pthread_mutex_t watcher_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t watcher_n_begun;
static bool watcher_has_thread;

static struct watcher_entry **watcher_chunk_of(uint64_t id) {
    return &watcher_chunks[(uint32_t)id >> XTC__GENERATION_BITS];
}

static struct watcher_entry *watcher_find(uint64_t id) {
    struct watcher_entry *chunk = __atomic_load_n(watcher_chunk_of(id), __ATOMIC_ACQUIRE);

    return chunk != NULL ? &chunk[(uint16_t)(id >> 32)] : NULL;
}

/*
 * The acquire loads pair with the stores in watcher_write(). If any of them sees another task's
 * time, the second load of `id` is sure to see that the entry has been reused.
 */
struct xtc__run_times xtc__watcher_times(uint64_t task_id) {
    const struct watcher_entry *entry = watcher_find(task_id);
    struct xtc__run_times times;

    if (entry == NULL || __atomic_load_n(&entry->id, __ATOMIC_ACQUIRE) != task_id) {
        return (struct xtc__run_times){0};
    }
    times.long_turns_ns = __atomic_load_n(&entry->times.long_turns_ns, __ATOMIC_ACQUIRE);
    times.run_ns = __atomic_load_n(&entry->times.run_ns, __ATOMIC_ACQUIRE);
    times.last_seen_ns = __atomic_load_n(&entry->times.last_seen_ns, __ATOMIC_ACQUIRE);
    return XTC_PEEK(&entry->id) == task_id ? times : (struct xtc__run_times){0};
}

static void watcher_write(uint64_t id, struct xtc__run_times times) {
    struct watcher_entry *entry;

    if (watcher_find(id) == NULL) {
        __atomic_store_n(watcher_chunk_of(id), xtc__pages_map(XTC__SLOTS_PER_CHUNK * sizeof *entry),
                         __ATOMIC_RELEASE);
    }
    if ((entry = watcher_find(id)) == NULL) {
        return;
    }
    if (XTC_PEEK(&entry->id) != id) {
        XTC_POKE(&entry->id, 0);
    }
    __atomic_store_n(&entry->times.last_seen_ns, times.last_seen_ns, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->times.run_ns, times.run_ns, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->times.long_turns_ns, times.long_turns_ns, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->id, id, __ATOMIC_RELEASE);
}

/* Charges `passed_ns` to the task that `loop` is running. The caller holds the registry's lock. */
static void watcher_charge(struct xtc_loop *loop, int64_t now_ns, int64_t passed_ns) {
    struct xtc__loop_record *record = xtc__record_of(loop);
    const struct xtc__task *task = XTC_PEEK(&loop->current);
    uint64_t id = task != NULL ? XTC_PEEK(&task->id) : 0;
    uint64_t turn = XTC_PEEK(&loop->tasks_run);
    struct xtc__run_times times;

    record->recent_turns -= record->recent_turns / 1024;
    if (record->seen_turn != 0 && turn > record->seen_turn) {
        record->recent_turns += 1024 * (turn - record->seen_turn);
    }
    if (id != record->seen_id || turn != record->seen_turn) {
        record->seen_id = id;
        record->seen_turn = turn;
        record->seen_ns = 0;
        passed_ns = passed_ns < WATCHER_CHARGE_MAX_NS ? passed_ns : WATCHER_CHARGE_MAX_NS;
    }
    if (id == 0) {
        return;
    }
    times = xtc__watcher_times(id);
    times.run_ns += passed_ns;
    times.last_seen_ns = now_ns;
    if (record->seen_ns + passed_ns >= XTC_LONG_TURN_NS) {
        times.long_turns_ns +=
            passed_ns + (record->seen_ns < XTC_LONG_TURN_NS ? record->seen_ns : 0);
    }
    record->seen_ns += passed_ns;
    watcher_write(id, times);
}

static void watcher_sample(int64_t now_ns, int64_t passed_ns, uint64_t *random_state) {
    const uint8_t timing = XTC__SLOW_WAKE_WANTED | XTC__SLOW_TURN_AWAITED;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        if (!xtc__loop_is_simulated(loop)) {
            watcher_charge(loop, now_ns, passed_ns);
        }
        if (!xtc__loop_has_slow_path(loop, XTC__SLOW_SIMULATED | timing)) {
            uint64_t range = WATCHER_SKIP_MIN + xtc__record_of(loop)->recent_turns / 1024 / 2;

            range = range < WATCHER_SKIP_MAX ? range : WATCHER_SKIP_MAX;
            XTC_POKE(&xtc__record_of(loop)->wakes_to_skip,
                     (uint32_t)(xtc__real_seam.random(random_state) % range));
            xtc__loop_set_slow_path(loop, XTC__SLOW_WAKE_WANTED, true);
        }
    }
    xtc__registry_unlock();
}

static void watcher_leave_loops(void) {
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__loop_set_slow_path(loop, XTC__SLOW_WAKE_WANTED, false);
    }
    xtc__registry_unlock();
}

/*
 * The watcher's thread. It holds the mutex while it samples, so that no sample is taken after the
 * last xtc_inspect_watch_end() has returned.
 */
static void *watcher_main(void *unused) {
    int64_t last_ns = xtc__real_seam.clock_mono();
    uint64_t random_state = (uint64_t)last_ns;
    uint32_t never_woken = 0;
    bool is_wanted = true;

    xtc__background_enter("xtc-watcher");
    /* Otherwise, on a CPU that it shares with a loop, it would run only when the loop sleeps. */
    xtc__os_wake_promptly();
    for (unsigned n_samples = 1; is_wanted; n_samples++) {
        bool is_alone =
            n_samples % WATCHER_SAMPLES_PER_ALONE_CHECK == 0 && xtc__background_is_alone();

        xtc__futex_wait(&never_woken, 0,
                        last_ns + WATCHER_PERIOD_NS / 2 +
                            xtc__real_seam.random(&random_state) % WATCHER_PERIOD_NS);
        (void)pthread_mutex_lock(&watcher_mutex);
        watcher_has_thread = is_wanted = watcher_n_begun != 0 && !is_alone;
        if (is_wanted) {
            int64_t now_ns = xtc__real_seam.clock_mono();

            watcher_sample(now_ns, now_ns - last_ns, &random_state);
            last_ns = now_ns;
        }
        (void)pthread_mutex_unlock(&watcher_mutex);
    }
    xtc__background_leave();
    return unused;
}

static void watcher_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&watcher_mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        watcher_n_begun = 0;
        watcher_has_thread = false;
    }
    (void)pthread_mutex_unlock(&watcher_mutex);
}

/*
 * The first use of a module registers its fork handler, which waits for any fork in progress. That
 * fork may be waiting for our mutex, so the registry is used once before the mutex is taken.
 */
static void watcher_lock(void) {
    xtc__registry_lock();
    xtc__registry_unlock();
    xtc__fork_register(XTC__FORK_WATCH, watcher_fork);
    (void)pthread_mutex_lock(&watcher_mutex);
}

int xtc_inspect_watch_begin(void) {
    pthread_t thread;
    int errnum = 0;

    xtc__note_nondeterminism("a real clock, in xtc_inspect_watch_begin");
    watcher_lock();
    if (!watcher_has_thread && (errnum = xtc__thread_start(&thread, watcher_main, NULL)) == 0) {
        (void)pthread_detach(thread);
        watcher_has_thread = true;
    }
    watcher_n_begun += errnum == 0;
    (void)pthread_mutex_unlock(&watcher_mutex);
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(XTC_E_RESOURCE, errnum, __func__,
                                       "cannot start the watching thread");
}

int xtc_inspect_watch_end(void) {
    bool has_begun;

    watcher_lock();
    has_begun = watcher_n_begun != 0;
    if (has_begun && --watcher_n_begun == 0) {
        watcher_leave_loops();
    }
    (void)pthread_mutex_unlock(&watcher_mutex);
    return has_begun ? XTC_OK : xtc__fail(XTC_E_INVAL, __func__, "no watch has begun");
}
