#include "tools/xtc/views/scan.h"

#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/views/memory.h"

enum { BLOCKERS_ASKED_MAX = 1000 };

struct scanning {
    const struct scan *before;
    struct scan now;
    double seconds; /* from the previous scan to this one */
};

struct task task_from_detail(const xtc_proc_detail_t *detail) {
    return (struct task){.info = detail->info,
                         .name = detail->name,
                         .group_name = detail->group_name,
                         .wait_text = detail->wait_text,
                         .parent = detail->parent,
                         .group = detail->group,
                         .blockers = detail->blockers,
                         .senders = detail->senders[0] != XTC_PID_NONE ? detail->senders : NULL,
                         .entry = detail->entry,
                         .spawn_site = detail->spawn_site,
                         .wait_object = detail->wait_object,
                         .parked_ns = detail->parked_ns,
                         .run_ns = detail->run_ns,
                         .loop = detail->loop,
                         .n_blockers = detail->n_blockers,
                         .kind = detail->kind,
                         .waits_for = detail->waits_for,
                         .has_timeout = detail->has_timeout != 0,
                         .hibernating = detail->hibernating != 0,
                         .migratable = detail->migratable != 0,
                         .daemon = detail->daemon != 0};
}

const struct xtc__wait_kind *scan_wait_kind(xtc_waits_for_t waits_for) {
    static const struct xtc__wait_kind unknown = {0,  XTC__SUBJECT_NONE, "other", "something else",
                                                  "", "waits for"};

    return (size_t)waits_for < xtc__n_wait_kinds ? &xtc__wait_kinds[waits_for] : &unknown;
}

bool task_waits_for_lock(const struct task *task) {
    return scan_wait_kind(task->waits_for)->blockers[0] != '\0';
}

const struct task *scan_find(const struct scan *scan, xtc_pid_t pid) {
    size_t place = index_find(&scan->by_pid, pid);

    return place != INDEX_NONE ? &scan->tasks[place] : NULL;
}

static struct task_trend trend_from(const struct task *task, int64_t now_ns) {
    return (struct task_trend){.first_depth = task->info.mbox_len,
                               .first_accepted = task->info.mbox_recv_total,
                               .first_refused = task->info.mbox_drop_total,
                               .first_ns = now_ns,
                               .first_run_ns = task->run_ns};
}

static bool is_nearly_full(const xtc_proc_info_t *info) {
    return info->mbox_len != 0 && info->mbox_len >= info->mbox_cap - info->mbox_cap / 4;
}

static void follow_task(const struct scanning *scanning, struct task *task) {
    const struct scan *before = scanning->before;
    size_t place = scanning->now.n_tasks;
    /*
     * Tasks come in the order of their slots, so most have the same position as in the last scan.
     */
    const struct task *was =
        place < before->n_tasks && before->tasks[place].info.pid == task->info.pid
            ? &before->tasks[place]
            : scan_find(before, task->info.pid);
    const xtc_proc_info_t *info = &task->info;

    if (before->n_scans != 0) {
        double share =
            (double)(task->run_ns - (was != NULL ? was->run_ns : 0)) / XTC_SEC / scanning->seconds;

        task->share = (float)(share < 1 ? share : 1);
        task->accept_rate = (float)((double)(info->mbox_recv_total -
                                             (was != NULL ? was->info.mbox_recv_total : 0)) /
                                    scanning->seconds);
    }
    task->trend = was != NULL ? was->trend : trend_from(task, scanning->now.program.now_ns);
    task->trend.n_scans++;
    if (was == NULL || was->waits_for != task->waits_for || was->wait_object != task->wait_object) {
        task->trend.n_same_waits = 0;
    }
    task->trend.n_same_waits++;
    task->trend.n_grown += was != NULL && info->mbox_len > was->info.mbox_len;
    task->trend.n_full += is_nearly_full(info);
}

static const char *keep_text(struct scan *scan, const char *text) {
    return text[0] != '\0' ? arena_copy(&scan->arena, text, strlen(text) + 1) : "";
}

