/*
 * Finds deadlocks and long waits, for `xtc why`.
 *
 * A scan does not read all tasks at one instant, so it may show a cycle of waits that never
 * existed. But a task that has been parked since before the first scan has held the same locks
 * throughout, so a cycle of such tasks is real. A task that keeps timing out and trying again
 * counts too, if every scan finds it in the same wait.
 *
 * A receive has no blocker of its own. But a process that waits for mail, while a message from it
 * lies unread in another's mailbox, is taken to be waiting for the answer.
 *
 * A depth-first search over those tasks gives each a *cause*. That is the cycle that the task is in
 * or is waiting behind, or else the task at the end of its chain of blockers.
 */
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"
#include "tools/xtc/why/hopeless.h"
#include "tools/xtc/why/searches.h"
#include "tools/xtc/why/tallies.h"

/* A wait for a lock, a reply or room in a channel is reported after this long, cycle or not. */
#define LONG_WAIT_NS XTC_SEC

struct node {
    enum { UNSEEN, ON_PATH, DONE } mark;
    int next_blocker;
    bool is_cyclic; /* it is in a cycle or behind one */
    /*
     * The index of the task that is its cause. For a cycle, that is the task where the search
     * entered it.
     */
    size_t cause;
    size_t from;        /* the previous task on the search's path */
    size_t next_member; /* the next task in its cycle, or INDEX_NONE */
    /* The remaining fields are used only in a node that is a cause. */
    size_t n_behind;
    /* Of the tasks that have long waited for a lock or a reply, the one that has waited longest. */
    const struct task *longest;
};

struct search {
    const struct scan *scan;
    const struct history *history;
    struct node *nodes;
    int64_t span_ns;
    bool *is_hopeless;
};

static bool has_stayed(const struct search *search, const struct task *task) {
    return task->waits_for != XTC_WAITS_NOTHING &&
           (task->parked_ns >= search->span_ns ||
            (task->has_timeout && task->trend.n_same_waits == search->scan->n_scans));
}

/*
 * Marks the search's path from `first` to `last` as a cycle, now that `last` is found to wait for
 * `first`. It does nothing if one of those tasks is in a cycle already.
 */
static void mark_cycle(struct node *nodes, size_t first, size_t last) {
    for (size_t at = last; at != nodes[first].from; at = nodes[at].from) {
        if (nodes[at].next_member != INDEX_NONE) {
            return;
        }
    }
    for (size_t at = last, next = first;; next = at, at = nodes[at].from) {
        nodes[at].is_cyclic = true;
        nodes[at].cause = first;
        nodes[at].next_member = next;
        if (at == first) {
            return;
        }
    }
}

static void take_cause(struct node *nodes, size_t at, size_t blocker) {
    if (!nodes[at].is_cyclic && (nodes[blocker].is_cyclic || nodes[at].cause == at)) {
        nodes[at].is_cyclic = nodes[blocker].is_cyclic;
        nodes[at].cause = nodes[blocker].cause;
    }
}

/* A task that holds one item of a pool and waits for another is waiting for the other holders. */
static size_t next_blocker(const struct search *search, size_t at) {
    const struct task *task = &search->scan->tasks[at];
    size_t next =
        index_find(&search->scan->by_pid, task->blockers[search->nodes[at].next_blocker++]);

    return next == at && task->n_blockers > 1 ? INDEX_NONE : next;
}

static void search_from(const struct search *search, size_t start) {
    struct node *nodes = search->nodes;

    nodes[start].mark = ON_PATH;
    for (size_t at = start; at != INDEX_NONE;) {
        const struct task *task = &search->scan->tasks[at];
        size_t next;

        if (!has_stayed(search, task) ||
            (task_needs_one_blocker(task) && !search->is_hopeless[at]) ||
            nodes[at].next_blocker == task->n_blockers) {
            nodes[at].mark = DONE;
            if (nodes[at].from != INDEX_NONE) {
                take_cause(nodes, nodes[at].from, at);
            }
            at = nodes[at].from;
        } else if ((next = next_blocker(search, at)) == INDEX_NONE) {
            continue;
        } else if (nodes[next].mark == UNSEEN) {
            nodes[next].mark = ON_PATH;
            nodes[next].from = at;
            at = next;
        } else {
            if (nodes[next].mark == ON_PATH) {
                mark_cycle(nodes, next, at);
            }
            take_cause(nodes, at, next);
        }
    }
}

