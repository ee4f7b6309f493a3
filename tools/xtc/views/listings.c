/* `xtc ps` lists a program's tasks, and `xtc loops` lists its loops. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/views/columns.h"
#include "tools/xtc/views/frames.h"
#include "tools/xtc/views/memory.h"
#include "tools/xtc/views/tree.h"

#define INTERVAL_NS (XTC_SEC / 4)
#define INTERVAL_OPTION(interval_ns)                                                               \
    {                                                                                              \
        .name = "interval", .value = "SECONDS",                                                    \
        .help = "over which rates are measured (default 0.25)", .duration_ns = &(interval_ns),     \
        .max = 3600 * XTC_SEC                                                                      \
    }

static void print_table(struct table *table) {
    (void)must(table_print(table, stdout) ? table : NULL);
}

static void json_wait(struct json *json, struct target *target, const struct task *task) {
    if (task->waits_for == XTC_WAITS_NOTHING) {
        json_null(json, "wait");
        return;
    }
    json_begin_object(json, "wait");
    json_string(json, "kind", words_wait_kind(task->waits_for));
    json_string(json, "text", words_wait(target, task).text);
    json_string(json, "object", words_format("%" PRIu64, task->wait_object).text);
    json_bool(json, "has_timeout", task->has_timeout);
    json_int(json, "parked_ns", task->parked_ns);
    json_begin_array(json, "blockers");
    for (int i = 0; i < task->n_blockers; i++) {
        json_pid(json, NULL, task->blockers[i]);
    }
    json_end_array(json);
    json_end_object(json);
}

static void json_mailbox(struct json *json, const xtc_proc_info_t *info) {
    json_begin_object(json, "mailbox");
    json_uint(json, "length", info->mbox_len);
    json_uint(json, "peak", info->mbox_peak);
    if (info->mbox_cap != XTC_MAILBOX_UNBOUNDED) {
        json_uint(json, "capacity", info->mbox_cap);
    } else {
        json_null(json, "capacity");
    }
    json_uint(json, "passed_over", info->mbox_saved);
    json_uint(json, "accepted", info->mbox_recv_total);
    json_uint(json, "refused", info->mbox_drop_total);
    json_end_object(json);
}

static void json_task(struct json *json, struct target *target, const struct task *task) {
    const struct place *places;

    json_begin_object(json, NULL);
    json_pid(json, "pid", task->info.pid);
    json_string(json, "name", task->name);
    json_string(json, "kind",
                task->kind == XTC_KIND_PROC    ? "process"
                : task->kind == XTC_KIND_FIBER ? "fiber"
                                               : "task");
    json_int(json, "loop", task->loop);
    json_string(json, "state", words_state(task));
    json_bool(json, "kill_pending", task->info.kill_pending != 0);
    json_bool(json, "migratable", task->migratable);
    json_bool(json, "daemon", task->daemon);
    json_pid(json, "parent", task->parent);
    if (task->group != 0) {
        json_begin_object(json, "group");
        json_string(json, "handle", words_format("%" PRIu64, task->group).text);
        json_string(json, "name", task->group_name);
        json_end_object(json);
    } else {
        json_null(json, "group");
    }
    json_string(json, "entry", words_entry(target, task));
    if (task->spawn_site != 0 && target_places(target, task->spawn_site, &places) != 0) {
        json_begin_object(json, "spawn_site");
        json_place(json, places);
        json_end_object(json);
    } else {
        json_null(json, "spawn_site");
    }
    json_int(json, "run_ns", task->run_ns);
    json_real(json, "share", target->scan.n_scans > 1 ? task->share : NAN, 3);
    json_mailbox(json, &task->info);
    json_wait(json, target, task);
    json_end_object(json);
}

static void print_tasks(struct target *target, const struct task **tasks, size_t count,
                        bool as_json) {
    struct table table = {.columns = task_columns, .n_columns = N_TASK_COLUMNS};
    struct json json = {.out = stdout};

    if (as_json) {
        json_begin_array(&json, NULL);
        for (size_t i = 0; i < count && !ferror(stdout); i++) {
            json_task(&json, target, tasks[i]);
        }
        json_end_array(&json);
        return;
    }
    for (size_t i = 0; i < count * N_TASK_COLUMNS; i++) {
        table_add(&table, task_cell(target, tasks[i / N_TASK_COLUMNS],
                                    (enum task_column)(i % N_TASK_COLUMNS))
                              .text);
    }
    print_table(&table);
}

/* Deeper rows are indented no further, and give their depth as a number. */
enum { TREE_INDENTS_MAX = 16 };

static struct words tree_cell(struct target *target, const struct tree_row *row,
                              enum task_column column) {
    const struct task *task = row->task;
    struct words label;

    if (column != TASK_NAME) {
        return row->is_group ? (struct words){""} : task_cell(target, task, column);
    }
    label = !row->is_group                ? words_label(target, task)
            : task->group_name[0] != '\0' ? words_format("group %s", task->group_name)
                                          : words_format("group %#" PRIx64, task->group);
    if (row->depth > TREE_INDENTS_MAX) {
        return words_format("%*s%zu: %s", 2 * TREE_INDENTS_MAX, "", row->depth, label.text);
    }
    return words_format("%*s%s", 2 * (int)row->depth, "", label.text);
}

