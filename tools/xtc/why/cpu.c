/* Finds CPU time that is wasted on polling, spread badly over the loops, or denied to the program.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/searches.h"
#include "tools/xtc/why/tallies.h"

#define END_HINT "A read of 0 bytes means that the peer has closed. Close the descriptor then."
#define POLL_HINT "Wait for it with a timeout, or with xtc_select() for several things at once."

/*
 * Empty polls count at these rates a second, for a site and for each of its tasks. They do not if
 * there is more work than this between them, as when a computation checks for a cancellation.
 */
enum { POLL_RATE = 1500, POLL_RATE_PER_TASK = 400 };
#define POLL_WORK_NS (15 * XTC_US)

/* The share of a loop's time in which it must have done little but yield. */
#define SPIN_SHARE 0.2

/* The shares of the time for which a hot loop and an idle one are busy. */
#define HOT 0.9
#define IDLE 0.25

/* The shares of the time that a program may be throttled, be paused, or wait for a CPU. */
#define THROTTLED_SHARE 0.05
#define PAUSED_SHARE 0.15
#define STARVED_SHARE 0.7
#define LONG_PAUSE_NS XTC_SEC
enum { PAUSES_MIN = 5, STARVED_SECONDS = 10 };

/* ---- Polling ---- */

static bool is_going_on(const struct history *history, const struct xtc__tally *tally) {
    return history->overview.now_ns - tally->last_ns < XTC_SEC && tally->recent.n_seconds > 1;
}

/* The share of a loop's time that a site's tasks have taken during the scans. */
static double share_of_site(const struct scan *scan, const struct xtc__site *site) {
    int64_t run_ns = 0;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->spawn_site == site->spawn_site &&
            (site->entry == 0 || task->entry == site->entry)) {
            run_ns += task->run_ns - task->trend.first_run_ns;
        }
    }
    return (double)run_ns / (double)(scan_looked_ns(scan) + 1);
}

static void judge_polls(struct target *target, const struct xtc__tally *polls,
                        struct findings *findings) {
    const struct xtc__site *site = history_site(&target->history, polls->key.site);
    struct xtc__who who = tally_who(&target->history, polls);
    bool is_at_end = polls->key.code != 0;
    double rate = tally_rate(polls), share = site != NULL ? share_of_site(&target->scan, site) : 0;

    if (site != NULL && is_going_on(&target->history, polls) && rate >= POLL_RATE &&
        rate >= POLL_RATE_PER_TASK * (double)site->n_live &&
        share * XTC_SEC / rate <= POLL_WORK_NS) {
        (void)tally_report(
            target, polls, findings, FOUND_BUSY_POLL, is_at_end ? END_HINT : POLL_HINT,
            words_format("Busy polling: %s%s %s %s times a second, and finds %s. That "
                         "takes %.0f%% of a loop's time, and keeps the loop from sleeping.",
                         words_past_who(target, &who).text,
                         site->n_live > 1 ? ", with others like it, calls" : " calls", polls->label,
                         human_count((uint64_t)rate).text,
                         is_at_end ? "a stream that has ended" : "nothing", 100 * share),
            "polled here");
    }
}

static void find_polling(struct target *target, struct findings *findings) {
    const struct history *history = &target->history;
    size_t count;
    struct xtc__tally *polls = tallies_of_all_loops(history, XTC__TALLY_EMPTY_POLL, &count);

    for (size_t i = 0; i < count; i++) {
        judge_polls(target, &polls[i], findings);
    }
    free(polls);
    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *spins = &history->tallies[i];
        struct xtc__who who = tally_who(history, spins);

        if (spins->key.kind == XTC__TALLY_SPIN && is_going_on(history, spins) &&
            tally_share(spins) >= SPIN_SHARE &&
            !findings_have(findings, FOUND_BUSY_POLL, spins->key.loop)) {
            (void)tally_report(
                target, spins, findings, FOUND_BUSY_POLL,
                "Park until there is work: wait for a message, a channel or a condition.",
                words_format("Busy polling: %s has done little but yield %s. That keeps loop "
                             "%d from sleeping, and takes a CPU from everything else.",
                             words_past_who(target, &who).text, tally_when(history, spins).text,
                             spins->key.loop),
                "");
        }
    }
}

/* ---- One hot loop ---- */

static double busy_share(const struct scan *scan, const struct loop *loop) {
    return (double)(loop->detail.busy_ns - loop->first_busy_ns) /
           (double)(scan_looked_ns(scan) + 1);
}

