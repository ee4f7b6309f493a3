/*
 * A *path* is an account of a span's time, from its start up to some moment, along the chain of
 * tasks that led to that moment: its critical path. Like times are summed in one *part*, so a path
 * has a fixed size however long the span lasts. Its times are in ticks of the CPU's counter, which
 * costs a third as much to read as the system's clock.
 */
#ifndef XTC_INSPECT_SPAN_PATH_H
#define XTC_INSPECT_SPAN_PATH_H

#include "inspect/records.h"
#include "platforms/cpu/cpu.h"
#include "xtc/sched/record/stack_copy.h"
#include "xtc/sched/wait.h"

/* Set once, before the history is first on. */
struct xtc__path_clock {
    bool uses_counter;
    int64_t ticks_per_us; /* roughly; a span's own two clocks give the exact rate */
};

extern XTC_HIDDEN struct xtc__path_clock xtc__path_clock;

static inline int64_t xtc__path_now(void) {
    return XTC_LIKELY(xtc__path_clock.uses_counter) ? (int64_t)xtc__cpu_counter()
                                                    : xtc__real_seam.clock_mono();
}

static inline int64_t xtc__path_us(int64_t microseconds) {
    return microseconds * xtc__path_clock.ticks_per_us;
}

/* Times that have equal keys belong to one part. */
struct xtc__part_key {
    uint64_t who, subject;
    uint8_t kind, waits_for;
};

/* Some stretches of time: their sum, their number and the longest. */
struct xtc__stretches {
    int64_t ticks;
    int64_t longest, longest_from;
    uint32_t count;
    int loop; /* of the longest */
};

struct xtc__part {
    struct xtc__part_key key;
    struct xtc__stretches time;
    struct xtc__who who;
    uint64_t object;
    char text[sizeof((struct xtc__span_part *)NULL)->text];
};

enum { XTC__PATH_PARTS = 10 };

struct xtc__path {
    int64_t ready_ticks, other_ticks; /* as XTC__PART_READY and XTC__PART_OTHER */
    struct xtc__path_stack *stack;    /* of the longest wait, or NULL; copies of a path share it */
    int n_parts;
    struct xtc__part parts[XTC__PATH_PARTS];
};

static inline void xtc__path_init(struct xtc__path *path) {
    path->ready_ticks = path->other_ticks = 0;
    path->stack = NULL;
    path->n_parts = 0;
}

/* `to` must be new, or have been cleared. */
void xtc__path_copy(struct xtc__path *to, const struct xtc__path *from);
void xtc__path_clear(struct xtc__path *path);

/*
 * Adds time to the part with that key. If that makes a new part, or gives it a new longest stretch,
 * it returns the part for the caller to describe; else NULL. The smallest part may have to give
 * way.
 */
struct xtc__part *xtc__path_add(struct xtc__path *path, struct xtc__part_key key,
                                struct xtc__stretches time);

/* Whether the largest parts of two paths are waits for the same thing, or delays by the same task.
 */
bool xtc__paths_share_cause(const struct xtc__path *a, const struct xtc__path *b);

/* Adds all of `inner`, which followed on from `path`. */
void xtc__path_append(struct xtc__path *path, const struct xtc__path *inner);

/*
 * Keeps the stack of a fiber that has switched away, if its wait of `ticks` is the path's longest
 * so far and there is memory. `key` is that of the wait's part.
 */
void xtc__path_keep_stack(struct xtc__path *path, const struct xtc__task *task,
                          struct xtc__part_key key, int64_t ticks);

/* Reports the parts, the longest first. The span began at the tick `origin`, and took `ticks`. */
void xtc__path_read(struct xtc__path *path, const struct xtc__slow_span *span, int64_t origin,
                    int64_t ticks, const struct xtc__record_reader *reader);

#endif
