/* `xtc why` scans a program several times, and explains why it is stuck or slow. */
#include <stdlib.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/views/findings.h"
#include "tools/xtc/views/frames.h"
#include "tools/xtc/views/memory.h"

/*
 * The usual and the least number of scans. With a million tasks each is slow, and fewer are made.
 */
enum { SCANS = 9, SCANS_MIN = 4 };

/* The stacks of a finding: one for each culprit, and in the last entry that of the loop. */
struct evidence {
    struct stack stacks[FINDING_TASKS + 1];
};

static int observe(struct target *target, int64_t span_ns) {
    int code = client_watch(target->client);
    int64_t start_ns = xtc_clock_mono();

    for (int i = 0; code == EXIT_OK && i < SCANS; i++) {
        int64_t passed_ns = xtc_clock_mono() - start_ns;

        if (i >= SCANS_MIN && target->scan.program.now_ns - target->scan.first_ns >= span_ns) {
            break;
        }
        target_pause(target, span_ns * i / (SCANS - 1) - passed_ns);
        code = scan_again(target->client, &target->scan, true);
    }
    return code;
}

static int gather_evidence(struct target *target, const struct finding *finding,
                           struct evidence *out) {
    int code = finding->loop >= 0
                   ? client_loop_stack(target->client, finding->loop, &out->stacks[FINDING_TASKS])
                   : EXIT_OK;

    for (int i = 0; i < finding->n_tasks && code == EXIT_OK; i++) {
        code = client_task_stack(target->client, finding->tasks[i]->info.pid, &out->stacks[i]);
    }
    return code;
}

static struct shown show(struct target *target, const struct stack *stack) {
    return frames_shown(target, stack->frames, stack->n_frames, false);
}

static void print_finding(struct target *target, const struct finding *finding,
                          const struct evidence *evidence) {
    const struct stack *last = &evidence->stacks[FINDING_TASKS];

    print_line("", finding->headline.text);
    for (int i = 0; i < finding->n_tasks; i++) {
        const struct task *task = finding->tasks[i];

        print_line("  ", words_format("%s %s", words_who(target, task->info.pid).text,
                                      words_doing(target, task).text)
                             .text);
        frames_print(show(target, &evidence->stacks[i]), evidence->stacks[i].n_frames, "      ");
    }
    if (finding->loop >= 0) {
        frames_print(show(target, last), last->n_frames, "      ");
    }
    print_line("  Hint: ", finding->hint);
}

static void print_findings(struct target *target, const struct findings *findings,
                           const struct evidence *evidence) {
    const struct scan *scan = &target->scan;

    if (findings->count == 0) {
        printf("Nothing is wrong: no deadlock, hog, backlog or saturated pool among %zu task%s on "
               "%zu loop%s, over %s.\n",
               scan->n_tasks, human_plural(scan->n_tasks), scan->n_loops,
               human_plural(scan->n_loops), human_ns(scan->program.now_ns - scan->first_ns).text);
    }
    for (size_t i = 0; i < findings->count; i++) {
        (void)fputs(i != 0 ? "\n" : "", stdout);
        print_finding(target, &findings->all[i], &evidence[i]);
    }
    if (findings->n_left_out != 0) {
        printf("\nAnd %zu more of those kinds; `xtc ps` lists every task.\n", findings->n_left_out);
    }
}

static void json_finding(struct json *json, struct target *target, const struct finding *finding,
                         const struct evidence *evidence) {
    json_begin_object(json, NULL);
    json_string(json, "kind", finding->kind);
    json_string(json, "text", finding->headline.text);
    json_string(json, "hint", finding->hint);
    json_begin_array(json, "culprits");
    for (int i = 0; i < finding->n_tasks; i++) {
        json_begin_object(json, NULL);
        json_pid(json, "pid", finding->tasks[i]->info.pid);
        json_string(json, "name", finding->tasks[i]->name);
        json_string(json, "doing", words_doing(target, finding->tasks[i]).text);
        json_frames(json, show(target, &evidence->stacks[i]));
        json_end_object(json);
    }
    json_end_array(json);
    if (finding->loop >= 0) {
        json_frames(json, show(target, &evidence->stacks[FINDING_TASKS]));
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
    json_end_object(&json);
}

/* Runs the searches and prints the findings. Likely causes come before their likely effects. */
static int diagnose(struct target *target, bool as_json) {
    struct findings findings = {0};
    struct evidence *evidence;
    int code = EXIT_OK;

    find_hogs(target, &findings);
    find_saturated_pool(target, &findings);
    find_stuck(target, &findings);
    find_backlogs(target, &findings);
    evidence = zeroed(findings.count, sizeof *evidence);
    for (size_t i = 0; i < findings.count && code == EXIT_OK; i++) {
        code = gather_evidence(target, &findings.all[i], &evidence[i]);
    }
    if (code == EXIT_OK) {
        (as_json ? json_findings : print_findings)(target, &findings, evidence);
    }
    free(evidence);
    free(findings.all);
    return code == EXIT_OK && findings.count != 0 ? EXIT_FINDINGS : code;
}

int command_why(int argc, char **argv) {
    int64_t span_ns = XTC_SEC;
    const char *name = NULL;
    bool as_json = false;
    const struct option_spec options[] = {
        {.name = "seconds",
         .value = "N",
         .help = "how long to watch (default 1)",
         .duration_ns = &span_ns,
         .min = XTC_SEC / 4,
         .max = 3600 * XTC_SEC},
        {.name = "json", .help = "write JSON", .flag = &as_json},
        {0},
    };
    const struct usage usage = {
        .command = "why",
        .about =
            "Says why a program is stuck or slow: a hogged loop, a saturated pool, a deadlock,\n"
            "a long wait for a lock, a reply or a channel, or a backlog. The status is 1 if it\n"
            "finds any.",
        .options = options,
        .target = &name};
    struct target target;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    code = target_open(&target, name);
    code = code == EXIT_OK ? observe(&target, span_ns) : code;
    return target_close(&target, code == EXIT_OK ? diagnose(&target, as_json) : code);
}
