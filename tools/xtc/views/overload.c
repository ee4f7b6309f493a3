/*
 * Finds hogs, mailbox backlogs and a saturated pool, for `xtc why`.
 *
 * A healthy program that is merely busy also has fully loaded loops and mailboxes that fill and
 * empty, and on a shared machine its threads stop for tens of milliseconds. So a problem is
 * reported only if most of the scans show it.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/findings.h"
#include "tools/xtc/views/memory.h"

#define HOG_HINT                                                                                   \
    "Move blocking calls to xtc_blocking_run(). In long computations, call xtc_yield_if_due()."

/*
 * A task is a hog if its turns of XTC_LONG_TURN_NS or more take HOG_LONG_SHARE of the time. On a
 * loop that is usually held, it is also one if all its turns together take HOG_SHARE.
 */
#define HOG_LONG_SHARE 0.5
#define HOG_SHARE 0.7

/*
 * If no single task is the hog, a held loop is still reported if its mean turn is this long. The
 * tasks that take at least HOG_PART of its time are then named.
 */
#define HOG_MEAN_TURN_NS (2 * XTC_MS)
#define HOG_PART 0.02

/* A mailbox is not a backlog if its reader would empty it in less than this time. */
#define BACKLOG_SECONDS 0.25

enum {
    BACKLOG_GROWTH = 5,    /* the least growth, in messages, over all the scans */
    BACKLOG_UNREAD = 100,  /* the least depth at which an unread mailbox counts */
    BACKLOG_CAPACITY = 16, /* a smaller mailbox is meant to be full */
};

static double seconds_seen(const struct scan *scan, const struct task *task) {
    return (double)(scan->program.now_ns - task->trend.first_ns + 1) / XTC_SEC;
}

static struct words others_waiting(const struct loop *loop) {
    int count = loop->detail.n_ready;

    return count == 0 ? words_format("Its timers and I/O wait meanwhile.")
                      : words_format("%d other task%s for a turn, and so do its timers and I/O.",
                                     count, count == 1 ? " waits" : "s wait");
}

static bool is_in_one_turn(const struct scan *scan, const struct loop *loop) {
    return loop->first_turn == loop->detail.info.tasks_run &&
           loop->detail.stalled_ns >= scan->program.now_ns - scan->first_ns &&
           loop->detail.stalled_ns >= XTC_LONG_TURN_NS;
}

static void report_stuck_loop(struct target *target, const struct loop *loop,
                              struct findings *findings) {
    const xtc_loop_detail_t *detail = &loop->detail;
    struct words who = detail->running != XTC_PID_NONE ? words_who(target, detail->running)
                                                       : words_format("a timer callback");
    struct finding *finding = findings_add(
        findings, "hog", HOG_HINT,
        words_format("Hog: %s has held loop %d for %s without yielding. %s", who.text,
                     detail->number, human_ns(detail->stalled_ns).text, others_waiting(loop).text));

    finding_blame(finding, scan_find(&target->scan, detail->running));
    if (finding != NULL && detail->running == XTC_PID_NONE) {
        finding->loop = detail->number;
    }
}

static double share_of(const struct scan *scan, int64_t ns) {
    return (double)ns / (double)(scan->program.now_ns - scan->first_ns + 1);
}

static double run_share(const struct scan *scan, const struct task *task) {
    return share_of(scan, task->run_ns - task->trend.first_run_ns);
}

/* Reports the task that hogs a loop. Returns false if no single task is to blame. */
static bool find_hog_of(struct target *target, const struct loop *loop, bool is_held,
                        struct findings *findings) {
    const struct scan *scan = &target->scan;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];
        double share = task->loop == loop->detail.number ? run_share(scan, task) : 0;
        bool has_long_turns =
            share > 0 &&
            share_of(scan, task->long_turns_ns - task->trend.first_long_turns_ns) >= HOG_LONG_SHARE;

        if (has_long_turns || (is_held && share >= HOG_SHARE)) {
            finding_blame(
                findings_add(
                    findings, "hog", HOG_HINT,
                    words_format("Hog: %s takes %.0f%% of loop %d, in turns of over %s. %s",
                                 words_who(target, task->info.pid).text,
                                 share < 1 ? 100 * share : 100, task->loop,
                                 human_ns(has_long_turns ? XTC_LONG_TURN_NS : SCAN_HELD_NS).text,
                                 others_waiting(loop).text)),
                task);
            return true;
        }
    }
    return false;
}

