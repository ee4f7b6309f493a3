/*
 * The list of the threads that a profile samples: each live thread that has run a loop, or belongs
 * to the blocking pool. A thread is added once, and is removed when it exits.
 */
#ifndef XTC_SCHED_RECORD_THREAD_LIST_H
#define XTC_SCHED_RECORD_THREAD_LIST_H

#include "platforms/list.h"
#include "xtc/base/thread.h"

struct xtc__listed_thread {
    struct xtc__list link; /* protected by the list's lock */
    pthread_t thread;
    int id;                            /* the kernel's id for the thread */
    uintptr_t stack_bottom, stack_top; /* see xtc__listed_thread_find() */
    /* The rest belongs to the profiler (inspect/prof/cpu.c). */
    struct xtc__sampler *sampler; /* atomic */
    bool is_sampling;             /* atomic: its signal handler is running */
    bool is_unblocking;           /* atomic: it is unblocking the signal, which may be pending */
    /* Only the thread itself uses `checked_signo` and `was_blocked`. */
    int checked_signo; /* the signal that it has unblocked, or 0 */
    bool was_blocked;
};

/*
 * The profiler sets these functions when it starts, under the list's lock. `thread_changed` is
 * called with that lock held. `poll` is also read atomically, without the lock.
 */
struct xtc__profiler_calls {
    void (*thread_changed)(struct xtc__listed_thread *thread, bool is_added);
    void (*poll)(struct xtc__listed_thread *thread);
};

extern XTC_HIDDEN struct xtc__profiler_calls xtc__profiler_calls;

/*
 * The signal that the profiler samples with, or 0. It is atomic, and changed under the list's lock.
 */
extern XTC_HIDDEN int xtc__profiler_signo;

/* The calling thread's entry, or NULL. Safe in a signal handler. */
struct xtc__listed_thread *xtc__this_listed_thread(void);

/*
 * Adds the calling thread, unless it is listed already. If there is no memory, the thread stays
 * unlisted until a later call.
 */
void xtc__thread_list_add(void);

/* While the list is locked, no thread is added or removed. */
struct xtc__list *xtc__thread_list_lock(void);
void xtc__thread_list_unlock(void);

/*
 * Returns the thread with this id, or NULL. It fills in the bounds of its stack the first time,
 * which for the main thread means reading all of the program's mappings. The list must be locked.
 */
const struct xtc__listed_thread *xtc__listed_thread_find(int id);

/* A listed thread calls this between pieces of work, to follow the profiler's choice of signal. */
static inline void xtc__profiler_poll(void) {
    void (*poll)(struct xtc__listed_thread *) = XTC_PEEK(&xtc__profiler_calls.poll);

    if (XTC_UNLIKELY(poll != NULL) && xtc__this_listed_thread() != NULL) {
        poll(xtc__this_listed_thread());
    }
}

#endif