static int add_task(const xtc_proc_detail_t *detail, void *user) {
    struct scanning *scanning = user;
    struct scan *now = &scanning->now;
    struct task task = task_from_detail(detail);

    task.name = keep_text(now, detail->name);
    task.group_name = keep_text(now, detail->group_name);
    task.wait_text = keep_text(now, detail->wait_text);
    task.blockers =
        arena_copy(&now->arena, detail->blockers, (size_t)task.n_blockers * sizeof *task.blockers);
    if (task.senders != NULL) {
        task.senders = arena_copy(&now->arena, detail->senders, sizeof detail->senders);
    }
    follow_task(scanning, &task);
    index_put(&now->by_pid, task.info.pid, now->n_tasks);
    now->tasks = with_room(now->tasks, now->n_tasks, sizeof task);
    now->tasks[now->n_tasks++] = task;
    return EXIT_OK;
}

static int add_blocker(const xtc_proc_detail_t *detail, const uintptr_t *frames, int n_frames,
                       void *user) {
    (void)frames;
    (void)n_frames;
    return add_task(detail, user);
}

/* Asks for each task that a selected one waits for, if the selection has left it out. */
static int add_blockers(struct client *client, struct scanning *scanning) {
    const struct scan *now = &scanning->now;
    int code = EXIT_OK, n_asked = 0;

    for (size_t i = 0; i < now->n_tasks && code == EXIT_OK && n_asked < BLOCKERS_ASKED_MAX; i++) {
        for (int each = 0; each < now->tasks[i].n_blockers && code == EXIT_OK; each++) {
            xtc_pid_t pid = now->tasks[i].blockers[each];

            if (pid != XTC_PID_NONE && scan_find(now, pid) == NULL) {
                code = client_stacks(client, pid, add_blocker, scanning);
                n_asked++;
            }
        }
    }
    return code;
}

static int add_tasks(struct client *client, struct scanning *scanning, enum scan_scope scope) {
    int code;

    if (scope != SCAN_SELECTED_TASKS) {
        return scope == SCAN_ALL_TASKS ? client_tasks(client, add_task, scanning) : EXIT_OK;
    }
    code = client_selected_tasks(client, add_task, scanning);
    return code == EXIT_OK ? add_blockers(client, scanning) : code;
}

/* Returns the owner of a task's group if it is joining that, and its blockers were cut short. */
static struct task *joiner_of(struct scan *scan, const struct task *child) {
    size_t place = child->group != 0 ? index_find(&scan->by_pid, child->parent) : INDEX_NONE;
    struct task *owner = place != INDEX_NONE ? &scan->tasks[place] : NULL;

    return owner != NULL && owner->waits_for == XTC_WAITS_JOIN &&
                   owner->wait_object == child->group && owner->n_blockers >= XTC_BLOCKERS_MAX
               ? owner
               : NULL;
}

/* The program names only the first blockers of a join. This makes them all the group's children. */
static void complete_joins(struct scan *scan) {
    struct children {
        xtc_pid_t *pids;
        size_t count;
    } *lists = zeroed(scan->n_tasks, sizeof *lists);

    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *owner = joiner_of(scan, &scan->tasks[i]);

        if (owner != NULL) {
            struct children *list = &lists[owner - scan->tasks];

            list->pids = with_room(list->pids, list->count, sizeof *list->pids);
            list->pids[list->count++] = scan->tasks[i].info.pid;
        }
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        if (lists[i].pids != NULL) {
            scan->tasks[i].blockers =
                arena_copy(&scan->arena, lists[i].pids, lists[i].count * sizeof *lists[i].pids);
            scan->tasks[i].n_blockers = (int)lists[i].count;
            free(lists[i].pids);
        }
    }
    free(lists);
}

static int64_t delay_at(const xtc_loop_detail_t *was, const xtc_loop_detail_t *now, double rank) {
    uint64_t total = 0, seen = 0;

    for (int i = 0; i < XTC_DELAY_BUCKETS; i++) {
        total += now->delay_counts[i] - was->delay_counts[i];
    }
    for (int i = 0; i < XTC_DELAY_BUCKETS && total != 0; i++) {
        if ((double)(seen += now->delay_counts[i] - was->delay_counts[i]) >= rank * (double)total) {
            return XTC_US << i;
        }
    }
    return -1;
}