static void print_tree(struct target *target, const struct task **tasks, size_t count) {
    struct table table = {.columns = task_columns, .n_columns = N_TASK_COLUMNS};
    size_t n_rows;
    struct tree_row *rows = tree_rows(&target->scan, tasks, count, &n_rows);

    for (size_t i = 0; i < n_rows * N_TASK_COLUMNS; i++) {
        table_add(&table, tree_cell(target, &rows[i / N_TASK_COLUMNS],
                                    (enum task_column)(i % N_TASK_COLUMNS))
                              .text);
    }
    print_table(&table);
    free(rows);
}

int command_ps(int argc, char **argv) {
    int64_t interval_ns = INTERVAL_NS, limit = INT64_MAX;
    const char *name = NULL, *filter = "";
    int key = SORT_BUSY, code;
    bool as_json = false, as_tree = false;
    const struct option_spec options[] = {
        {.name = "sort",
         .value = "KEY",
         .help = "the order (default busy, then mailbox)",
         .choice = &key,
         .choices = sort_names},
        {.name = "filter",
         .value = "TEXT",
         .help = "part of a name; or a pid, state or kind of wait",
         .text = &filter},
        {.name = "limit",
         .letter = 'n',
         .value = "N",
         .help = "list only the first N",
         .number = &limit,
         .max = INT64_MAX},
        {.name = "tree",
         .help = "indent each below its supervisor, or its group and owner",
         .flag = &as_tree},
        INTERVAL_OPTION(interval_ns),
        {.name = "json", .help = "write JSON", .flag = &as_json},
        {0},
    };
    const struct usage usage = {
        .command = "ps",
        .about = "Lists every process, fiber and task, with what it waits for and who holds that.\n"
                 "BUSY is its share of a loop, and RUN its time on one while anyone has watched.",
        .options = options,
        .target = &name};
    struct target target;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    if ((code = target_open(&target, name)) == EXIT_OK &&
        (code = target_scan_twice(&target, interval_ns, true)) == EXIT_OK) {
        size_t count;
        const struct task **tasks = tasks_chosen(&target, filter, (enum sort_key)key, &count);

        count = count < (uint64_t)limit ? count : (size_t)limit;
        if (as_tree && !as_json) {
            print_tree(&target, tasks, count);
        } else {
            print_tasks(&target, tasks, count, as_json);
        }
        free(tasks);
    }
    return target_close(&target, code);
}

static void json_delay(struct json *json, const char *key, int64_t ns) {
    if (ns >= 0) {
        json_int(json, key, ns);
    } else {
        json_null(json, key);
    }
}

static void json_loop(struct json *json, const struct loop *loop, bool has_rates) {
    const xtc_loop_detail_t *detail = &loop->detail;

    json_begin_object(json, NULL);
    json_int(json, "loop", detail->number);
    json_int(json, "thread_id", detail->thread_id);
    json_real(json, "busy", has_rates ? loop->busy : NAN, 3);
    json_int(json, "busy_ns", detail->busy_ns);
    json_uint(json, "turns", detail->info.tasks_run);
    json_real(json, "turns_per_second", has_rates ? loop->turn_rate : NAN, 0);
    json_uint(json, "steals", detail->info.steals);
    json_int(json, "processes", detail->info.n_procs);
    json_int(json, "ready", detail->n_ready);
    json_int(json, "stealable", detail->n_stealable);
    json_int(json, "parked", detail->n_parked);
    json_pid(json, "running", detail->running);
    json_int(json, "stalled_ns", detail->stalled_ns);
    json_delay(json, "median_delay_ns", loop->median_delay_ns);
    json_delay(json, "p99_delay_ns", loop->p99_delay_ns);
    json_end_object(json);
}

static void json_loops(const struct scan *scan) {
    struct json json = {.out = stdout};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "loops");
    for (size_t i = 0; i < scan->n_loops; i++) {
        json_loop(&json, &scan->loops[i], scan->n_scans > 1);
    }
    json_end_array(&json);
    json_begin_object(&json, "pool");
    json_int(&json, "threads", scan->program.pool.n_threads);
    json_int(&json, "max_threads", scan->program.pool.max_threads);
    json_int(&json, "running", scan->program.pool.n_running);
    json_int(&json, "queued", scan->program.pool.n_queued);
    json_end_object(&json);
    json_end_object(&json);
}

static void print_loops(struct target *target) {
    struct table table = {.columns = loop_columns, .n_columns = N_LOOP_COLUMNS};

    for (size_t i = 0; i < target->scan.n_loops * N_LOOP_COLUMNS; i++) {
        table_add(&table, loop_cell(target, &target->scan.loops[i / N_LOOP_COLUMNS],
                                    (enum loop_column)(i % N_LOOP_COLUMNS))
                              .text);
    }
    print_table(&table);
    printf("\n%s\n", pool_line(&target->scan.program.pool).text);
}

int command_loops(int argc, char **argv) {
    int64_t interval_ns = INTERVAL_NS;
    const char *name = NULL;
    bool as_json = false;
    const struct option_spec options[] = {INTERVAL_OPTION(interval_ns),
                                          {.name = "json", .help = "write JSON", .flag = &as_json},
                                          {0}};
    const struct usage usage = {
        .command = "loops",
        .about =
            "Lists the loops and the blocking pool. DELAY and P99 are the median and the 99th\n"
            "percentile of the time from a wake to the turn, rounded up to a power of two.",
        .options = options,
        .target = &name};
    struct target target;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    code = target_open(&target, name);
    code = code == EXIT_OK ? target_scan_twice(&target, interval_ns, !as_json) : code;
    if (code == EXIT_OK && as_json) {
        json_loops(&target.scan);
    } else if (code == EXIT_OK) {
        print_loops(&target);
    }
    return target_close(&target, code);
}
