/*
 * A *capture* is a raw sample: the task or thread that was sampled, and a copy of the innermost
 * part of its stack. Finding the callers takes locks, so that is done later, outside any signal
 * handler (unwind.h).
 */
#ifndef XTC_INSPECT_PROF_CAPTURE_H
#define XTC_INSPECT_PROF_CAPTURE_H

#include "platforms/os/interrupt.h"
#include "xtc/sched/task.h"

enum {
    XTC__CAPTURE_FRAMES_MAX = 127, /* as many as perf reads by default */
    XTC__CAPTURE_STACK_WORDS = 2048,
    XTC__CAPTURE_NAME_BYTES = 96,
};

/* A thread's `who` is its id with this bit set. No task's token has the bit. */
#define XTC__WHO_THREAD (UINT64_C(1) << 63)

struct xtc__capture {
    uint32_t bytes; /* the capture's size, with the `words` that are used */
    /* How many identical samples the capture stands for. */
    uint32_t n_copies;
    uint64_t who;
    int64_t time_ns;
    int64_t period_ns;
    uint32_t cpu;
    uint16_t n_stack_words;
    uint16_t n_frames;
    bool is_in_span; /* it is of a task in a span that is named xtc__capture_span */
    /* If this is not 0, it is shown as an extra innermost frame, called from `at.pc`. */
    uintptr_t leaf;
    struct xtc__interrupted at;
    char name[XTC__CAPTURE_NAME_BYTES]; /* empty if it was not safe to read */
    /*
     * First come `n_stack_words` words of the stack, from `at.sp` up. Then come two words for each
     * of the `n_frames` frames beyond that copy, which were found by following frame pointers: the
     * frame's address and its return address.
     */
    uintptr_t words[];
};

enum {
    XTC__CAPTURE_BYTES_MAX =
        sizeof(struct xtc__capture) +
        sizeof(uintptr_t) * (XTC__CAPTURE_STACK_WORDS + 2 * XTC__CAPTURE_FRAMES_MAX),
};

/*
 * While a profile keeps only the samples of one name of span, the address of that name. Otherwise
 * it is 0. It is atomic.
 */
extern XTC_HIDDEN uintptr_t xtc__capture_span;

/* All of the functions below are safe in a signal handler. */

/*
 * Copies the stack from `capture->at.sp` towards `top`, and sets `bytes`. A `top` of 0 means that
 * nothing may be read.
 */
void xtc__capture_stack(struct xtc__capture *capture, uintptr_t top);

/*
 * Copies a running thread's stack from `capture->at.sp`, which may lie in the stack of `task` or in
 * the thread's own. `task` may be NULL. Returns whether the sample belongs to `task`. During a
 * switch it does not, because the thread is still on the previous task's stack.
 */
bool xtc__capture_running(struct xtc__capture *capture, const struct xtc__task *task,
                          uintptr_t thread_bottom, uintptr_t thread_top);

/*
 * Sets `at` from the saved registers of a fiber that is not running, and copies its stack. Returns
 * false if it has no stack.
 */
bool xtc__capture_suspended(struct xtc__capture *capture, const struct xtc__task *task);

/* Whether the task's innermost span is named xtc__capture_span. Its stack must stay mapped. */
bool xtc__capture_is_in_span(const struct xtc__task *task);

/* Sets `who` and `name` for a sample of a loop's thread that belongs to no task. */
void xtc__capture_loop_thread(struct xtc__capture *capture, int thread_id,
                              const struct xtc_loop *loop);

/*
 * Sets `who`, `name` and `is_in_span` from the task. Call it on the task's own thread, or while the
 * task is parked and its state word is locked. Only a crash dump takes the risk of calling it
 * otherwise.
 */
void xtc__capture_task(struct xtc__capture *capture, const struct xtc__task *task);

#endif