static void count_loop_state(struct loop *loop) {
    loop->n_unattended += loop->detail.thread_id == 0 && loop->detail.n_ready != 0;
    loop->n_held += loop->detail.stalled_ns >= SCAN_HELD_NS;
    loop->n_crowded += loop->detail.n_ready > 1;
}

static int add_loop(const xtc_loop_detail_t *detail, void *user) {
    struct scanning *scanning = user;
    struct loop loop = {.detail = *detail,
                        .median_delay_ns = -1,
                        .p99_delay_ns = -1,
                        .first_turn = detail->info.tasks_run,
                        .first_busy_ns = detail->busy_ns};

    for (size_t i = 0; i < scanning->before->n_loops; i++) {
        const struct loop *was = &scanning->before->loops[i];

        /* A later loop may reuse a number. Its counts start again from 0, which gives it away. */
        if (was->detail.number == detail->number &&
            was->detail.info.tasks_run <= detail->info.tasks_run) {
            double busy =
                (double)(detail->busy_ns - was->detail.busy_ns) / XTC_SEC / scanning->seconds;

            loop.busy = busy < 0 ? 0 : busy < 1 ? busy : 1;
            loop.turn_rate =
                (double)(detail->info.tasks_run - was->detail.info.tasks_run) / scanning->seconds;
            loop.steal_rate =
                (double)(detail->info.steals - was->detail.info.steals) / scanning->seconds;
            loop.median_delay_ns = delay_at(&was->detail, detail, 0.5);
            loop.p99_delay_ns = delay_at(&was->detail, detail, 0.99);
            loop.n_held = was->n_held;
            loop.n_crowded = was->n_crowded;
            loop.n_unattended = was->n_unattended;
            loop.first_turn = was->first_turn;
            loop.first_busy_ns = was->first_busy_ns;
        }
    }
    count_loop_state(&loop);
    scanning->now.loops = with_room(scanning->now.loops, scanning->now.n_loops, sizeof loop);
    scanning->now.loops[scanning->now.n_loops++] = loop;
    return EXIT_OK;
}

static bool is_pool_full(const xtc_blocking_stat_t *pool) {
    return pool->n_queued != 0 && pool->n_threads >= pool->max_threads;
}

int scan_again(struct client *client, struct scan *scan, enum scan_scope scope) {
    struct scanning scanning = {.before = scan};
    struct scan *now = &scanning.now;
    int code = client_program(client, &now->program);

    scanning.seconds = (double)(now->program.now_ns - scan->program.now_ns + 1) / XTC_SEC;
    code = code == EXIT_OK ? client_loops(client, add_loop, &scanning) : code;
    code = code == EXIT_OK ? add_tasks(client, &scanning, scope) : code;
    if (code != EXIT_OK) {
        scan_free(now);
        return code;
    }
    complete_joins(now);
    now->first_ns = scan->n_scans != 0 ? scan->first_ns : now->program.now_ns;
    now->n_scans = scan->n_scans + 1;
    now->n_pool_full = scan->n_pool_full + is_pool_full(&now->program.pool);
    scan_free(scan);
    *scan = *now;
    return EXIT_OK;
}

void scan_restart_trends(struct scan *scan) {
    scan->first_ns = scan->program.now_ns;
    scan->n_scans = 1;
    scan->n_pool_full = is_pool_full(&scan->program.pool);
    for (size_t i = 0; i < scan->n_tasks; i++) {
        struct task *task = &scan->tasks[i];

        task->trend = trend_from(task, scan->first_ns);
        task->trend.n_scans = task->trend.n_same_waits = 1;
        task->trend.n_full = is_nearly_full(&task->info);
    }
    for (size_t i = 0; i < scan->n_loops; i++) {
        struct loop *loop = &scan->loops[i];

        loop->n_unattended = loop->n_held = loop->n_crowded = 0;
        loop->first_turn = loop->detail.info.tasks_run;
        loop->first_busy_ns = loop->detail.busy_ns;
        count_loop_state(loop);
    }
}

int64_t scan_looked_ns(const struct scan *scan) {
    return scan->program.now_ns - scan->first_ns;
}

void scan_free(struct scan *scan) {
    free(scan->tasks);
    free(scan->loops);
    index_free(&scan->by_pid);
    arena_free(scan->arena);
    *scan = (struct scan){0};
}