static const struct task *busiest_on(const struct scan *scan, const struct loop *loop) {
    const struct task *busiest = NULL;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->loop == loop->detail.number &&
            (busiest == NULL || task->run_ns - task->trend.first_run_ns >
                                    busiest->run_ns - busiest->trend.first_run_ns)) {
            busiest = task;
        }
    }
    return busiest;
}

static void find_hot_loops(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    size_t n_idle = 0;

    for (size_t i = 0; i < scan->n_loops; i++) {
        n_idle += scan->loops[i].detail.thread_id != 0 && busy_share(scan, &scan->loops[i]) <= IDLE;
    }
    for (size_t i = 0; i < scan->n_loops && n_idle != 0; i++) {
        const struct loop *loop = &scan->loops[i];
        int number = loop->detail.number;
        struct finding *finding;

        if (busy_share(scan, loop) < HOT || 4 * loop->n_crowded < 3 * scan->n_scans ||
            findings_have(findings, FOUND_BLOCKING, number) ||
            findings_have(findings, FOUND_HOG, number) ||
            findings_have(findings, FOUND_BUSY_POLL, number)) {
            continue;
        }
        finding = findings_add(
            findings, FOUND_HOT_LOOP,
            "Spawn its busy processes on several loops, or make them migratable.",
            words_format("Hot loop: loop %d is always busy, and %d of its tasks wait for a "
                         "turn, while %zu other loop%s nearly idle.",
                         number, loop->detail.n_ready, n_idle, n_idle == 1 ? " is" : "s are"));
        finding->loop = number;
        finding_blame(finding, busiest_on(scan, loop));
    }
}

/* ---- Time that is denied ---- */

static bool find_throttling(const struct xtc__overview *overview, struct findings *findings) {
    const struct xtc__points *totals = &overview->throttled_ns.seconds;
    int n_seconds = totals->count - 1;
    int64_t throttled_ns = n_seconds > 0 ? (int64_t)(totals->at[n_seconds] - totals->at[0]) : 0;

    if (n_seconds < 2 || (double)throttled_ns < THROTTLED_SHARE * n_seconds * XTC_SEC) {
        return false;
    }
    (void)findings_add(
        findings, FOUND_THROTTLED,
        "Raise the container's CPU limit, or run no more loops than it allows.",
        words_format("Throttled: the kernel has held the program's threads back for %s in the last "
                     "%ds, at its quota of %.2g CPUs. Every task is late meanwhile.",
                     human_ns(throttled_ns).text, n_seconds,
                     (double)overview->quota_millicpus / 1000));
    return true;
}

static void find_pauses(struct target *target, struct findings *findings) {
    const struct history *history = &target->history;

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *pauses = &history->tallies[i];

        if (tally_counts(history, pauses, XTC__TALLY_PAUSE) &&
            (pauses->longest_ns >= LONG_PAUSE_NS ||
             (pauses->recent.count >= PAUSES_MIN && pauses->recent.n_seconds > 1 &&
              tally_share(pauses) >= PAUSED_SHARE))) {
            (void)tally_report(
                target, pauses, findings, FOUND_THROTTLED,
                "The cause is outside the program: a CPU limit, a debugger, SIGSTOP, swapping, or "
                "the host of its virtual machine.",
                words_format("Paused: the whole program stood still %" PRIu64
                             " time%s %s, for up to "
                             "%s and %s in all. Every task is late meanwhile.",
                             pauses->recent.count, human_plural(pauses->recent.count),
                             tally_when(history, pauses).text, human_ns(pauses->longest_ns).text,
                             human_ns(pauses->recent.ns).text),
                NULL);
        }
    }
}

static void find_starvation(const struct xtc__points *waits, struct findings *findings) {
    uint64_t sum_ns = 0;

    for (int i = waits->count - STARVED_SECONDS; i >= 0 && i < waits->count; i++) {
        sum_ns += waits->at[i];
    }
    if ((double)sum_ns >= STARVED_SHARE * STARVED_SECONDS * XTC_SEC) {
        (void)findings_add(
            findings, FOUND_THROTTLED,
            "Run fewer loops or threads, or move whatever else runs on these CPUs.",
            words_format(
                "Short of CPU: a loop's thread has waited for a CPU for %s of the last %ds. "
                "All its tasks are late meanwhile.",
                human_ns((int64_t)sum_ns).text, STARVED_SECONDS));
    }
}

void find_cpu_trouble(struct target *target, struct findings *findings) {
    find_polling(target, findings);
    find_hot_loops(target, findings);
    if (!find_throttling(&target->history.overview, findings)) {
        find_pauses(target, findings);
        find_starvation(&target->history.overview.cpu_wait_ns.seconds, findings);
    }
}
