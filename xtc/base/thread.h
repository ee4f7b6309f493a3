/* The library's one thread-local. Fetch it anew after anything that may switch fibers. */
#ifndef XTC_BASE_THREAD_H
#define XTC_BASE_THREAD_H

#include <pthread.h>

#include "platforms/compiler.h"
#include "platforms/tls.h"

XTC_BEGIN_DECLS

union xtc__thread_id {
    pthread_t real;
    void *simulated;
};

/* A simulator's threads share one of these, and each brings its own values (xtc/sim/threads.c). */
struct xtc__thread {
    struct xtc__task *task;          /* the one that is running, or NULL */
    struct xtc_loop *loop;           /* the loop that this thread is running, or NULL */
    struct xtc__cache *cache;        /* made at the first allocation */
    const struct xtc__seam *seam;    /* that loop's, or a simulation's; NULL is the real world */
    struct xtc__error *error;        /* made at the first failure outside a fiber */
    struct xtc__holder *holder;      /* made at the first lock taken outside a task */
    struct xtc__tick *tick;          /* made when it first needs a timer */
    struct xtc__crew_member *member; /* made when it first runs a loop or joins the pool */
    struct xtc__sim_sweep *sweep;    /* the sweep or the check that it is making, or NULL */
    void *signal_stack;              /* ours, if the thread had none when it first ran a loop */
    uint64_t serial;                 /* see xtc__thread_serial() */
    bool outside_runtime;            /* atomic; see xtc__runtime_enter() */
    bool error_was_lost;             /* its last failure found no memory for `error` */
    bool signal_stack_checked;
    bool exit_hooked;
    bool is_of_pool;
    bool is_background;
    struct xtc__virtual_tick {
        int64_t armed_ns;
        uint64_t n_ticks;
    } virtual_tick;         /* in place of `tick`, in a simulation */
    uint8_t locks_held[14]; /* by rank; debug builds only */
};

XTC_TLS_DECLARE(struct xtc__thread, xtc__this_thread)

/* Reads one of its pointers. */
#define XTC_THREAD(field) XTC_TLS_LOAD(struct xtc__thread, xtc__this_thread, field)

/*
 * Comes before the library touches anything that another fiber of this thread could. A tick
 * switches fibers only while `outside_runtime` is set, which opening a preemption region does.
 * Nothing sets it when a call returns, since that would cost every hot path its tail calls.
 */
XTC_INLINE void xtc__runtime_enter(void) {
    XTC_TLS_CLEAR(struct xtc__thread, xtc__this_thread, outside_runtime);
}

/* A number for the calling thread, never 0. Unlike a pthread_t, no later thread gets the same. */
uint64_t xtc__thread_serial(void);

/* Has the calling thread's parts released when it exits. False if the system has no room. */
bool xtc__thread_hook_exit(struct xtc__thread *thread);

/* Releases the parts that a simulated thread has too: its locks and its last error. */
void xtc__thread_release_own(struct xtc__thread *thread);

/*
 * Starts a thread of the library's, which takes no signal but those of its own faults. Returns 0 or
 * an errno.
 */
int xtc__thread_start(pthread_t *thread, void *(*main)(void *arg), void *arg);

XTC_END_DECLS

#endif
