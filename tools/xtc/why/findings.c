#include "tools/xtc/why/findings.h"

#include <stdlib.h>

#include "tools/xtc/views/memory.h"

const char *const finding_kind_names[] = {
    [FOUND_DEADLOCK] = "deadlock",
    [FOUND_UNATTENDED] = "unattended",
    [FOUND_THROTTLED] = "throttled",
    [FOUND_BLOCKING] = "blocking",
    [FOUND_HOG] = "hog",
    [FOUND_CRASH_LOOP] = "crash_loop",
    [FOUND_FULL_POOL] = "pool",
    [FOUND_STARVED_POOL] = "starved_pool",
    [FOUND_BLOCKED] = "blocked",
    [FOUND_CONVOY] = "convoy",
    [FOUND_LOST_SENDS] = "lost_sends",
    [FOUND_BACKLOG] = "backlog",
    [FOUND_STACK] = "stack",
    [FOUND_PROCESS_LEAK] = "process_leak",
    [FOUND_DESCRIPTOR_LEAK] = "descriptor_leak",
    [FOUND_MEMORY_LEAK] = "memory_leak",
    [FOUND_SLOW_SPANS] = "slow_requests",
    [FOUND_BUSY_POLL] = "busy_poll",
    [FOUND_HOT_LOOP] = "hot_loop",
};

struct finding *findings_add(struct findings *findings, enum finding_kind kind, const char *hint,
                             struct words headline) {
    findings->all = with_room(findings->all, findings->count, sizeof *findings->all);
    findings->all[findings->count] =
        (struct finding){.kind = kind, .headline = headline, .hint = hint, .loop = -1};
    return &findings->all[findings->count++];
}

bool findings_have(const struct findings *findings, enum finding_kind kind, int loop) {
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->all[i];

        if (finding->kind == kind && finding->loop == loop && !finding->is_over) {
            return true;
        }
    }
    return false;
}

static int by_rank(const void *left, const void *right) {
    const struct finding *a = left, *b = right;

    if (a->is_over != b->is_over) {
        return a->is_over ? 1 : -1;
    }
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : (a->size < b->size) - (a->size > b->size);
}

/* Returns whether one of the first `count` findings says the same of another loop, and now says so.
 */
static bool merge_into_earlier(struct finding *earlier, size_t count,
                               const struct finding *finding) {
    for (size_t i = 0; i < count && finding->site != 0 && finding->loop >= 0; i++) {
        struct finding *same = &earlier[i];

        if (same->kind == finding->kind && same->site == finding->site &&
            same->loop != finding->loop) {
            if (!same->is_on_other_loops) {
                same->headline =
                    words_format("%s The same happens on other loops.", same->headline.text);
            }
            same->is_on_other_loops = true;
            return true;
        }
    }
    return false;
}

void findings_rank(struct findings *findings) {
    int n_of_kind[N_FINDING_KINDS] = {0};
    size_t n_kept = 0;

    if (findings->count != 0) {
        qsort(findings->all, findings->count, sizeof *findings->all, by_rank);
    }
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->all[i];
        bool is_merged = merge_into_earlier(findings->all, n_kept, finding);

        if (!is_merged && n_of_kind[finding->kind]++ < FINDINGS_OF_A_KIND) {
            findings->all[n_kept++] = *finding;
        } else {
            findings->n_left_out += !is_merged;
            free(finding->culprits);
        }
    }
    findings->count = n_kept;
}

void findings_free(struct findings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->all[i].culprits);
    }
    free(findings->all);
    *findings = (struct findings){0};
}

static void add_culprit(struct finding *finding, const struct culprit *culprit) {
    if (finding->n_culprits < FINDING_CULPRITS) {
        finding->culprits =
            with_room(finding->culprits, (size_t)finding->n_culprits, sizeof *culprit);
        finding->culprits[finding->n_culprits++] = *culprit;
    }
}

void finding_blame(struct finding *finding, const struct task *task) {
    if (task != NULL) {
        add_culprit(finding, &(struct culprit){.task = task});
    }
}

void finding_blame_past(struct finding *finding, const struct xtc__who *who, struct words did,
                        const struct xtc__chain *stack) {
    add_culprit(finding, &(struct culprit){.who = *who, .did = did, .stack = *stack});
}
