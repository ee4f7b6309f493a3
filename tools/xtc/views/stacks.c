/* `xtc stacks` prints the stacks of a program's tasks, with equal stacks grouped. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/text/output.h"
#include "tools/xtc/views/frames.h"
#include "tools/xtc/views/memory.h"

enum { MEMBERS_NAMED = 3 };

/* A group of tasks that have the same stack, state and kind of wait. */
struct group {
    const uintptr_t *frames;
    int n_frames;
    const char *state;
    xtc_waits_for_t waits_for;
    int64_t longest_ns;
    struct task *members; /* without their blockers */
    size_t n_members;
};

struct groups {
    struct group *all;
    size_t count;
    struct index by_hash;
    struct arena *arena;
};

static struct group *group_of(struct groups *groups, const struct task *task,
                              const uintptr_t *frames, int n_frames) {
    size_t bytes = (size_t)(n_frames > 0 ? n_frames : 0) * sizeof *frames;
    const char *state = words_state(task);
    uint64_t hash = (uintptr_t)state + task->waits_for;
    size_t at;

    for (int i = 0; i < n_frames; i++) {
        hash = (hash ^ frames[i]) * UINT64_C(0x100000001b3);
    }
    for (; (at = index_find(&groups->by_hash, hash)) < groups->count; hash++) {
        struct group *group = &groups->all[at];

        if (group->state == state && group->waits_for == task->waits_for &&
            group->n_frames == n_frames && memcmp(group->frames, frames, bytes) == 0) {
            return group;
        }
    }
    index_put(&groups->by_hash, hash, groups->count);
    groups->all = with_room(groups->all, groups->count, sizeof *groups->all);
    groups->all[groups->count] = (struct group){
        arena_copy(&groups->arena, frames, bytes), n_frames, state, task->waits_for, 0, NULL, 0};
    return &groups->all[groups->count++];
}

static void join_group(struct group *group, const struct task *task) {
    group->longest_ns = task->parked_ns > group->longest_ns ? task->parked_ns : group->longest_ns;
    group->members = with_room(group->members, group->n_members, sizeof *task);
    group->members[group->n_members++] = *task;
}

static int add_stack(const xtc_proc_detail_t *detail, const uintptr_t *frames, int n_frames,
                     void *user) {
    struct groups *groups = user;
    struct task task = task_from_detail(detail);
    struct group *group = group_of(groups, &task, frames, n_frames);

    task.name = arena_copy(&groups->arena, task.name, strlen(task.name) + 1);
    task.n_blockers = 0;
    join_group(group, &task);
    return EXIT_OK;
}

/* Merges the groups whose stacks differ only in frames that are not shown. */
static void merge_alike(struct target *target, struct groups *groups) {
    struct groups merged = {.arena = groups->arena};
    uintptr_t frames[XTC_STACK_FRAMES_MAX];

    for (size_t i = 0; i < groups->count; i++) {
        const struct group *old = &groups->all[i];
        int n_frames = frames_trim(target, old->frames, old->n_frames, frames);
        struct group *group = group_of(&merged, old->members, frames, n_frames);

        for (size_t member = 0; member < old->n_members; member++) {
            join_group(group, &old->members[member]);
        }
        free(old->members);
    }
    free(groups->all);
    index_free(&groups->by_hash);
    *groups = merged;
}

static int by_size(const void *left, const void *right) {
    const struct group *a = left, *b = right;

    if (a->n_members != b->n_members) {
        return a->n_members < b->n_members ? 1 : -1;
    }
    return (a->members->info.pid > b->members->info.pid) -
           (a->members->info.pid < b->members->info.pid);
}

static void print_group(struct target *target, const struct group *group, bool shows_all) {
    struct words line = words_format("%zu task%s, %s", group->n_members,
                                     human_plural(group->n_members), group->state);

    if (group->waits_for != XTC_WAITS_NOTHING) {
        line = words_format("%s (%s) for %s%s", line.text, words_wait_kind(group->waits_for),
                            group->n_members > 1 ? "up to " : "", human_ns(group->longest_ns).text);
    }
    for (size_t i = 0; i < group->n_members && i < MEMBERS_NAMED; i++) {
        line =
            words_format("%s%s %s (%" PRIu64 ")", line.text, i == 0 ? ":" : ",",
                         words_label(target, &group->members[i]).text, group->members[i].info.pid);
    }
    print_line(
        "", words_format("%s%s", line.text, group->n_members > MEMBERS_NAMED ? ", ..." : "").text);
    frames_print(frames_shown(target, group->frames, group->n_frames, shows_all), group->n_frames,
                 "    ");
}

static void json_group(struct json *json, struct target *target, const struct group *group,
                       bool shows_all) {
    json_begin_object(json, NULL);
    json_uint(json, "count", group->n_members);
    json_string(json, "state", group->state);
    json_string(json, "wait",
                group->waits_for != XTC_WAITS_NOTHING ? words_wait_kind(group->waits_for) : NULL);
    json_frames(json, frames_shown(target, group->frames, group->n_frames, shows_all));
    json_begin_array(json, "tasks");
    for (const struct task *task = group->members; task < group->members + group->n_members;
         task++) {
        json_begin_object(json, NULL);
        json_pid(json, "pid", task->info.pid);
        json_string(json, "name", task->name);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void print_groups(struct target *target, struct groups *groups, bool as_json,
                         bool shows_all) {
    struct json json = {.out = stdout};

    if (!shows_all) {
        merge_alike(target, groups);
    }
    if (groups->count != 0) {
        qsort(groups->all, groups->count, sizeof *groups->all, by_size);
    }
    if (as_json) {
        json_begin_array(&json, NULL);
    }
    for (size_t i = 0; i < groups->count; i++) {
        if (as_json) {
            json_group(&json, target, &groups->all[i], shows_all);
        } else {
            (void)fputs(i != 0 ? "\n" : "", stdout);
            print_group(target, &groups->all[i], shows_all);
        }
    }
    if (as_json) {
        json_end_array(&json);
    }
}

int command_stacks(int argc, char **argv) {
    const char *name = NULL, *one = NULL;
    bool as_json = false, shows_all = false;
    const struct option_spec options[] = {
        {.name = "all",
         .help = "show the frames within the library's calls too",
         .flag = &shows_all},
        {.name = "json", .help = "write JSON", .flag = &as_json},
        {0},
    };
    const struct usage usage = {.command = "stacks",
                                .about = "Prints the stack of one task, or of all with equal ones "
                                         "grouped, the most common first.\n"
                                         "Files and lines need a program that was built with -g.",
                                .options = options,
                                .target = &name,
                                .extra_name = "TASK",
                                .extra = &one};
    struct groups groups = {0};
    struct target target;
    uint64_t pid = XTC_PID_NONE;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    if (one != NULL && (!options_to_uint(one, &pid) || pid == XTC_PID_NONE)) {
        return complain(EXIT_USAGE, "TASK is a pid as `xtc ps` lists them, and not '%s'", one);
    }
    code = target_open(&target, name);
    code = code == EXIT_OK ? client_stacks(target.client, pid, add_stack, &groups) : code;
    if (code == EXIT_OK) {
        print_groups(&target, &groups, as_json, shows_all);
    }
    for (size_t i = 0; i < groups.count; i++) {
        free(groups.all[i].members);
    }
    free(groups.all);
    index_free(&groups.by_hash);
    arena_free(groups.arena);
    code = target_close(&target, code);
    return code == EXIT_OK && one != NULL && groups.count == 0
               ? complain(EXIT_FAILED, "no live task has the pid %s", one)
               : code;
}
