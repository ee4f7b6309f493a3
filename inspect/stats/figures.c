#include "inspect/stats/figures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

#include "inspect/stats/format.h"

/*
 * Only this many of the deepest mailboxes are listed. Each is a time series of its own in
 * Prometheus, and pids come and go.
 */
enum { FIGURES_DEEPEST = 5 };

static void figures_one(FILE *out, const char *name, const char *type, const char *help,
                        int64_t value) {
    xtc__format_family(out, name, type, help);
    (void)fprintf(out, "%s %" PRId64 "\n", name, value);
}

/* ---- Loops ---- */

struct figures_loops {
    xtc_loop_detail_t *all;
    size_t count, cap;
    bool has_failed;
};

static int figures_add_loop(const xtc_loop_detail_t *loop, void *user) {
    struct figures_loops *loops = user;

    if (loops->count == loops->cap) {
        xtc_loop_detail_t *all = realloc(loops->all, (2 * loops->cap + 1) * sizeof *all);

        if ((loops->has_failed = all == NULL)) {
            return 1;
        }
        loops->all = all;
        loops->cap = 2 * loops->cap + 1;
    }
    loops->all[loops->count++] = *loop;
    return 0;
}

static const struct {
    const char *name, *type, *help;
} figures_of_loops[] = {
    {"xtc_loop_processes", "gauge", "Live processes that were spawned on the loop."},
    {"xtc_loop_ready_tasks", "gauge", "Tasks that wait for a turn."},
    {"xtc_loop_parked_tasks", "gauge", "Tasks that are parked."},
    {"xtc_loop_turns_total", "counter", "Turns that the loop has given."},
    {"xtc_loop_steals_total", "counter", "Tasks that it has taken from other loops."},
    {"xtc_loop_busy_seconds_total", "counter", "Time for which it was not idle."},
    {"xtc_loop_stalled_seconds", "gauge", "Time since a busy loop last looked at its timers."},
};

/* Returns a loop's value for entry `which` of figures_of_loops[]. */
static uint64_t figures_of_loop(const xtc_loop_detail_t *loop, size_t which) {
    const uint64_t values[] = {
        (uint64_t)loop->info.n_procs, (uint64_t)loop->n_ready, (uint64_t)loop->n_parked,
        loop->info.tasks_run,         loop->info.steals,       (uint64_t)loop->busy_ns,
        (uint64_t)loop->stalled_ns};

    return values[which];
}

static void figures_print_loops(FILE *out, const xtc_loop_detail_t *loops, size_t count) {
    static const char delays[] = "xtc_loop_scheduling_delay_seconds";
    char label[32];

    for (size_t which = 0; which < sizeof figures_of_loops / sizeof figures_of_loops[0]; which++) {
        const char *name = figures_of_loops[which].name;

        xtc__format_family(out, name, figures_of_loops[which].type, figures_of_loops[which].help);
        for (size_t i = 0; i < count; i++) {
            (void)fprintf(out, "%s{loop=\"%d\"} ", name, loops[i].number);
            if (strstr(name, "_seconds") != NULL) {
                xtc__format_seconds(out, figures_of_loop(&loops[i], which));
            } else {
                (void)fprintf(out, "%" PRIu64, figures_of_loop(&loops[i], which));
            }
            (void)fputc('\n', out);
        }
    }
    xtc__format_family(out, delays, "histogram", "From a wake to the turn, sampled while watched.");
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(label, sizeof label, "loop=\"%d\"", loops[i].number);
        xtc__format_histogram(out, delays, label, loops[i].delay_counts, XTC_DELAY_BUCKETS, XTC_US,
                              (uint64_t)loops[i].delay_sum_ns);
    }
}

/* ---- Mailboxes ---- */

struct figures_mail {
    int64_t n_messages;
    struct figures_mailbox {
        size_t depth;
        xtc_pid_t pid;
        char name[XTC_PROC_NAME_MAX + 1];
    } deepest[FIGURES_DEEPEST];
};

static int figures_add_mailbox(const xtc_proc_detail_t *task, void *user) {
    struct figures_mail *mail = user;
    struct figures_mailbox *shallowest = mail->deepest;

    mail->n_messages += (int64_t)task->info.mbox_len;
    for (int i = 1; i < FIGURES_DEEPEST && task->info.mbox_len != 0; i++) {
        shallowest = mail->deepest[i].depth < shallowest->depth ? &mail->deepest[i] : shallowest;
    }
    if (task->info.mbox_len > shallowest->depth) {
        shallowest->depth = task->info.mbox_len;
        shallowest->pid = task->info.pid;
        memcpy(shallowest->name, task->name, sizeof task->name);
    }
    return 0;
}

static bool figures_print_mail(FILE *out) {
    static const char deepest[] = "xtc_mailbox_deepest_messages";
    struct figures_mail mail = {0};

    if (xtc_inspect_proc_details(figures_add_mailbox, &mail) < 0) {
        return false;
    }
    figures_one(out, "xtc_mailbox_messages", "gauge", "Unread messages in all mailboxes.",
                mail.n_messages);
    xtc__format_family(out, deepest, "gauge", "Unread messages in each of the deepest mailboxes.");
    for (const struct figures_mailbox *box = mail.deepest; box < mail.deepest + FIGURES_DEEPEST;
         box++) {
        if (box->depth != 0) {
            (void)fprintf(out, "%s{", deepest);
            xtc__format_label(out, "name", box->name);
            (void)fprintf(out, ",pid=\"%" PRIu64 "\"} %zu\n", box->pid, box->depth);
        }
    }
    return true;
}

static void figures_print_program(FILE *out) {
    xtc_runtime_info_t runtime;
    xtc_blocking_stat_t pool;

    (void)xtc_runtime_info(&runtime);
    (void)xtc_blocking_stat(&pool);
    xtc__format_family(out, "xtc_runtime_info", "gauge", "The library's version and probe mode.");
    (void)fprintf(out, "xtc_runtime_info{probes=\"%s\",version=\"%s\"} 1\n", xtc_probes_mode(),
                  xtc_version_string());
    figures_one(out, "xtc_memory_used_bytes", "gauge", "What counts against the memory cap.",
                runtime.mem_used_bytes);
    figures_one(out, "xtc_memory_cap_bytes", "gauge", "The memory cap, or 0.",
                runtime.mem_cap_bytes);
    figures_one(out, "xtc_pool_threads", "gauge", "Threads of the blocking pool.", pool.n_threads);
    figures_one(out, "xtc_pool_max_threads", "gauge", "The most that it may have.",
                pool.max_threads);
    figures_one(out, "xtc_pool_running_calls", "gauge", "Calls that have a thread.",
                pool.n_running);
    figures_one(out, "xtc_pool_queued_calls", "gauge", "Calls that wait for one.", pool.n_queued);
    figures_one(out, "xtc_pool_calls_total", "counter", "Calls that are done.",
                (int64_t)pool.n_done);
}

bool xtc__figures_print(FILE *out) {
    struct figures_loops loops = {0};
    bool is_whole = xtc_inspect_loop_details(figures_add_loop, &loops) >= 0 && !loops.has_failed;

    figures_print_program(out);
    figures_print_loops(out, loops.all, loops.count);
    free(loops.all);
    return is_whole && figures_print_mail(out);
}
