/*
 * Finds queues for something that is shared. Short waits are what a lock or a bounded channel is
 * for. So a queue counts only if it is seldom empty and its waits are long, or if one was very
 * long.
 */
#include <inttypes.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/searches.h"
#include "tools/xtc/why/tallies.h"

#define VERY_LONG_NS XTC_SEC

#define POOL_HINT                                                                                  \
    "Give each item back as soon as it has been used, and on every path. If they are all at "      \
    "work, make the pool larger."

/* The least mean number of waiters, and the least mean wait, that make a finding. */
struct threshold {
    double n_waiting;
    int64_t wait_ns;
};

static const struct threshold for_lock = {1.5, 2 * XTC_MS}, for_pool = {1, 5 * XTC_MS},
                              for_channel = {1.5, 50 * XTC_MS}, for_semaphore = {1.5, 20 * XTC_MS};

/* Even with a short queue, waits of this length for a lock or a pool are trouble. */
static const struct threshold for_few = {0.1, 20 * XTC_MS};

enum { WAITS_MIN = 5 };

static int64_t tally_mean_ns(const struct xtc__tally *tally) {
    return mean_ns(tally->recent.ns, tally->recent.count);
}

static bool exceeds(const struct xtc__tally *waits, struct threshold threshold) {
    return waits->recent.n_seconds > 1 && waits->recent.count >= WAITS_MIN &&
           tally_share(waits) >= threshold.n_waiting && tally_mean_ns(waits) >= threshold.wait_ns;
}

static const struct xtc__tally *holds_of(const struct history *history,
                                         const struct xtc__tally *waits) {
    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally->key.kind == XTC__TALLY_HOLD && tally->key.object == waits->key.object) {
            return tally;
        }
    }
    return NULL;
}

/* Returns the task that has waited longest so far for the object, or NULL. */
static const struct task *waiter_for(const struct scan *scan, xtc_waits_for_t kind,
                                     uint64_t object) {
    const struct task *longest = NULL;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->waits_for == kind && task->wait_object == object &&
            (longest == NULL || task->parked_ns > longest->parked_ns)) {
            longest = task;
        }
    }
    return longest;
}

static void blame_blockers(const struct scan *scan, const struct task *waiter, int most,
                           struct finding *finding) {
    for (int i = 0; waiter != NULL && i < waiter->n_blockers && i < most; i++) {
        finding_blame(finding, scan_find(scan, waiter->blockers[i]));
    }
}

static struct words queue_evidence(struct target *target, const struct xtc__tally *waits,
                                   const struct xtc__tally *holds) {
    const struct history *history = &target->history;
    struct words held =
        holds != NULL
            ? words_format(" %s and any others keep it for %s on average, and up to %s.",
                           words_past_who(target, &holds->who).text,
                           human_ns(tally_mean_ns(holds)).text, human_ns(holds->longest_ns).text)
            : (struct words){""};

    return words_format(
        "%" PRIu64 " wait%s %s took %s on average, and up to %s; %s is among those who waited.%s",
        waits->recent.count, human_plural(waits->recent.count), tally_when(history, waits).text,
        human_ns(tally_mean_ns(waits)).text, human_ns(waits->longest_ns).text,
        words_past_who(target, &waits->who).text, held.text);
}

/* A holder's stack shows what it waits for meanwhile, so a present holder is shown if there is one.
 */
static void report_queue(struct target *target, const struct xtc__tally *waits,
                         struct findings *findings, enum finding_kind kind, const char *hint,
                         struct words lead) {
    const struct xtc__tally *holds = holds_of(&target->history, waits);
    struct finding *finding = tally_report(
        target, waits, findings, kind, hint,
        words_format("%s %s", lead.text, queue_evidence(target, waits, holds).text), NULL);

    blame_blockers(&target->scan,
                   waiter_for(&target->scan, (xtc_waits_for_t)waits->key.code, waits->key.object),
                   1, finding);
    if (holds != NULL && holds->stack.count != 0) {
        finding_blame_past(finding, &holds->who, words_format("let go of it here"), &holds->stack);
    }
    if (waits->stack.count != 0) {
        finding_blame_past(finding, &waits->who, words_format("waited here"), &waits->stack);
    }
}

/* A wait that is still going on after VERY_LONG_NS has a finding of its own. */
static bool is_stuck_now(const struct target *target, const struct xtc__tally *waits) {
    const struct scan *scan = &target->scan;
    const struct task *waiter =
        waiter_for(scan, (xtc_waits_for_t)waits->key.code, waits->key.object);

    return waiter != NULL && waiter->waits_for != XTC_WAITS_SYNC &&
           waiter->parked_ns >= VERY_LONG_NS && waiter->parked_ns >= scan_looked_ns(scan) &&
           !queue_is_moving(&target->history, waiter);
}

