/* `xtc why` reads a program's history, scans it several times, and explains why it is stuck or
 * slow. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/views/frames.h"
#include "tools/xtc/views/memory.h"
#include "tools/xtc/why/growth.h"
#include "tools/xtc/why/searches.h"

/* The usual and the least number of scans. With a million tasks each is slow, and fewer are made.
 */
enum { SCANS = 9, SCANS_MIN = 4 };

/* An all-clear mentions a wait for a CPU of this much in a second. */
#define NOTABLE_CPU_WAIT_NS (200 * XTC_MS)

/* The present stacks of a finding: one for each culprit, and in the last entry that of the loop. */
struct evidence {
    struct stack stacks[FINDING_CULPRITS + 1];
};

static int scan_for(struct target *target, int64_t look_ns) {
    int64_t start_ns = xtc_clock_mono();
    int code = EXIT_OK;

    for (int i = 0; code == EXIT_OK && i < SCANS; i++) {
        int64_t passed_ns = xtc_clock_mono() - start_ns;

        if (i >= SCANS_MIN && scan_looked_ns(&target->scan) >= look_ns) {
            break;
        }
        target_pause(target, look_ns * i / (SCANS - 1) - passed_ns);
        code = scan_again(target->client, &target->scan, SCAN_SELECTED_TASKS);
    }
    return code;
}

/* Counting page faults costs the program a system call a turn, so it is done only for a suspected
 * leak. */
static int observe(struct target *target, int64_t look_ns) {
    int code = client_watch(target->client);

    code = code == EXIT_OK ? history_read(target->client, &target->history) : code;
    if (code == EXIT_OK && memory_may_be_leaking(&target->history)) {
        code = client_count_faults(target->client);
    }
    code = code == EXIT_OK ? scan_for(target, look_ns) : code;
    return code == EXIT_OK ? history_read(target->client, &target->history) : code;
}

static int gather_evidence(struct target *target, const struct finding *finding,
                           struct evidence *out) {
    int code = finding->shows_loop_stack ? client_loop_stack(target->client, finding->loop,
                                                             &out->stacks[FINDING_CULPRITS])
                                         : EXIT_OK;

    for (int i = 0; i < finding->n_culprits && code == EXIT_OK; i++) {
        if (finding->culprits[i].task != NULL) {
            code = client_task_stack(target->client, finding->culprits[i].task->info.pid,
                                     &out->stacks[i]);
        }
    }
    return code;
}

static struct shown show(struct target *target, const struct stack *stack) {
    return frames_shown(target, stack->frames, stack->n_frames, false);
}

static struct shown show_culprit(struct target *target, const struct culprit *culprit,
                                 const struct stack *present) {
    return culprit->task != NULL ? show(target, present) : frames_of_chain(target, &culprit->stack);
}

static struct words deed_of(struct target *target, const struct culprit *culprit) {
    return culprit->task != NULL ? words_doing(target, culprit->task) : culprit->did;
}

/* How far back the history reaches, for all but its growth by the minute. */
static int64_t remembered_ns(const struct xtc__overview *overview) {
    return overview->now_ns - overview->began_ns < XTC__RECENT_NS
               ? overview->now_ns - overview->began_ns
               : XTC__RECENT_NS;
}

/* ---- Text ---- */

static void print_finding(struct target *target, const struct finding *finding,
                          const struct evidence *evidence) {
    const struct stack *last = &evidence->stacks[FINDING_CULPRITS];

    print_line(finding->is_over ? "Earlier: " : "", finding->headline.text);
    for (int i = 0; i < finding->n_culprits; i++) {
        const struct culprit *culprit = &finding->culprits[i];
        struct words who = culprit->task != NULL ? words_who(target, culprit->task->info.pid)
                                                 : words_past_who(target, &culprit->who);

        print_line("  ", words_format("%s %s", who.text, deed_of(target, culprit).text).text);
        frames_print(show_culprit(target, culprit, &evidence->stacks[i]),
                     evidence->stacks[i].n_frames, "      ");
    }
    if (finding->shows_loop_stack) {
        frames_print(show(target, last), last->n_frames, "      ");
    }
    print_line("  Hint: ", finding->hint);
}

