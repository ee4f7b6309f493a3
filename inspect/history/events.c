#include "inspect/history/events.h"

#include <errno.h>
#include <string.h>

#include "inspect/history/depth.h"
#include "inspect/history/sampler.h"
#include "inspect/history/tallies.h"
#include "inspect/span/span.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/usage.h"
#include "xtc/sched/record/observe.h"

/* The stack of one exiting process of each site is measured in this many of the sampler's looks. */
enum { EVENTS_LOOKS_PER_MEASURE = 8 };

/* An occurrence at about this time. It reads the clock only outside a loop. */
static struct xtc__occurrence events_now(enum xtc__tally_kind kind, int code, uint64_t object) {
    const struct xtc_loop *loop = XTC_THREAD(loop);

    return (struct xtc__occurrence){
        .key = {.object = object, .code = code, .loop = -1, .kind = (uint8_t)kind},
        .at_ns = loop != NULL ? loop->batch_ns : xtc__real_seam.clock_mono()};
}

/* It takes no lock, so a task that the census has yet to reach has no site. */
static uint16_t events_site_of(const struct xtc__task *task) {
    return task != NULL ? XTC_PEEK(&((const struct xtc__proc *)(const void *)task)->counted_site)
                        : 0;
}

/* The same, and it is put down to the caller. Each loop has its own tally, so none is contended. */
static struct xtc__occurrence events_by_caller(enum xtc__tally_kind kind, int code,
                                               uint64_t object) {
    struct xtc__occurrence occurrence = events_now(kind, code, object);

    occurrence.key.site = events_site_of(xtc__current());
    occurrence.key.loop = XTC_THREAD(loop) != NULL ? XTC_THREAD(loop)->number : -1;
    return occurrence;
}

/* ---- Errors ---- */

static bool events_is_send(const char *call) {
    return strncmp(call, "xtc_send", strlen("xtc_send")) == 0 ||
           strcmp(call, "xtc_chan_send") == 0 || strcmp(call, "xtc_svr_cast") == 0;
}

/*
 * A poll is *empty* if it has timed out, or if the task has got nothing by waiting since its last
 * one. So the call that finds a queue drained after some work is not. A task's `wait_kind` means
 * nothing while it runs, and is reset here to show whether it has waited since.
 */
static bool events_is_empty_poll(struct xtc__task *task) {
    int64_t since_timer_ns = XTC_PEEK(&task->loop)->batch_ns - task->timer.node.deadline_ns;
    bool has_waited = task->wait_kind != XTC_WAITS_NOTHING && task->wait_kind != XTC_WAITS_SLEEP;

    task->wait_kind = XTC_WAITS_SLEEP;
    return !has_waited || (since_timer_ns >= 0 && since_timer_ns < XTC_MS);
}

void xtc__history_on_error(const struct xtc__error *error) {
    struct xtc__occurrence occurrence;

    if ((error->code != XTC_E_AGAIN && error->code != XTC_E_INVAL) || !xtc__history_wants()) {
        return;
    }
    if (events_is_send(error->call)) {
        occurrence = events_by_caller(XTC__TALLY_REFUSED, error->code, (uintptr_t)error->call);
        occurrence.peer = error->numbers[0];
    } else if (error->code == XTC_E_AGAIN && xtc__current_fiber() != NULL &&
               events_is_empty_poll(xtc__current())) {
        occurrence = events_by_caller(XTC__TALLY_EMPTY_POLL, 0, (uintptr_t)error->call);
    } else {
        return;
    }
    occurrence.label = error->call;
    if (xtc__tally_add(&occurrence)) {
        xtc__tally_show_caller(&occurrence, xtc_last_error());
    }
}

/* A stream that has ended is always readable, so a reader that misses the end polls for ever. */
static void events_found_readable(const char *call, int fd) {
    int saved_errno = errno;

    if (events_is_empty_poll(xtc__current()) && xtc__os_has_no_input(fd)) {
        struct xtc__occurrence occurrence =
            events_by_caller(XTC__TALLY_EMPTY_POLL, 1, (uintptr_t)call);

        occurrence.label = call;
        if (xtc__tally_add(&occurrence)) {
            xtc__tally_show_caller(&occurrence, NULL);
        }
    }
    errno = saved_errno;
}

/* ---- Lives ---- */

