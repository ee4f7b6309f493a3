/*
 * Finds mailbox backlogs. The mailboxes of a program that is merely busy also fill and empty, so a
 * backlog is reported only if most of the scans show it.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"
#include "tools/xtc/why/searches.h"

/* A mailbox is not a backlog if its reader would empty it in less than this time. */
#define BACKLOG_SECONDS 0.25

/* A reader that sleeps may let this many seconds of mail gather. */
#define BATCH_SECONDS 10

enum {
    BACKLOG_GROWTH = 5,    /* the least growth, in messages, over all the scans */
    BACKLOG_QUEUE = 10,    /* the least depth at which a steady queue counts */
    BACKLOG_UNREAD = 100,  /* the least depth at which an unread mailbox counts */
    BACKLOG_CAPACITY = 16, /* a smaller mailbox is meant to be full */
};

static double seconds_seen(const struct scan *scan, const struct task *task) {
    return (double)(scan->program.now_ns - task->trend.first_ns + 1) / XTC_SEC;
}

struct backlog {
    const struct task *task;
    const char *verb;
    size_t n_blocked;
    double in_rate, out_rate;
};

/* Whether the reader sleeps between batches, and its mail has not been there for long. */
static bool reads_in_batches(const struct backlog *backlog) {
    const struct task *task = backlog->task;

    return task->waits_for == XTC_WAITS_SLEEP && task->has_timeout && backlog->out_rate <= 0 &&
           (double)task->info.mbox_len < backlog->in_rate * BATCH_SECONDS;
}

/* Works out a mailbox's rates, and sets `backlog->verb` if the mailbox has a problem. */
static void judge_mailbox(const struct scan *scan, struct backlog *backlog) {
    const struct task *task = backlog->task;
    const struct task_trend *trend = &task->trend;
    double seconds = seconds_seen(scan, task), depth = (double)task->info.mbox_len;
    double accepted = (double)(task->info.mbox_recv_total - trend->first_accepted);
    bool refuses = task->info.mbox_drop_total > trend->first_refused;
    bool is_behind;

    backlog->in_rate =
        (accepted + (double)(task->info.mbox_drop_total - trend->first_refused)) / seconds;
    backlog->out_rate = (accepted + (double)trend->first_depth - depth) / seconds;
    is_behind = depth > backlog->out_rate * BACKLOG_SECONDS;
    if (!refuses && backlog->n_blocked == 0 && reads_in_batches(backlog)) {
        return;
    }
    if (4 * trend->n_full >= 3 * trend->n_scans && (refuses || backlog->n_blocked != 0) &&
        (is_behind || refuses || task->info.mbox_cap >= BACKLOG_CAPACITY)) {
        backlog->verb = "is full";
    } else if (is_behind && 2 * trend->n_grown >= trend->n_scans &&
               task->info.mbox_len >= trend->first_depth + BACKLOG_GROWTH) {
        backlog->verb = "keeps growing";
    } else if (backlog->out_rate <= 0 && trend->first_depth >= BACKLOG_UNREAD) {
        backlog->verb = "is not being read";
    } else if (is_behind && accepted >= BACKLOG_GROWTH &&
               2 * task->info.mbox_saved < task->info.mbox_len &&
               trend->first_depth >= BACKLOG_QUEUE && task->info.mbox_len >= BACKLOG_QUEUE &&
               4 * task->info.mbox_len >= 3 * trend->first_depth) {
        backlog->verb = "stays long";
    }
}

static void report_backlog(struct target *target, const struct backlog *backlog,
                           struct findings *findings) {
    const struct task *task = backlog->task;
    uint64_t n_refused = task->info.mbox_drop_total - task->trend.first_refused;
    struct finding *finding;
    struct words headline = words_format(
        "Backlog: the mailbox of %s %s, at %zu message%s. It is sent %.0f a second and reads %.0f.",
        words_who(target, task->info.pid).text, backlog->verb, task->info.mbox_len,
        human_plural(task->info.mbox_len), backlog->in_rate,
        backlog->out_rate > 0 ? backlog->out_rate : 0);

    if (backlog->n_blocked != 0) {
        headline = words_format("%s %zu sender%s for room.", headline.text, backlog->n_blocked,
                                backlog->n_blocked == 1 ? " waits" : "s wait");
    }
    if (n_refused != 0) {
        headline = words_format("%s It refused %" PRIu64 " meanwhile.", headline.text, n_refused);
    }
    finding = findings_add(findings, FOUND_BACKLOG,
                           2 * task->info.mbox_saved > task->info.mbox_len
                               ? "Its selective receive passes these messages over. Have it "
                                 "take, or drop, what it does not expect."
                           : backlog->out_rate > 0
                               ? "Make the reader faster or have several, or slow the senders "
                                 "with mailbox_cap and xtc_send_wait()."
                               : "The reader does not get to its next receive; its stack says "
                                 "where it is instead.",
                           headline);
    finding->size = (double)task->info.mbox_len;
    finding_blame(finding, task);
}

void find_backlogs(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    size_t *n_blocked = zeroed(scan->n_tasks, sizeof *n_blocked);

    for (size_t i = 0; i < scan->n_tasks; i++) {
        size_t reader = scan->tasks[i].waits_for == XTC_WAITS_ROOM
                            ? index_find(&scan->by_pid, scan->tasks[i].wait_object)
                            : INDEX_NONE;

        n_blocked[reader != INDEX_NONE ? reader : scan->n_tasks]++;
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        struct backlog backlog = {.task = &scan->tasks[i], .n_blocked = n_blocked[i]};

        if (backlog.task->info.mbox_len != 0 && 2 * backlog.task->trend.n_scans > scan->n_scans) {
            judge_mailbox(scan, &backlog);
        }
        if (backlog.verb != NULL) {
            report_backlog(target, &backlog, findings);
        }
    }
    free(n_blocked);
}