static void print_all_clear(const struct target *target) {
    const struct scan *scan = &target->scan;
    const struct xtc__overview *overview = &target->history.overview;
    int64_t age_ns = overview->now_ns - overview->began_ns;
    uint64_t n_tasks = 0, cpu_wait_ns = series_latest(&overview->cpu_wait_ns);

    for (size_t i = 0; i < scan->n_loops; i++) {
        n_tasks += (uint64_t)scan->loops[i].detail.info.n_alive;
    }
    printf("Nothing is wrong, as far as this shows, among %" PRIu64 " task%s on %zu loop%s.\n",
           n_tasks, human_plural(n_tasks), scan->n_loops, human_plural(scan->n_loops));
    printf("  Watched for %s: no deadlock, long wait, backlog, saturated pool or hot loop.\n",
           human_ns(scan_looked_ns(scan)).text);
    if (!client_has_history(target->client)) {
        printf("  Not checked: all that needs a history, which this program's libxtc does not "
               "keep.\n");
        return;
    }
    printf("  In the last %s: no %shog, convoy, starved pool, lost sends, crash loop,\n"
           "    slow outliers among spans, busy polling, pause or stack near its end.\n",
           human_ns(remembered_ns(overview)).text,
           overview->knows_threads ? "blocking call, " : "");
    printf("  In the last %s: no steady growth of processes, descriptors or memory.\n",
           human_ns(age_ns < 3600 * XTC_SEC ? age_ns : 3600 * XTC_SEC).text);
    if (age_ns < 60 * XTC_SEC) {
        printf("  A leak can take a minute to show, and the history is younger than that.\n");
    }
    if (cpu_wait_ns >= NOTABLE_CPU_WAIT_NS) {
        printf("  The machine is busy: in the last second, a loop waited %s for a CPU.\n",
               human_ns((int64_t)cpu_wait_ns).text);
    }
    printf(
        "  Not checked: long waits for I/O, mail, a condition or a future. `xtc slow` shows those\n"
        "    of requests, and `xtc ps --sort parked` the rest.\n");
}

static void print_findings(struct target *target, const struct findings *findings,
                           const struct evidence *evidence) {
    if (findings->count == 0) {
        print_all_clear(target);
    }
    for (size_t i = 0; i < findings->count; i++) {
        (void)fputs(i != 0 ? "\n" : "", stdout);
        print_finding(target, &findings->all[i], &evidence[i]);
    }
    if (findings->n_left_out != 0) {
        printf("\nAnd %zu more of those kinds; `xtc ps` lists every task.\n", findings->n_left_out);
    }
}

/* ---- JSON ---- */

static void json_finding(struct json *json, struct target *target, const struct finding *finding,
                         const struct evidence *evidence) {
    json_begin_object(json, NULL);
    json_string(json, "kind", finding_kind_names[finding->kind]);
    json_string(json, "text", finding->headline.text);
    json_string(json, "hint", finding->hint);
    json_bool(json, "is_over", finding->is_over);
    json_begin_array(json, "culprits");
    for (int i = 0; i < finding->n_culprits; i++) {
        const struct culprit *culprit = &finding->culprits[i];

        json_begin_object(json, NULL);
        json_pid(json, "pid", culprit->task != NULL ? culprit->task->info.pid : culprit->who.pid);
        json_string(json, "name", culprit->task != NULL ? culprit->task->name : culprit->who.name);
        json_string(json, "doing", deed_of(target, culprit).text);
        json_frames(json, show_culprit(target, culprit, &evidence->stacks[i]));
        json_end_object(json);
    }
    json_end_array(json);
    if (finding->shows_loop_stack) {
        json_frames(json, show(target, &evidence->stacks[FINDING_CULPRITS]));
    }
    json_end_object(json);
}

static void json_findings(struct target *target, const struct findings *findings,
                          const struct evidence *evidence) {
    struct json json = {.out = stdout};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "findings");
    for (size_t i = 0; i < findings->count; i++) {
        json_finding(&json, target, &findings->all[i], &evidence[i]);
    }
    json_end_array(&json);
    json_uint(&json, "left_out", findings->n_left_out);
    json_int(&json, "watched_ns", scan_looked_ns(&target->scan));
    json_int(&json, "history_ns", remembered_ns(&target->history.overview));
    json_end_object(&json);
}

static int explain(struct target *target, bool as_json) {
    struct findings findings = {0};
    struct evidence *evidence;
    int code = diagnose(target, &findings);

    evidence = zeroed(findings.count, sizeof *evidence);
    for (size_t i = 0; i < findings.count && code == EXIT_OK; i++) {
        code = gather_evidence(target, &findings.all[i], &evidence[i]);
    }
    if (code == EXIT_OK) {
        (as_json ? json_findings : print_findings)(target, &findings, evidence);
        code = findings.count != 0 ? EXIT_FINDINGS : EXIT_OK;
    }
    free(evidence);
    findings_free(&findings);
    return code;
}

int command_why(int argc, char **argv) {
    int64_t look_ns = XTC_SEC;
    const char *name = NULL;
    bool as_json = false;
    const struct option_spec options[] = {
        {.name = "seconds",
         .value = "N",
         .help = "how long to watch (default 1)",
         .duration_ns = &look_ns,
         .min = XTC_SEC / 4,
         .max = 3600 * XTC_SEC},
        {.name = "json", .help = "write JSON", .flag = &as_json},
        {0},
    };
    const struct usage usage = {
        .command = "why",
        .about =
            "Says why a program is stuck or slow, worst first: deadlocks, blocking calls, hogs,\n"
            "queues, crash loops, lost sends, leaks and more, now or in the last five minutes.\n"
            "The status is 1 if it finds any.",
        .options = options,
        .target = &name};
    struct target target;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    code = target_open(&target, name);
    code = code == EXIT_OK ? observe(&target, look_ns) : code;
    return target_close(&target, code == EXIT_OK ? explain(&target, as_json) : code);
}