static struct words others_behind(size_t count) {
    return count == 0 ? (struct words){""}
                      : words_format(" %zu more task%s stuck behind that.", count,
                                     count == 1 ? " is" : "s are");
}

static void report_cycle(const struct search *search, size_t first, struct findings *findings) {
    size_t count = 0, n_locks = 0, n_calls = 0, n_channels = 0, n_joins = 0, n_mails = 0,
           n_pools = 0, at = first;
    int64_t since_ns = INT64_MAX;
    bool has_timeout = false, is_retried;
    struct finding *finding;

    do {
        const struct task *task = &search->scan->tasks[at];

        count++;
        n_locks += task_waits_for_lock(task);
        n_calls += task->waits_for == XTC_WAITS_REPLY;
        n_channels += task_waits_on_channel(task);
        n_joins += task->waits_for == XTC_WAITS_JOIN;
        n_pools += task->waits_for == XTC_WAITS_POOL_ITEM;
        n_mails += task->waits_for == XTC_WAITS_MESSAGE;
        has_timeout = has_timeout || task->has_timeout;
        since_ns = task->parked_ns < since_ns ? task->parked_ns : since_ns;
    } while ((at = search->nodes[at].next_member) != first);
    is_retried = since_ns < search->span_ns;
    finding = findings_add(
        findings, FOUND_DEADLOCK,
        n_locks == count ? "Take these locks in one order everywhere."
        : n_channels != 0 && n_joins != 0
            ? "Close or drain the channel before the join. No task that can still run has used it."
        : n_channels != 0
            ? "One of them must select between its send and a receive, or close its channel. No "
              "task that can still run has used the other ends."
        : n_joins != 0 && n_calls != 0
            ? "A child calls a server that waits for it to end. Hand the child what it needs, or "
              "save the call and reply later."
        : n_pools == count ? "Each holds an item while it waits for another. Give the first back "
                             "before taking the next."
        : n_mails == count ? "Each waits for an answer while another's request lies unread. Have "
                             "them answer requests while they wait."
        : n_calls == count
            ? "Make one of these calls a cast, or save it and reply later."
            : "One of them must not hold anything, or leave its mail unread, while it waits.",
        words_format("Deadlock: %zu task%s waited for %s for %s, in a %s cycle.%s%s", count,
                     count == 1 ? " has" : "s have", count == 1 ? "itself" : "each other",
                     human_ns(is_retried ? search->span_ns : since_ns).text,
                     n_locks == count      ? "lock"
                     : n_channels == count ? "channel"
                     : n_calls == count    ? "call"
                     : n_mails == count    ? "mail"
                                           : "wait",
                     others_behind(search->nodes[first].n_behind).text,
                     is_retried    ? " They time out, and try again."
                     : has_timeout ? " A timeout will end a wait."
                                   : ""));
    finding->size = (double)(count + search->nodes[first].n_behind);
    do {
        finding_blame(finding, &search->scan->tasks[at]);
    } while ((at = search->nodes[at].next_member) != first);
}

/*
 * Reports the longest wait behind `cause`. If a plain thread holds the lock, there is no task to
 * blame, and `cause` is the waiter itself.
 */
static void report_long_wait(struct target *target, const struct task *cause,
                             const struct node *node, struct findings *findings) {
    bool is_send = node->longest->waits_for == XTC_WAITS_CHAN_SEND;
    struct finding *finding = findings_add(
        findings, FOUND_BLOCKED,
        is_send ? "Its receivers have stopped, or have ended without closing it."
                : "Let go of a lock, or reply to a call, before anything that may take long.",
        words_format("Blocked: %s has waited %s%s %s.%s",
                     words_who(target, node->longest->info.pid).text,
                     human_ns(node->longest->parked_ns).text, is_send ? "," : " for",
                     words_wait(target, node->longest).text,
                     others_behind(node->n_behind - (node->longest != cause)).text));

    finding->size = (double)node->n_behind;
    finding_blame(finding, cause);
    for (int i = 0; is_send && cause->waits_for == XTC_WAITS_CHAN_SEND && i < cause->n_blockers;
         i++) {
        finding_blame(finding, scan_find(&target->scan, cause->blockers[i]));
    }
}

