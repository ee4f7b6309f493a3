/*
 * Finds spawn sites whose live tasks keep growing in number. So do a service's connections while
 * its load rises. What the tasks wait for tells how likely that is, and so how long the growth must
 * last.
 */
#include <inttypes.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/growth.h"
#include "tools/xtc/why/searches.h"

enum { GROWTH_MIN = 10 };

/* A task that has waited this long, with no timeout, is taken to be stuck. */
#define STUCK_NS (2 * XTC_SEC)

/* How long the growth must last for tasks that are stuck, that run, or that wait for the outside.
 */
#define STUCK_GROWTH_NS (4 * XTC_SEC)
#define RUNNING_GROWTH_NS (11 * XTC_SEC)
#define OUTSIDE_GROWTH_NS (59 * XTC_SEC)

static bool is_of_site(const struct task *task, const struct xtc__site *site) {
    return task->spawn_site == site->spawn_site && (site->entry == 0 || task->entry == site->entry);
}

static bool waits_for_outside(const struct task *task) {
    return task->waits_for == XTC_WAITS_FD || task->waits_for == XTC_WAITS_LABELLED;
}

static int64_t growth_needed_ns(const struct task *task, struct growth growth) {
    if (waits_for_outside(task)) {
        return OUTSIDE_GROWTH_NS;
    }
    if (task->parked_ns < STUCK_NS) {
        return RUNNING_GROWTH_NS;
    }
    if (task->has_timeout) {
        return OUTSIDE_GROWTH_NS;
    }
    /* Sessions wait for mail too. A site that already had many is more likely to be in a rush hour.
     */
    return task->waits_for == XTC_WAITS_MESSAGE && growth.from > growth.to / 2 ? OUTSIDE_GROWTH_NS
                                                                               : STUCK_GROWTH_NS;
}

/* Of the site's tasks in its most common kind of wait, returns the one that has waited longest. */
static const struct task *example_of(const struct scan *scan, const struct xtc__site *site) {
    size_t n_waiting[UINT8_MAX + 1] = {0};
    const struct task *example = NULL;

    for (size_t i = 0; i < scan->n_tasks; i++) {
        n_waiting[(uint8_t)scan->tasks[i].waits_for] += is_of_site(&scan->tasks[i], site);
    }
    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (is_of_site(task, site) &&
            (example == NULL ||
             (task->waits_for != example->waits_for
                  ? n_waiting[(uint8_t)task->waits_for] > n_waiting[(uint8_t)example->waits_for]
                  : task->parked_ns > example->parked_ns))) {
            example = task;
        }
    }
    return example;
}

static void report_leak(struct target *target, const struct xtc__site *site, struct growth growth,
                        const struct task *example, struct findings *findings) {
    struct finding *finding = findings_add(
        findings, FOUND_PROCESS_LEAK,
        example->has_timeout || example->parked_ns < STUCK_NS
            ? "End each with whatever it serves: spawn it in a group, or link it to its owner."
            : "Give that wait a timeout or a deadline, or mend whoever should end it.",
        words_format(
            "Process leak: those like %s%s%s have grown steadily from %" PRIu64 " to %" PRIu64
            " in %s, and resident memory by %s. %" PRIu64
            " have ever ended, and the oldest is %s old.",
            words_who(target, example->info.pid).text, site->spawn_site != 0 ? ", spawned at " : "",
            site->spawn_site != 0
                ? words_format("%s,", words_spawn_site(target, site->spawn_site).text).text
                : "",
            growth.from, site->n_live, human_ns(growth_ns(growth)).text,
            human_bytes(growth_alongside(growth, &target->history.overview.resident_bytes)).text,
            site->n_exits, human_ns(site->oldest_age_ns).text));

    finding->size = (double)(growth.to - growth.from);
    finding_blame(finding, example);
}

void find_process_leaks(struct target *target, struct findings *findings) {
    for (size_t i = 0; i < target->history.n_sites; i++) {
        const struct xtc__site *site = &target->history.sites[i];
        struct growth growth = growth_of(&site->live, GROWTH_MIN);
        const struct task *example = growth.n_points != 0 ? example_of(&target->scan, site) : NULL;

        /* If the oldest is younger than the growth, they all end in time, and only the load has
         * risen. */
        if (example != NULL && growth_ns(growth) >= growth_needed_ns(example, growth) &&
            2 * site->oldest_age_ns >= growth_ns(growth)) {
            report_leak(target, site, growth, example, findings);
        }
    }
}
