/*
 * A sample as it is taken: who, and a copy of the top of its stack. Finding the callers takes
 * locks, so that is left to the profiler's own thread.
 */
#ifndef XTC_INSPECT_PROF_CAPTURE_H
#define XTC_INSPECT_PROF_CAPTURE_H

#include "platforms/os/interrupt.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

enum {
    XTC__CAPTURE_FRAMES_MAX = 127, /* as many as perf reads by default */
    XTC__CAPTURE_STACK_WORDS = 2048,
    XTC__CAPTURE_NAME_BYTES = 96,
};

/* `who` for a thread is this and its id. No task's token has the bit. */
#define XTC__WHO_THREAD (UINT64_C(1) << 63)

struct xtc__capture {
    uint32_t bytes; /* with the words that are used */
    uint32_t n_copies;
    uint64_t who;
    int64_t time_ns;
    int64_t period_ns;
    uint32_t cpu;
    uint16_t n_stack_words;
    uint16_t n_frames;
    uintptr_t leaf; /* if not 0, an address to show above `at.pc` */
    struct xtc__interrupted at;
    char name[XTC__CAPTURE_NAME_BYTES]; /* empty if it could not be read just then */
    /*
     * The stack from `at.sp` up. Then each frame that lies past that copy, by frame pointers: its
     * address and its return address.
     */
    uintptr_t words[];
};

enum {
    XTC__CAPTURE_BYTES_MAX =
        sizeof(struct xtc__capture) +
        sizeof(uintptr_t) * (XTC__CAPTURE_STACK_WORDS + 2 * XTC__CAPTURE_FRAMES_MAX),
};

/* The rest is safe in a signal handler. */

/* Copies from `at.sp` towards `top`, which is 0 if nothing may be read. It sets `bytes`. */
void xtc__capture_stack(struct xtc__capture *capture, uintptr_t top);

/*
 * From `at.sp`, in the stack of `task`, which may be NULL, or else in its thread's own. False if
 * this is not the work of `task`: in a switch, the stack is still the last one's.
 */
bool xtc__capture_running(struct xtc__capture *capture, const struct xtc__task *task,
                          uintptr_t thread_bottom, uintptr_t thread_top);

/* Sets `at` and copies the stack of a fiber that has left it. False if it has none. */
bool xtc__capture_suspended(struct xtc__capture *capture, const struct xtc__task *task);

/* On the task's own thread, or while it is parked and its word is locked. */
void xtc__capture_task(struct xtc__capture *capture, const struct xtc__task *task);

XTC_END_DECLS

#endif