static bool is_long_wait(const struct search *search, const struct task *task) {
    bool has_blocker =
        task->n_blockers != 0 && (task_waits_for_lock(task) || task->waits_for == XTC_WAITS_REPLY);

    return (has_blocker || task->waits_for == XTC_WAITS_CHAN_SEND) && has_stayed(search, task) &&
           task->parked_ns >= LONG_WAIT_NS && !queue_is_moving(search->history, task);
}

static void count_behind_cause(const struct search *search, size_t at) {
    const struct task *task = &search->scan->tasks[at];
    struct node *cause = &search->nodes[search->nodes[at].cause];

    cause->n_behind += search->nodes[at].cause != at && search->nodes[at].next_member == INDEX_NONE;
    if (is_long_wait(search, task) &&
        (cause->longest == NULL || task->parked_ns > cause->longest->parked_ns)) {
        cause->longest = task;
    }
}

/* A channel's senders have no single blocker. The first of them stands for the rest. */
static void share_causes_of_senders(const struct search *search) {
    struct index first_sender = {0};

    for (size_t i = 0; i < search->scan->n_tasks; i++) {
        const struct task *task = &search->scan->tasks[i];
        size_t first = index_find(&first_sender, task->wait_object);

        if (task->waits_for != XTC_WAITS_CHAN_SEND || search->nodes[i].cause != i ||
            search->nodes[i].is_cyclic || !has_stayed(search, task)) {
            continue;
        }
        if (first == INDEX_NONE) {
            index_put(&first_sender, task->wait_object, i);
        } else {
            search->nodes[i].cause = first;
        }
    }
    index_free(&first_sender);
}

static void add_blocker(struct scan *scan, struct task *task, xtc_pid_t blocker) {
    xtc_pid_t blockers[XTC_BLOCKERS_MAX];

    if (task->n_blockers < XTC_BLOCKERS_MAX) {
        memcpy(blockers, task->blockers, (size_t)task->n_blockers * sizeof *blockers);
        blockers[task->n_blockers++] = blocker;
        task->blockers =
            arena_copy(&scan->arena, blockers, (size_t)task->n_blockers * sizeof *blockers);
    }
}

/* Makes each task a blocker of the receivers whose mail it has left unread. */
static void add_unread_mail(struct scan *scan) {
    for (size_t i = 0; i < scan->n_tasks; i++) {
        const xtc_pid_t *senders = scan->tasks[i].senders;

        for (int each = 0; senders != NULL && each < XTC_SENDERS_MAX; each++) {
            size_t place = index_find(&scan->by_pid, senders[each]);

            if (place != INDEX_NONE && place != i &&
                scan->tasks[place].waits_for == XTC_WAITS_MESSAGE) {
                add_blocker(scan, &scan->tasks[place], scan->tasks[i].info.pid);
            }
        }
    }
}

void find_stuck(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    struct node *nodes = zeroed(scan->n_tasks, sizeof *nodes);
    struct search search = {scan, &target->history, nodes, scan_looked_ns(scan), NULL};
    size_t n_before = findings->count;

    add_unread_mail(&target->scan);
    search.is_hopeless = hopeless_tasks(scan);
    for (size_t i = 0; i < scan->n_tasks; i++) {
        nodes[i] = (struct node){.cause = i, .from = INDEX_NONE, .next_member = INDEX_NONE};
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (nodes[i].mark == UNSEEN) {
            search_from(&search, i);
        }
    }
    share_causes_of_senders(&search);
    for (size_t i = 0; i < scan->n_tasks; i++) {
        count_behind_cause(&search, i);
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (nodes[i].cause == i && nodes[i].next_member != INDEX_NONE) {
            report_cycle(&search, i, findings);
        }
    }
    if (findings->count == n_before) {
        find_standstill(target, findings);
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (nodes[i].longest != NULL && !nodes[i].is_cyclic) {
            report_long_wait(target, &scan->tasks[i], &nodes[i], findings);
        }
    }
    find_abandoned_receivers(target, findings);
    free(search.is_hopeless);
    free(nodes);
}
