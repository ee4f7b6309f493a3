#include "tools/xtc/views/look.h"

#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/views/memory.h"

struct taking {
    const struct look *before;
    struct look now;
    double seconds; /* between the two */
};

struct task task_from_detail(const xtc_proc_detail_t *detail) {
    return (struct task){.info = detail->info,
                         .name = detail->name,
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

const struct xtc__wait_kind *look_wait_kind(xtc_waits_for_t waits_for) {
    static const struct xtc__wait_kind unknown = {0, XTC__SUBJECT_NONE, "other", "something else",
                                                  ""};

    return (size_t)waits_for < xtc__n_wait_kinds ? &xtc__wait_kinds[waits_for] : &unknown;
}

bool task_waits_for_lock(const struct task *task) {
    return look_wait_kind(task->waits_for)->blockers[0] != '\0';
}

const struct task *look_find(const struct look *look, xtc_pid_t pid) {
    size_t place = index_find(&look->by_pid, pid);

    return place != INDEX_NONE ? &look->tasks[place] : NULL;
}

static void follow_task(const struct taking *taking, struct task *task) {
    const struct look *before = taking->before;
    size_t place = taking->now.n_tasks;
    /* Tasks come in the order of their slots, so mostly each is where it was. */
    const struct task *was =
        place < before->n_tasks && before->tasks[place].info.pid == task->info.pid
            ? &before->tasks[place]
            : look_find(before, task->info.pid);
    const xtc_proc_info_t *info = &task->info;

    if (before->n_looks != 0) {
        double share =
            (double)(task->run_ns - (was != NULL ? was->run_ns : 0)) / XTC_SEC / taking->seconds;

        task->share = (float)(share < 1 ? share : 1);
        task->accept_rate = (float)((double)(info->mbox_recv_total -
                                             (was != NULL ? was->info.mbox_recv_total : 0)) /
                                    taking->seconds);
    }
    task->trend = was != NULL ? was->trend
                              : (struct task_trend){.first_depth = info->mbox_len,
                                                    .first_accepted = info->mbox_recv_total,
                                                    .first_refused = info->mbox_drop_total,
                                                    .first_ns = taking->now.program.now_ns,
                                                    .first_run_ns = task->run_ns,
                                                    .first_long_turns_ns = task->long_turns_ns};
    task->trend.n_looks++;
    if (was == NULL || was->waits_for != task->waits_for || was->wait_object != task->wait_object) {
        task->trend.n_same_waits = 0;
    }
    task->trend.n_same_waits++;
    task->trend.n_grown += was != NULL && info->mbox_len > was->info.mbox_len;
    task->trend.n_full +=
        info->mbox_len != 0 && info->mbox_len >= info->mbox_cap - info->mbox_cap / 4;
}

static int add_task(const xtc_proc_detail_t *detail, void *user) {
    struct taking *taking = user;
    struct look *now = &taking->now;
    struct task task = task_from_detail(detail);

    task.name = arena_copy(&now->arena, detail->name, strlen(detail->name) + 1);
    task.blockers =
        arena_copy(&now->arena, detail->blockers, (size_t)task.n_blockers * sizeof *task.blockers);
    follow_task(taking, &task);
    index_put(&now->by_pid, task.info.pid, now->n_tasks);
    now->tasks = with_room(now->tasks, now->n_tasks, sizeof task);
    now->tasks[now->n_tasks++] = task;
    return EXIT_OK;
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
    struct taking *taking = user;
    struct loop loop = {.detail = *detail,
                        .median_delay_ns = -1,
                        .p99_delay_ns = -1,
                        .first_turn = detail->info.tasks_run,
                        .first_busy_ns = detail->busy_ns};

    for (size_t i = 0; i < taking->before->n_loops; i++) {
        const struct loop *was = &taking->before->loops[i];

        /* A number is used again by a later loop, whose counts start anew. */
        if (was->detail.number == detail->number &&
            was->detail.info.tasks_run <= detail->info.tasks_run) {
            double busy =
                (double)(detail->busy_ns - was->detail.busy_ns) / XTC_SEC / taking->seconds;

            loop.busy = busy < 0 ? 0 : busy < 1 ? busy : 1;
            loop.turn_rate =
                (double)(detail->info.tasks_run - was->detail.info.tasks_run) / taking->seconds;
            loop.steal_rate =
                (double)(detail->info.steals - was->detail.info.steals) / taking->seconds;
            loop.median_delay_ns = delay_at(&was->detail, detail, 0.5);
            loop.p99_delay_ns = delay_at(&was->detail, detail, 0.99);
            loop.n_held = was->n_held;
            loop.n_unattended = was->n_unattended;
            loop.first_turn = was->first_turn;
            loop.first_busy_ns = was->first_busy_ns;
        }
    }
    loop.n_unattended += detail->thread_id == 0 && detail->n_ready != 0;
    loop.n_held += detail->stalled_ns >= LOOK_HELD_NS;
    taking->now.loops = with_room(taking->now.loops, taking->now.n_loops, sizeof loop);
    taking->now.loops[taking->now.n_loops++] = loop;
    return EXIT_OK;
}

int look_again(struct client *client, struct look *look, bool with_tasks) {
    struct taking taking = {.before = look};
    struct look *now = &taking.now;
    const xtc_blocking_stat_t *pool = &now->program.pool;
    int code = client_program(client, &now->program);

    taking.seconds = (double)(now->program.now_ns - look->program.now_ns + 1) / XTC_SEC;
    code = code == EXIT_OK ? client_loops(client, add_loop, &taking) : code;
    code = code == EXIT_OK && with_tasks ? client_tasks(client, add_task, &taking) : code;
    if (code != EXIT_OK) {
        look_free(now);
        return code;
    }
    now->first_ns = look->n_looks != 0 ? look->first_ns : now->program.now_ns;
    now->n_looks = look->n_looks + 1;
    now->n_pool_full =
        look->n_pool_full + (pool->n_queued != 0 && pool->n_threads >= pool->max_threads);
    look_free(look);
    *look = *now;
    return EXIT_OK;
}

void look_free(struct look *look) {
    free(look->tasks);
    free(look->loops);
    index_free(&look->by_pid);
    arena_free(look->arena);
    *look = (struct look){0};
}