static void find_hogs_together(const struct scan *scan, const struct loop *loop,
                               struct findings *findings) {
    int64_t busy_ns = loop->detail.busy_ns - loop->first_busy_ns;
    int64_t mean_ns = busy_ns / (int64_t)(loop->detail.info.tasks_run - loop->first_turn + 1);
    struct finding *finding =
        mean_ns < HOG_MEAN_TURN_NS
            ? NULL
            : findings_add(findings, "hog", HOG_HINT,
                           words_format("Hogs: the turns on loop %d take %s on average. %s",
                                        loop->detail.number, human_ns(mean_ns).text,
                                        others_waiting(loop).text));

    /* The running task comes first, because its stack is the most informative. */
    finding_blame(finding, scan_find(scan, loop->detail.running));
    for (size_t i = 0; i < scan->n_tasks && finding != NULL; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->loop == loop->detail.number && task->info.pid != loop->detail.running &&
            run_share(scan, task) >= HOG_PART) {
            finding_blame(finding, task);
        }
    }
}

void find_hogs(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;

    for (size_t i = 0; i < scan->n_loops; i++) {
        const struct loop *loop = &scan->loops[i];
        bool is_held = 2 * loop->n_held > scan->n_scans;

        if (is_in_one_turn(scan, loop)) {
            report_stuck_loop(target, loop, findings);
        } else if (loop->n_unattended == scan->n_scans &&
                   loop->first_turn == loop->detail.info.tasks_run) {
            (void)findings_add(
                findings, "unattended", "Call xtc_loop_run(), or xtc_loop_run_once() more often.",
                words_format("Unattended: no thread is running loop %d, where %d task%s ready.",
                             loop->detail.number, loop->detail.n_ready,
                             loop->detail.n_ready == 1 ? " is" : "s are"));
        } else if (!find_hog_of(target, loop, is_held, findings) && is_held) {
            find_hogs_together(scan, loop, findings);
        }
    }
}

struct backlog {
    const struct task *task;
    const char *verb;
    size_t n_blocked;
    double in_rate, out_rate;
};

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
    if (4 * trend->n_full >= 3 * trend->n_scans && (refuses || backlog->n_blocked != 0) &&
        (is_behind || refuses || task->info.mbox_cap >= BACKLOG_CAPACITY)) {
        backlog->verb = "is full";
    } else if (is_behind && 2 * trend->n_grown >= trend->n_scans &&
               task->info.mbox_len >= trend->first_depth + BACKLOG_GROWTH) {
        backlog->verb = "keeps growing";
    } else if (backlog->out_rate <= 0 && trend->first_depth >= BACKLOG_UNREAD) {
        backlog->verb = "is not being read";
    }
}

static void report_backlog(struct target *target, const struct backlog *backlog,
                           struct findings *findings) {
    const struct task *task = backlog->task;
    uint64_t n_refused = task->info.mbox_drop_total - task->trend.first_refused;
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
    finding_blame(findings_add(findings, "backlog",
                               2 * task->info.mbox_saved > task->info.mbox_len
                                   ? "Its selective receive passes these messages over. Have it "
                                     "take, or drop, what it does not expect."
                               : backlog->out_rate > 0
                                   ? "Make the reader faster or have several, or slow the senders "
                                     "with mailbox_cap and xtc_send_wait()."
                                   : "The reader does not get to its next receive; its stack says "
                                     "where it is instead.",
                               headline),
                  task);
}

static int by_depth(const void *left, const void *right) {
    size_t a = ((const struct backlog *)left)->task->info.mbox_len,
           b = ((const struct backlog *)right)->task->info.mbox_len;

    return (a < b) - (a > b);
}

void find_backlogs(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;
    size_t *n_blocked = zeroed(scan->n_tasks, sizeof *n_blocked);
    struct backlog *found = zeroed(scan->n_tasks, sizeof *found);
    size_t count = 0;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        size_t reader = scan->tasks[i].waits_for == XTC_WAITS_ROOM
                            ? index_find(&scan->by_pid, scan->tasks[i].wait_object)
                            : INDEX_NONE;

        n_blocked[reader != INDEX_NONE ? reader : scan->n_tasks]++;
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (scan->tasks[i].info.mbox_len != 0 && 2 * scan->tasks[i].trend.n_scans > scan->n_scans) {
            found[count] = (struct backlog){.task = &scan->tasks[i], .n_blocked = n_blocked[i]};
            judge_mailbox(scan, &found[count]);
            count += found[count].verb != NULL;
        }
    }
    qsort(found, count, sizeof *found, by_depth);
    for (size_t i = 0; i < count; i++) {
        report_backlog(target, &found[i], findings);
    }
    free(found);
    free(n_blocked);
}

void find_saturated_pool(struct target *target, struct findings *findings) {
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
        findings_add(findings, "pool", "Raise xtc_blocking_pool_size(), or make its calls shorter.",
                     words_format("Saturated pool: its %d thread%s busy, and %d more call%s. The "
                                  "longest has taken %s so far.",
                                  pool->n_threads, pool->n_threads == 1 ? " is" : "s are",
                                  pool->n_queued, pool->n_queued == 1 ? " waits" : "s wait",
                                  human_ns(longest != NULL ? longest->parked_ns : 0).text)),
        longest);
}
