/*
 * What `xtc why` has found. Each search (searches.h) reads the target's history and its latest
 * scan, which carries the trends over all the scans, and adds findings.
 */
#ifndef XTC_TOOLS_XTC_WHY_FINDINGS_H
#define XTC_TOOLS_XTC_WHY_FINDINGS_H

#include "tools/xtc/views/words.h"

/* The most findings of one kind, and the most culprits in one finding, that are reported. */
enum { FINDINGS_OF_A_KIND = 5, FINDING_CULPRITS = 8 };

/* Worst first, and a likely cause before its effects. Trouble that is over comes after them all. */
enum finding_kind {
    FOUND_DEADLOCK,
    FOUND_UNATTENDED,
    FOUND_THROTTLED,
    FOUND_BLOCKING,
    FOUND_HOG,
    FOUND_CRASH_LOOP,
    FOUND_FULL_POOL,
    FOUND_STARVED_POOL,
    FOUND_BLOCKED,
    FOUND_CONVOY,
    FOUND_LOST_SENDS,
    FOUND_BACKLOG,
    FOUND_STACK,
    FOUND_PROCESS_LEAK,
    FOUND_DESCRIPTOR_LEAK,
    FOUND_MEMORY_LEAK,
    FOUND_SLOW_SPANS,
    FOUND_BUSY_POLL,
    FOUND_HOT_LOOP,
    N_FINDING_KINDS
};

/* One word for each kind. */
extern const char *const finding_kind_names[N_FINDING_KINDS];

struct culprit {
    const struct task *task; /* in the latest scan; or NULL if it is from the history */
    /* The rest is for a culprit from the history. */
    struct xtc__who who;
    struct words did; /* such as "blocked here" */
    struct xtc__chain stack;
};

struct finding {
    enum finding_kind kind;
    struct words headline; /* the culprit, the evidence and who suffers */
    const char *hint;
    double size;  /* orders the findings of one kind, largest first */
    bool is_over; /* it happened a while ago, and has not happened since */
    int loop;     /* the loop that it is about, or -1 */
    int site;     /* the spawn site that it is about, or 0 */
    bool shows_loop_stack;
    bool is_on_other_loops;
    struct culprit *culprits;
    int n_culprits;
};

/* It is empty when zeroed. */
struct findings {
    struct finding *all;
    size_t count;
    size_t n_left_out;
};

/* Adds a finding with no culprits yet. The result is valid until the next is added. */
struct finding *findings_add(struct findings *findings, enum finding_kind kind, const char *hint,
                             struct words headline);

/* Whether there is a finding of that kind about that loop, and its trouble is not over. */
bool findings_have(const struct findings *findings, enum finding_kind kind, int loop);

/*
 * Sorts the findings, worst first. It merges those of one site on several loops, and drops those
 * beyond FINDINGS_OF_A_KIND.
 */
void findings_rank(struct findings *findings);
void findings_free(struct findings *findings);

/* Each adds a culprit, unless the finding is full. `task` may be NULL, which adds none. */
void finding_blame(struct finding *finding, const struct task *task);
void finding_blame_past(struct finding *finding, const struct xtc__who *who, struct words did,
                        const struct xtc__chain *stack);

#endif
