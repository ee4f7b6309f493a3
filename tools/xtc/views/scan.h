/*
 * A *scan* is one reading of a program's loops and tasks. It also has the rates since the previous
 * scan, and the trends over all scans so far.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_SCAN_H
#define XTC_TOOLS_XTC_VIEWS_SCAN_H

#include "tools/xtc/client.h"
#include "tools/xtc/views/index.h"
#include "xtc/sched/wait_kinds.h"

/* A task's history over all the scans that have found it. */
struct task_trend {
    int n_scans, n_grown, n_full;
    int n_same_waits; /* consecutive scans that found it in the same wait */
    size_t first_depth;
    uint64_t first_accepted, first_refused;
    int64_t first_ns, first_run_ns;
};

/* A compact form of xtc_proc_detail_t, with the task's rates and trend. */
struct task {
    xtc_proc_info_t info;
    const char *name, *group_name, *wait_text;
    const xtc_pid_t *blockers;
    const xtc_pid_t *senders; /* XTC_SENDERS_MAX of them, or NULL */
    uintptr_t entry, spawn_site;
    uint64_t wait_object, group;
    xtc_pid_t parent;
    int64_t parked_ns, run_ns;
    int loop, n_blockers;
    xtc_task_kind_t kind;
    xtc_waits_for_t waits_for;
    bool has_timeout, hibernating, migratable, daemon;
    float share;       /* its share of a loop's time since the previous scan */
    float accept_rate; /* messages accepted a second since the previous scan */
    struct task_trend trend;
};

/* A scan counts a loop as held if the loop has not checked its timers for this long. */
#define SCAN_HELD_NS (10 * XTC_MS)

struct loop {
    xtc_loop_detail_t detail;
    /*
     * These cover the time since the previous scan. A delay is the upper bound of its histogram
     * bucket, or -1 if none was sampled.
     */
    double busy, turn_rate, steal_rate;
    int64_t median_delay_ns, p99_delay_ns;
    /* These cover all the scans. */
    int n_held, n_unattended;
    int n_crowded; /* the scans that found several tasks ready */
    uint64_t first_turn;
    int64_t first_busy_ns;
};

/* Zero it before the first call of scan_again(). */
struct scan {
    struct program program;
    struct task *tasks;
    size_t n_tasks;
    struct loop *loops;
    size_t n_loops;
    int n_scans, n_pool_full;
    int64_t first_ns;
    struct index by_pid;
    struct arena *arena;
};

/* Which tasks a scan reads. */
enum scan_scope {
    SCAN_NO_TASKS,
    SCAN_ALL_TASKS,
    SCAN_SELECTED_TASKS, /* see client_selected_tasks(); it adds those that they wait for */
};

/*
 * Replaces `*scan` with a new scan, and returns an exit code. A failure leaves `*scan` as it was.
 */
int scan_again(struct client *client, struct scan *scan, enum scan_scope scope);

/* Makes the latest scan the first one that the trends cover. */
void scan_restart_trends(struct scan *scan);

/* From the first scan of the trends to the latest. */
int64_t scan_looked_ns(const struct scan *scan);

void scan_free(struct scan *scan);

/* Returns the task with that pid, or NULL if the scan did not find it. */
const struct task *scan_find(const struct scan *scan, xtc_pid_t pid);

/* The result's texts and lists point into `detail`. */
struct task task_from_detail(const xtc_proc_detail_t *detail);
/*
 * Describes a kind of wait. A program with a newer libxtc may have kinds that this command does not
 * know, and those get a generic description.
 */
const struct xtc__wait_kind *scan_wait_kind(xtc_waits_for_t waits_for);

bool task_waits_for_lock(const struct task *task);

#endif