/* A last error is given even if it is not the exit's reason, since it is the best clue there is. */
static void events_crashed(struct xtc__task *task) {
    struct xtc__occurrence occurrence = events_now(XTC__TALLY_CRASH, 0, 0);

    occurrence.key.site = (uint16_t)xtc__site_of(task, task->id);
    occurrence.peer = task->id;
    occurrence.reason = task->exit_reason;
    if (xtc__tally_add(&occurrence)) {
        xtc__tally_show_caller(&occurrence, task->fiber != NULL ? xtc_last_error() : NULL);
    }
}

static void events_restarted(const char *name, xtc_pid_t pid, int reason, bool gives_up) {
    struct xtc__occurrence occurrence = events_now(XTC__TALLY_RESTART, gives_up, 0);

    for (const char *at = name; *at != '\0'; at++) {
        occurrence.key.object = occurrence.key.object * 33 + (uint8_t)*at;
    }
    occurrence.key.site = events_site_of(xtc__current());
    occurrence.peer = pid;
    occurrence.reason = reason;
    occurrence.label = name;
    if (xtc__tally_add(&occurrence)) {
        xtc__tally_show_caller(&occurrence, NULL);
    }
}

/* ---- Contention ---- */

static void events_add_time(enum xtc__tally_kind kind, struct xtc__contended what, int64_t ns) {
    struct xtc__occurrence occurrence = events_now(kind, (int)what.kind, what.object);

    occurrence.ns = ns;
    occurrence.label = what.name;
    if (xtc__tally_add(&occurrence)) {
        xtc__tally_show_caller(&occurrence, NULL);
    }
}

static void events_waited(struct xtc__contended what, int64_t ns) {
    events_add_time(XTC__TALLY_WAIT, what, ns);
}

static void events_held(struct xtc__contended what, int64_t ns) {
    events_add_time(XTC__TALLY_HOLD, what, ns);
}

/* ---- Turns ---- */

/* Puts the thread's new page faults down to `done`. */
static void events_count_faults(struct xtc_loop *loop, const struct xtc__task *done) {
    struct xtc__loop_record *record = xtc__record_of(loop);
    struct xtc__site_state *site = xtc__site_at(events_site_of(done));
    int64_t n_faults = xtc__os_own_page_faults();

    if (site != NULL && record->faults_batch_ns == loop->batch_ns) {
        (void)__atomic_fetch_add(&xtc__site_own_shard(site)->n_page_faults,
                                 (uint64_t)(n_faults - record->n_faults), __ATOMIC_RELAXED);
    }
    record->n_faults = n_faults;
    record->faults_batch_ns = loop->batch_ns;
}

/* Most short processes end before the census sees them, so some have their stacks measured here. */
static void events_ended(struct xtc__task *task) {
    struct xtc_loop *loop = XTC_PEEK(&task->loop);
    uint64_t period = XTC_PEEK(&xtc__sampler_n_looks) / EVENTS_LOOKS_PER_MEASURE + 1;
    struct xtc__site_state *site;

    if (xtc__loop_has_slow_path(loop, XTC__SLOW_FAULTS)) {
        events_count_faults(loop, task); /* now, as it is about to leave its site */
    }
    site = xtc__site_count_exit(task);
    if (site != NULL && XTC_UNLIKELY(XTC_PEEK(&site->measured_period) != period)) {
        XTC_POKE(&site->measured_period, period);
        xtc__depth_measure(task, task->id, site);
    }
}

static void events_switched(struct xtc_loop *loop, const struct xtc__task *done,
                            const struct xtc__task *next) {
    if (xtc__loop_has_slow_path(loop, XTC__SLOW_FAULTS)) {
        events_count_faults(loop, done);
    }
    if (XTC_PEEK_BITS(&loop->slow_paths, XTC__SLOW_SPANS)) {
        xtc__spans_switched(loop, done, next);
    }
}

const struct xtc__history_calls xtc__history_events = {
    .spawned = xtc__site_count_spawn,
    .ended = events_ended,
    .crashed = events_crashed,
    .restarted = events_restarted,
    .waited = events_waited,
    .held = events_held,
    .found_readable = events_found_readable,
    .wake_sampler = xtc__sampler_wake,
    .batch_begins = xtc__spans_batch_begins,
    .switched = events_switched,
    .woken = xtc__spans_woken,
};