static void judge_queue(struct target *target, const struct xtc__tally *waits,
                        struct findings *findings) {
    bool is_long = waits->longest_ns >= VERY_LONG_NS || exceeds(waits, for_few);

    if (waits->key.code == XTC_WAITS_CHAN_SEND) {
        if (exceeds(waits, for_channel)) {
            report_queue(target, waits, findings, FOUND_BACKLOG,
                         "Make its receiver faster, or have several.",
                         words_format("Backlog: channel %s stays full, and holds its senders up.",
                                      waits->label));
        }
    } else if (waits->key.code == XTC_WAITS_POOL_ITEM) {
        if (exceeds(waits, for_pool) || is_long) {
            report_queue(target, waits, findings, FOUND_STARVED_POOL, POOL_HINT,
                         words_format("Starved pool: %s runs out of items.", waits->label));
        }
    } else if (waits->key.code == XTC_WAITS_SYNC) {
        if (exceeds(waits, for_semaphore)) {
            report_queue(
                target, waits, findings, FOUND_CONVOY,
                "Post the units back sooner, or give the semaphore more.",
                words_format("Convoy: tasks queue for semaphore %#" PRIx64 ".", waits->key.object));
        }
    } else if (exceeds(waits, for_lock) || is_long) {
        report_queue(target, waits, findings, FOUND_CONVOY,
                     "Let go of the lock before anything that waits or takes long, or split it.",
                     words_format("Convoy: tasks queue for %s %#" PRIx64 ".",
                                  scan_wait_kind((xtc_waits_for_t)waits->key.code)->phrase,
                                  waits->key.object));
    }
}

static void report_empty_pool(struct target *target, const struct task *longest,
                              struct findings *findings) {
    const struct scan *scan = &target->scan;
    struct finding *finding;
    size_t count = 0;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        count += scan->tasks[i].waits_for == XTC_WAITS_POOL_ITEM &&
                 scan->tasks[i].wait_object == longest->wait_object;
    }
    finding = findings_add(
        findings, FOUND_STARVED_POOL, POOL_HINT,
        words_format("Starved pool: %s has waited %s for %s. %zu task%s in its queue.",
                     words_who(target, longest->info.pid).text, human_ns(longest->parked_ns).text,
                     words_wait(target, longest).text, count, count == 1 ? " is" : "s are"));
    finding->size = (double)count;
    blame_blockers(scan, longest, FINDING_CULPRITS / 2, finding);
}

/* The history knows only of waits that have ended. */
static void find_empty_pools(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    struct index seen = {0};

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->waits_for == XTC_WAITS_POOL_ITEM && task->parked_ns >= VERY_LONG_NS &&
            !queue_is_moving(&target->history, task) &&
            index_find(&seen, task->wait_object) == INDEX_NONE) {
            index_put(&seen, task->wait_object, i);
            report_empty_pool(target, waiter_for(scan, task->waits_for, task->wait_object),
                              findings);
        }
    }
    index_free(&seen);
}

static void find_full_blocking_pool(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    const xtc_blocking_stat_t *pool = &scan->program.pool;
    const struct task *longest = NULL;

    if (scan->n_pool_full != scan->n_scans) {
        return;
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (scan->tasks[i].waits_for == XTC_WAITS_POOL &&
            (longest == NULL || scan->tasks[i].parked_ns > longest->parked_ns)) {
            longest = &scan->tasks[i];
        }
    }
    finding_blame(
        findings_add(findings, FOUND_FULL_POOL,
                     "Raise xtc_blocking_pool_size(), or make its calls shorter.",
                     words_format("Saturated pool: its %d thread%s busy, and %d more call%s. The "
                                  "longest has taken %s so far.",
                                  pool->n_threads, pool->n_threads == 1 ? " is" : "s are",
                                  pool->n_queued, pool->n_queued == 1 ? " waits" : "s wait",
                                  human_ns(longest != NULL ? longest->parked_ns : 0).text)),
        longest);
}

void find_contention(struct target *target, struct findings *findings) {
    const struct history *history = &target->history;

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *waits = &history->tallies[i];

        if (tally_counts(history, waits, XTC__TALLY_WAIT) && !is_stuck_now(target, waits)) {
            judge_queue(target, waits, findings);
        }
    }
    find_empty_pools(target, findings);
    find_full_blocking_pool(target, findings);
}
