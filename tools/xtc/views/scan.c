#include "tools/xtc/views/scan.h"

#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/views/memory.h"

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
                         .entry = detail->entry,
                         .spawn_site = detail->spawn_site,
                         .wait_object = detail->wait_object,
                         .parked_ns = detail->parked_ns,
                         .run_ns = detail->run_ns,
                         .long_turns_ns = detail->long_turns_ns,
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
    task->trend = was != NULL ? was->trend
                              : (struct task_trend){.first_depth = info->mbox_len,
                                                    .first_accepted = info->mbox_recv_total,
                                                    .first_refused = info->mbox_drop_total,
                                                    .first_ns = scanning->now.program.now_ns,
                                                    .first_run_ns = task->run_ns,
                                                    .first_long_turns_ns = task->long_turns_ns};
    task->trend.n_scans++;
    if (was == NULL || was->waits_for != task->waits_for || was->wait_object != task->wait_object) {
        task->trend.n_same_waits = 0;
    }
    task->trend.n_same_waits++;
    task->trend.n_grown += was != NULL && info->mbox_len > was->info.mbox_len;
    task->trend.n_full +=
        info->mbox_len != 0 && info->mbox_len >= info->mbox_cap - info->mbox_cap / 4;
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
    follow_task(scanning, &task);
    index_put(&now->by_pid, task.info.pid, now->n_tasks);
    now->tasks = with_room(now->tasks, now->n_tasks, sizeof task);
    now->tasks[now->n_tasks++] = task;
    return EXIT_OK;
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
            loop.n_unattended = was->n_unattended;
            loop.first_turn = was->first_turn;
            loop.first_busy_ns = was->first_busy_ns;
        }
    }
    loop.n_unattended += detail->thread_id == 0 && detail->n_ready != 0;
    loop.n_held += detail->stalled_ns >= SCAN_HELD_NS;
    scanning->now.loops = with_room(scanning->now.loops, scanning->now.n_loops, sizeof loop);
    scanning->now.loops[scanning->now.n_loops++] = loop;
    return EXIT_OK;
}

int scan_again(struct client *client, struct scan *scan, bool with_tasks) {
    struct scanning scanning = {.before = scan};
    struct scan *now = &scanning.now;
    const xtc_blocking_stat_t *pool = &now->program.pool;
    int code = client_program(client, &now->program);

    scanning.seconds = (double)(now->program.now_ns - scan->program.now_ns + 1) / XTC_SEC;
    code = code == EXIT_OK ? client_loops(client, add_loop, &scanning) : code;
    code = code == EXIT_OK && with_tasks ? client_tasks(client, add_task, &scanning) : code;
    if (code != EXIT_OK) {
        scan_free(now);
        return code;
    }
    complete_joins(now);
    now->first_ns = scan->n_scans != 0 ? scan->first_ns : now->program.now_ns;
    now->n_scans = scan->n_scans + 1;
    now->n_pool_full =
        scan->n_pool_full + (pool->n_queued != 0 && pool->n_threads >= pool->max_threads);
    scan_free(scan);
    *scan = *now;
    return EXIT_OK;
}

void scan_free(struct scan *scan) {
    free(scan->tasks);
    free(scan->loops);
    index_free(&scan->by_pid);
    arena_free(scan->arena);
    *scan = (struct scan){0};
}
