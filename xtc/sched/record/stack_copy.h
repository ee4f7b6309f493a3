/*
 * A copy of the innermost part of a fiber's stack. Taking one is cheap and needs no lock. Finding
 * the callers in it needs the loader's lock, so a thread that runs no loop does that later.
 */
#ifndef XTC_SCHED_RECORD_STACK_COPY_H
#define XTC_SCHED_RECORD_STACK_COPY_H

#include "platforms/os/interrupt.h"
#include "xtc/sched/task.h"

enum { XTC__STACK_COPY_WORDS_MAX = 2048 };

struct xtc__stack_copy {
    struct xtc__interrupted at;
    size_t n_words;
    uintptr_t *words; /* from `at.sp` up */
};

/*
 * Writes up to XTC_STACK_FRAMES_MAX addresses to `frames`, innermost first, and returns how many.
 * //inspect sets this pointer before any loop runs.
 */
extern XTC_HIDDEN int (*xtc__stack_copy_unwind)(const struct xtc__stack_copy *copy,
                                                uint64_t *frames);

/*
 * Sets `at` and `n_words` for a fiber that has been interrupted at `at`, or for one that has
 * switched away. The caller then sets `words`, and calls xtc__stack_copy_fill(). All three are safe
 * in a signal handler.
 */
void xtc__stack_copy_plan(struct xtc__stack_copy *copy, const struct xtc__task *task,
                          struct xtc__interrupted at);
void xtc__stack_copy_plan_suspended(struct xtc__stack_copy *copy, const struct xtc__task *task);
void xtc__stack_copy_fill(const struct xtc__stack_copy *copy);

#endif
