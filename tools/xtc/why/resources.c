/*
 * Finds descriptors and memory that leak or run out, and a stack near its end. Growth that comes
 * with more tasks is left to the search for process leaks.
 */
#include <inttypes.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/descriptors.h"
#include "tools/xtc/why/growth.h"
#include "tools/xtc/why/searches.h"

enum {
    DESCRIPTOR_GROWTH_MIN = 10,
    DESCRIPTORS_PER_TASK = 4, /* what a new task may use without its being a leak */
    MEMORY_GROWTH_MIN = 8 << 20,
    MEMORY_PER_TASK = 64 << 10,
    DEEP_FRAMES_SHOWN = 6,
};

/* The shares of a limit, and of a stack, that count as near the end. */
#define NEAR_LIMIT 0.9
#define NEAR_STACK_END 0.85

/* Growth counts at once if it has added half as much again. Otherwise it must last this long. */
#define SLOW_GROWTH_NS (29 * XTC_SEC)

static struct growth leak_in(const struct history *history, const struct xtc__series *series,
                             uint64_t least, uint64_t per_task) {
    struct growth growth = growth_of(series, least);
    bool is_explained =
        growth.to - growth.from <= per_task * growth_alongside(growth, &history->overview.n_tasks);
    bool is_marked = 2 * growth.to >= 3 * growth.from || growth_ns(growth) >= SLOW_GROWTH_NS;

    return is_marked && !is_explained ? growth : (struct growth){0};
}

/* ---- Descriptors ---- */

static void find_descriptor_trouble(struct target *target, struct findings *findings) {
    const struct xtc__overview *overview = &target->history.overview;
    struct growth growth = leak_in(&target->history, &overview->n_descriptors,
                                   DESCRIPTOR_GROWTH_MIN, DESCRIPTORS_PER_TASK);
    uint64_t count = series_latest(&overview->n_descriptors), limit = overview->descriptor_limit;

    if (growth.n_points != 0) {
        (void)findings_add(
            findings, FOUND_DESCRIPTOR_LEAK,
            "Find where that sort is opened, and close it on every path. A stream closes with its "
            "process.",
            words_format("Descriptor leak: open descriptors have grown steadily from %" PRIu64
                         " to %" PRIu64 " in %s, without tasks to match.%s At the limit of %" PRIu64
                         ", every accept and open will fail.",
                         growth.from, growth.to, human_ns(growth_ns(growth)).text,
                         descriptors_describe(target->pid).text, limit));
    } else if (limit != 0 && (double)count >= NEAR_LIMIT * (double)limit) {
        (void)findings_add(findings, FOUND_DESCRIPTOR_LEAK,
                           "Close those that have leaked, or else raise the limit (ulimit -n).",
                           words_format("Out of descriptors: %" PRIu64 " of %" PRIu64
                                        " are open.%s At the limit, every accept and open fails.",
                                        count, limit, descriptors_describe(target->pid).text));
    }
}

/* ---- Memory ---- */

bool memory_may_be_leaking(const struct history *history) {
    const struct xtc__series *resident = &history->overview.resident_bytes;

    return growth_of(resident, MEMORY_GROWTH_MIN / 2).n_points != 0;
}

/* Memory becomes resident by a page fault in whoever first writes to it. */
static void blame_page_faults(struct target *target, struct finding *finding) {
    const struct history *history = &target->history;
    const struct xtc__site *most = NULL;
    uint64_t total = 0;

    for (size_t i = 0; i < history->n_sites; i++) {
        const struct xtc__site *site = &history->sites[i];

        total += site->n_page_faults;
        most = most == NULL || site->n_page_faults > most->n_page_faults ? site : most;
    }
    if (total != 0) {
        finding->headline = words_format(
            "%s %.0f%% of the new pages are first written by %s%s%s.", finding->headline.text,
            100 * (double)most->n_page_faults / (double)total,
            most->oldest.pid != XTC_PID_NONE ? words_past_label(target, &most->oldest).text
            : most->name[0] != '\0'          ? most->name
                                             : "short tasks",
            most->spawn_site != 0 ? ", spawned at " : "",
            words_spawn_site(target, most->spawn_site).text);
        finding_blame(finding, scan_find(&target->scan, most->oldest.pid));
    }
}

static void find_memory_trouble(struct target *target, struct findings *findings) {
    const xtc_runtime_info_t *runtime = &target->scan.program.runtime;
    struct growth growth = leak_in(&target->history, &target->history.overview.resident_bytes,
                                   MEMORY_GROWTH_MIN, MEMORY_PER_TASK);

    if (growth.n_points != 0) {
        blame_page_faults(
            target,
            findings_add(
                findings, FOUND_MEMORY_LEAK,
                "Free what it allocates, received messages included, and put a limit on any cache.",
                words_format("Memory leak: resident memory has grown steadily from %s to %s in %s, "
                             "without tasks to match. Unless a cache is filling, it will run out.",
                             human_bytes(growth.from).text, human_bytes(growth.to).text,
                             human_ns(growth_ns(growth)).text)));
    }
    if (runtime->mem_cap_bytes != 0 &&
        (double)runtime->mem_used_bytes >= NEAR_LIMIT * (double)runtime->mem_cap_bytes) {
        (void)findings_add(
            findings, FOUND_MEMORY_LEAK,
            "`xtc top --group` shows who has the tasks and the mail. Or raise xtc_mem_set_cap().",
            words_format(
                "Out of memory: %s of the cap of %s is in use. At the cap, spawns and sends fail.",
                human_bytes((uint64_t)runtime->mem_used_bytes).text,
                human_bytes((uint64_t)runtime->mem_cap_bytes).text));
    }
}

/* ---- Stacks ---- */

static void find_deep_stack(struct target *target, struct findings *findings) {
    const struct xtc__overview *overview = &target->history.overview;
    const struct xtc__deep_stack *deep = &overview->deepest;
    struct xtc__chain traces = {0};

    if (deep->size_bytes == 0 ||
        (double)deep->used_bytes < NEAR_STACK_END * (double)deep->size_bytes) {
        return;
    }
    for (int i = 0; i < deep->words.count && traces.count < DEEP_FRAMES_SHOWN; i++) {
        traces.at[traces.count] = deep->words.at[i];
        traces.count += target_is_code(target, deep->words.at[i]);
    }
    finding_blame_past(
        findings_add(
            findings, FOUND_STACK,
            "Give it a larger stack_size, bound its recursion, or move large arrays off the stack.",
            words_format(
                "Stack near its end: that of %s has been used to %s of %s, as seen %s ago; stacks "
                "are reused, so perhaps by an earlier task. An overflow ends the whole program.",
                words_past_who(target, &deep->who).text, human_bytes(deep->used_bytes).text,
                human_bytes(deep->size_bytes).text,
                human_ns(overview->now_ns - deep->seen_ns).text)),
        &deep->who, words_format("has traces of these calls at the deep end"), &traces);
}

void find_resource_trouble(struct target *target, struct findings *findings) {
    find_descriptor_trouble(target, findings);
    find_memory_trouble(target, findings);
    find_deep_stack(target, findings);
}
