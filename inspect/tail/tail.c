/*
 * Turns the recorder on and off. The loops record whatever any of these asks for:
 * xtc_tail_enable(), xtc_trace_enable() and xtc__tail_record_all_begin().
 */
#include "inspect/tail/tail.h"

#include <xtc_trace.h>

#include "inspect/tail/copy.h"
#include "inspect/tail/crash.h"
#include "platforms/os/cancel.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/sched/registry.h"

/* Protects the variables below. */
static pthread_mutex_t tail_mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned tail_mask;
static unsigned tail_inherited_mask; /* in a forked child, the parent's mask */
static bool tail_traces;
static uint64_t tail_n_record_all;
static bool tail_has_served_client; /* and the program has not recorded for itself since */

static void tail_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&tail_mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        tail_inherited_mask |= tail_mask;
        tail_mask = 0;
        tail_traces = false;
        tail_n_record_all = 0;
        xtc__recorder_forget();
        xtc__crash_forget();
    }
    (void)pthread_mutex_unlock(&tail_mutex);
}

/*
 * The first use of a module registers its fork handler, which waits for any fork in progress. That
 * fork may be waiting for our mutex, so the registry is used once before the mutex is taken.
 */
static void tail_lock(void) {
    xtc__registry_lock();
    xtc__registry_unlock();
    xtc__fork_register(XTC__FORK_TAIL, tail_fork);
    (void)pthread_mutex_lock(&tail_mutex);
}

static void tail_unlock(void) {
    (void)pthread_mutex_unlock(&tail_mutex);
}

static void tail_apply_and_unlock(void) {
    unsigned mask =
        tail_n_record_all != 0 ? XTC_TAIL_ALL : tail_mask | (tail_traces ? XTC_TAIL_MSG : 0);
    unsigned mode;

    tail_has_served_client = tail_has_served_client && tail_mask == 0 && !tail_traces;
    xtc__copy_start_clock();
    mode = XTC_PEEK(&xtc__recorder_mode);
    if ((mask & ~mode & XTC_TAIL_MSG) != 0) {
        mode += 1U << XTC__RECORDER_EPOCH_SHIFT;
    }
    xtc__recorder_set_mode((mode & ~XTC_TAIL_ALL) | mask);
    tail_unlock();
}

unsigned xtc_tail_enable(unsigned mask) {
    unsigned before;

    tail_lock();
    before = tail_mask;
    tail_mask = mask & XTC_TAIL_ALL;
    tail_inherited_mask = 0;
    tail_apply_and_unlock();
    return before;
}

int xtc_tail_disable(void) {
    (void)xtc_tail_enable(0);
    return XTC_OK;
}

int xtc_trace_enable(int enabled) {
    bool before;

    tail_lock();
    before = tail_traces;
    tail_traces = enabled != 0;
    tail_apply_and_unlock();
    return before;
}

void xtc__tail_record_all_begin(void) {
    tail_lock();
    /* Otherwise the events and the losses of an earlier client's recording would be this one's. */
    if (tail_has_served_client && (XTC_PEEK(&xtc__recorder_mode) & XTC_TAIL_ALL) == 0) {
        (void)xtc_tail_reset();
    }
    tail_has_served_client = tail_mask == 0 && !tail_traces;
    tail_n_record_all++;
    tail_apply_and_unlock();
}

void xtc__tail_record_all_end(void) {
    tail_lock();
    tail_n_record_all -= tail_n_record_all != 0;
    tail_apply_and_unlock();
}

unsigned xtc__tail_own_mask(void) {
    unsigned mask;

    tail_lock();
    mask = tail_mask | (tail_traces ? XTC_TAIL_MSG : 0);
    tail_unlock();
    return mask;
}

int xtc_tail_set_capacity(size_t n_events) {
    size_t capacity = 2;

    if (n_events > XTC_TAIL_CAPACITY_MAX) {
        return xtc__fail_with(XTC_E_RANGE, __func__, "%" PRIu64 " events are more than %" PRIu64,
                              n_events, XTC_TAIL_CAPACITY_MAX);
    }
    while (capacity < (n_events != 0 ? n_events : XTC_TAIL_CAPACITY_DEFAULT)) {
        capacity *= 2;
    }
    XTC_POKE(&xtc__recorder_capacity, capacity);
    return XTC_OK;
}

int xtc_tail_dump_at_crash(const char *path) {
    XTC_HOLD_OFF_CANCEL;
    int rc;

    tail_lock();
    rc = xtc__crash_set_path(__func__, path);
    tail_unlock();
    return rc;
}

/*
 * In a forked child whose parent had a crash dump set, this sets it again and resumes recording.
 * Returns whether this is such a child.
 */
static bool tail_resume(void) {
    const char *path;
    int rc = XTC_OK;

    tail_lock();
    path = xtc__crash_inherited_path();
    if (path != NULL && (rc = xtc__crash_set_path("after a fork", path)) == XTC_OK) {
        tail_mask |= tail_inherited_mask;
        tail_apply_and_unlock();
    } else {
        tail_unlock();
    }
    if (rc != XTC_OK) {
        xtc__report("a crash will leave no timeline: %s", xtc_last_error());
    }
    return path != NULL;
}

void xtc__tail_start_from_environment(void) {
    char path[PATH_MAX];

    if (tail_resume() || !xtc__setting_path("XTC_TAIL", "crash-%p.json", path)) {
        return;
    }
    if (xtc_tail_dump_at_crash(path) != XTC_OK) {
        xtc__report("XTC_TAIL is ignored: %s", xtc_last_error());
    } else {
        (void)xtc_tail_enable(XTC_TAIL_ALL);
    }
}
