#include "tools/xtc/why/hopeless.h"

#include <stdlib.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"

bool task_waits_on_channel(const struct task *task) {
    return task->waits_for == XTC_WAITS_CHAN_RECV || task->waits_for == XTC_WAITS_CHAN_SEND ||
           task->waits_for == XTC_WAITS_SELECT;
}

static bool waits_for_place(const struct task *task) {
    return task->waits_for == XTC_WAITS_GROUP_ROOM || task->waits_for == XTC_WAITS_POOL_ITEM;
}

bool task_needs_one_blocker(const struct task *task) {
    return task_waits_on_channel(task) || waits_for_place(task);
}

/* Whether the task has been in one wait, with no timeout, since before the first scan. */
static bool waits_endlessly(const struct scan *scan, const struct task *task) {
    return task->waits_for != XTC_WAITS_NOTHING && !task->has_timeout &&
           task->parked_ns >= scan_looked_ns(scan);
}

/* A full list of blockers may have been cut short. The scan completes only that of a join. */
static bool has_known_blockers(const struct task *task) {
    return task->n_blockers != 0 && (task->n_blockers < XTC_BLOCKERS_MAX || !waits_for_place(task));
}

/* An entry in the list of those who wait for one task. */
struct edge {
    size_t waiter;
    size_t next; /* the position of the next edge, plus 1; 0 at the end */
};

/* It starts with every endless wait as hopeless. Hope then spreads from the rest to their waiters.
 */
bool *hopeless_tasks(const struct scan *scan) {
    bool *is_hopeless = zeroed(scan->n_tasks, sizeof *is_hopeless);
    size_t *first_edge = zeroed(scan->n_tasks, sizeof *first_edge);
    size_t *hopeful = zeroed(scan->n_tasks, sizeof *hopeful);
    struct edge *edges = NULL;
    size_t n_edges = 0, n_hopeful = 0;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        is_hopeless[i] = waits_endlessly(scan, task) && has_known_blockers(task);
        for (int each = 0; each < task->n_blockers && is_hopeless[i]; each++) {
            size_t blocker = index_find(&scan->by_pid, task->blockers[each]);

            is_hopeless[i] = blocker != INDEX_NONE;
            if (is_hopeless[i]) {
                edges = with_room(edges, n_edges, sizeof *edges);
                edges[n_edges++] = (struct edge){i, first_edge[blocker]};
                first_edge[blocker] = n_edges;
            }
        }
        if (!is_hopeless[i]) {
            hopeful[n_hopeful++] = i;
        }
    }
    while (n_hopeful != 0 && edges != NULL) {
        for (size_t at = first_edge[hopeful[--n_hopeful]]; at != 0; at = edges[at - 1].next) {
            if (is_hopeless[edges[at - 1].waiter]) {
                is_hopeless[edges[at - 1].waiter] = false;
                hopeful[n_hopeful++] = edges[at - 1].waiter;
            }
        }
    }
    free(edges);
    free(hopeful);
    free(first_edge);
    return is_hopeless;
}

/* Whether only another task can end the wait, as far as is known. Mail may come from a timer. */
static bool depends_on_tasks(const struct scan *scan, const struct task *task) {
    uint8_t reason = scan_wait_kind(task->waits_for)->reason;

    return waits_endlessly(scan, task) && reason != 0 && task->waits_for != XTC_WAITS_MESSAGE &&
           (xtc__park_reasons[reason].ended_by == XTC__ENDED_BY_TASK ||
            task->waits_for == XTC_WAITS_SLEEP) &&
           (task->n_blockers == 0 || task->blockers[0] != XTC_PID_NONE);
}

void find_standstill(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    int64_t since_ns = INT64_MAX;
    size_t n_on_channels = 0;
    struct finding *finding;

    for (const struct task *task = scan->tasks; task < scan->tasks + scan->n_tasks; task++) {
        if (!depends_on_tasks(scan, task)) {
            return;
        }
        n_on_channels += task_waits_on_channel(task);
        since_ns = task->parked_ns < since_ns ? task->parked_ns : since_ns;
    }
    if (n_on_channels == 0 || scan->program.pool.n_running != 0) {
        return;
    }
    finding = findings_add(
        findings, FOUND_DEADLOCK,
        "Close a channel when its senders are done. Only a plain thread or a timer callback "
        "could end this.",
        words_format("Deadlock: every task has waited for %s, with no timer or I/O, and %zu %s on "
                     "a channel.",
                     human_ns(since_ns).text, n_on_channels,
                     n_on_channels == 1 ? "waits" : "wait"));
    for (const struct task *task = scan->tasks; task < scan->tasks + scan->n_tasks; task++) {
        finding_blame(finding, task_waits_on_channel(task) ? task : NULL);
    }
}

/* Returns the crash of one of the task's blockers, unless another of them is alive. */
static const struct xtc__tally *crash_that_strands(const struct target *target,
                                                   const struct task *task) {
    const struct xtc__tally *crash = NULL;

    for (int each = 0; each < task->n_blockers; each++) {
        if (task->blockers[each] == XTC_PID_NONE ||
            scan_find(&target->scan, task->blockers[each]) != NULL) {
            return NULL;
        }
        for (size_t i = 0; i < target->history.n_tallies; i++) {
            const struct xtc__tally *tally = &target->history.tallies[i];

            crash = tally->key.kind == XTC__TALLY_CRASH && tally->peer == task->blockers[each]
                        ? tally
                        : crash;
        }
    }
    return crash;
}

void find_abandoned_receivers(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    struct index seen = {0};

    for (const struct task *task = scan->tasks; task < scan->tasks + scan->n_tasks; task++) {
        const struct xtc__tally *crash;
        struct finding *finding;

        if (task->waits_for != XTC_WAITS_CHAN_RECV || !waits_endlessly(scan, task) ||
            index_find(&seen, task->wait_object) != INDEX_NONE) {
            continue;
        }
        index_put(&seen, task->wait_object, 0);
        if ((crash = crash_that_strands(target, task)) == NULL) {
            continue;
        }
        finding =
            findings_add(findings, FOUND_BLOCKED,
                         "Close the channel however its sender ends, as with xtc_proc_at_exit(); "
                         "or put both in a group.",
                         words_format("Blocked: %s has waited %s, %s. All who have sent to it have "
                                      "ended, and %s did so with reason %d.",
                                      words_who(target, task->info.pid).text,
                                      human_ns(task->parked_ns).text, words_wait(target, task).text,
                                      words_past_who(target, &crash->who).text, crash->reason));
        finding_blame(finding, task);
        finding_blame_past(finding, &crash->who, words_format("ended here"), &crash->stack);
    }
    index_free(&seen);
}
