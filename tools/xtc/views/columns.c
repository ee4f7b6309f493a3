#include "tools/xtc/views/columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"

const struct table_column task_columns[] = {
    [TASK_PID] = {"PID", true},         [TASK_NAME] = {"NAME", false},
    [TASK_LOOP] = {"LOOP", true},       [TASK_STATE] = {"STATE", false},
    [TASK_SHARE] = {"BUSY", true},      [TASK_RUN] = {"RUN", true},
    [TASK_MAILBOX] = {"MAIL", true},    [TASK_RATE] = {"IN/S", true},
    [TASK_PARKED] = {"PARKED", true},   [TASK_SPAWNED] = {"SPAWNED AT", false},
    [TASK_WAIT] = {"WAITS FOR", false},
};

const struct table_column loop_columns[] = {
    [LOOP_NUMBER] = {"LOOP", true},   [LOOP_BUSY] = {"BUSY", true},
    [LOOP_TURNS] = {"TURNS/S", true}, [LOOP_PROCS] = {"PROCS", true},
    [LOOP_READY] = {"READY", true},   [LOOP_STEALS] = {"STEALS/S", true},
    [LOOP_MEDIAN] = {"DELAY", true},  [LOOP_P99] = {"P99", true},
    [LOOP_NOW] = {"NOW", false},
};

const char *const sort_names[] = {"busy", "mailbox", "rate", "parked", "name", "pid", NULL};

static struct words count_cell(double count) {
    return words_format("%s", human_count((uint64_t)(count > 0 ? count + 0.5 : 0)).text);
}

static struct words time_cell(int64_t ns) {
    return words_format("%s", ns > 0 ? human_ns(ns).text : "-");
}

struct words task_cell(struct target *target, const struct task *task, enum task_column column) {
    if (target->scan.n_scans < 2 && (column == TASK_SHARE || column == TASK_RATE)) {
        return words_format("-");
    }
    switch (column) {
    case TASK_PID:
        return words_format("%" PRIu64, task->info.pid);
    case TASK_NAME:
        return words_label(target, task);
    case TASK_LOOP:
        return words_format("%d", task->loop);
    case TASK_STATE:
        return words_format("%s", task->info.kill_pending ? "killed" : words_state(task));
    case TASK_SHARE:
        return words_format("%.0f%%", 100.0 * task->share);
    case TASK_RUN:
        return time_cell(task->run_ns);
    case TASK_MAILBOX:
        return count_cell((double)task->info.mbox_len);
    case TASK_RATE:
        return count_cell(task->accept_rate);
    case TASK_PARKED:
        return time_cell(task->parked_ns);
    case TASK_SPAWNED:
        return words_spawn_site(target, task->spawn_site);
    default:
        return words_wait(target, task);
    }
}

static struct words loop_now(struct target *target, const xtc_loop_detail_t *loop) {
    struct words who = loop->running != XTC_PID_NONE ? words_who(target, loop->running)
                                                     : words_format("a timer callback");

    if (loop->stalled_ns >= SCAN_HELD_NS) {
        return words_format("held for %s by %s", human_ns(loop->stalled_ns).text, who.text);
    }
    if (loop->running != XTC_PID_NONE) {
        return who;
    }
    return words_format("%s", loop->thread_id == 0    ? "not running"
                              : loop->stalled_ns != 0 ? "scheduling"
                                                      : "idle");
}

struct words loop_cell(struct target *target, const struct loop *loop, enum loop_column column) {
    if (target->scan.n_scans < 2 &&
        (column == LOOP_BUSY || column == LOOP_TURNS || column == LOOP_STEALS)) {
        return words_format("-");
    }
    switch (column) {
    case LOOP_NUMBER:
        return words_format("%d", loop->detail.number);
    case LOOP_BUSY:
        return words_format("%.0f%%", 100 * loop->busy);
    case LOOP_TURNS:
        return count_cell(loop->turn_rate);
    case LOOP_PROCS:
        return count_cell(loop->detail.info.n_procs);
    case LOOP_READY:
        return count_cell(loop->detail.n_ready);
    case LOOP_STEALS:
        return count_cell(loop->steal_rate);
    case LOOP_MEDIAN:
        return time_cell(loop->median_delay_ns);
    case LOOP_P99:
        return time_cell(loop->p99_delay_ns);
    default:
        return loop_now(target, &loop->detail);
    }
}

struct words pool_line(const xtc_blocking_stat_t *pool) {
    return words_format("pool: %d of %d threads busy, %d queued", pool->n_running,
                        pool->max_threads, pool->n_queued);
}

/* The sort keys are copied in here, so that a comparison need not read the task itself. */
struct ranked {
    double first, second;
    xtc_pid_t pid;
    const struct task *task;
};

static int by_rank(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;

    if (a->first != b->first || a->second != b->second) {
        return (a->first != b->first ? a->first < b->first : a->second < b->second) ? 1 : -1;
    }
    return (a->pid > b->pid) - (a->pid < b->pid);
}

/* Tasks without a name come last, ordered by their entry function. */
static int by_name(const void *left, const void *right) {
    const struct task *a = ((const struct ranked *)left)->task,
                      *b = ((const struct ranked *)right)->task;
    int order = a->name[0] != '\0' && b->name[0] != '\0' ? strverscmp(a->name, b->name)
                                                         : strcmp(b->name, a->name);

    return order != 0 ? order : by_rank(left, right);
}

static struct ranked rank(const struct task *task, enum sort_key key) {
    const double values[N_SORT_KEYS] = {[SORT_BUSY] = task->share,
                                        [SORT_MAILBOX] = (double)task->info.mbox_len,
                                        [SORT_RATE] = task->accept_rate,
                                        [SORT_PARKED] = (double)task->parked_ns,
                                        [SORT_NAME] = (double)task->entry};

    return (struct ranked){values[key], key == SORT_BUSY ? (double)task->info.mbox_len : 0,
                           task->info.pid, task};
}

static bool matches(struct target *target, const struct task *task, const char *filter) {
    return filter[0] == '\0' ||
           strcasestr(task->name[0] != '\0' ? task->name : words_label(target, task).text,
                      filter) != NULL ||
           strcmp(words_state(task), filter) == 0 ||
           strcmp(words_wait_kind(task->waits_for), filter) == 0 ||
           (strspn(filter, "0123456789") == strlen(filter) &&
            strtoull(filter, NULL, 10) == task->info.pid);
}

void tasks_sort(const struct task **tasks, size_t count, enum sort_key key) {
    struct ranked *ranked = zeroed(count, sizeof *ranked);

    for (size_t i = 0; i < count; i++) {
        ranked[i] = rank(tasks[i], key);
    }
    qsort(ranked, count, sizeof *ranked, key == SORT_NAME ? by_name : by_rank);
    for (size_t i = 0; i < count; i++) {
        tasks[i] = ranked[i].task;
    }
    free(ranked);
}

const struct task **tasks_chosen(struct target *target, const char *filter, enum sort_key key,
                                 size_t *count) {
    const struct task **chosen = zeroed(target->scan.n_tasks, sizeof *chosen);

    *count = 0;
    for (size_t i = 0; i < target->scan.n_tasks; i++) {
        if (matches(target, &target->scan.tasks[i], filter)) {
            chosen[(*count)++] = &target->scan.tasks[i];
        }
    }
    tasks_sort(chosen, *count, key);
    return chosen;
}
