/* The calling thread's record. Fetch it anew after anything that may switch fibers. */
#ifndef XTC_BASE_THREAD_H
#define XTC_BASE_THREAD_H

#include <pthread.h>

#include "platforms/compiler.h"
#include "platforms/cpu/tls.h"

XTC_BEGIN_DECLS

union xtc__thread_id {
    pthread_t real;
    void *simulated;
};

/* Something that a layer above keeps for a thread or a task, and releases when that ends. */
struct xtc__finalizer {
    void (*run)(struct xtc__finalizer *self);
    struct xtc__finalizer *next;
};

/*
 * The few thread-locals that hot paths read, kept together so that one address reaches them all.
 * This package never looks behind the pointers. A module keeps any others by itself.
 */
struct xtc__thread {
    /* Each simulated thread has its own values of these (xtc/sim/threads.c). */
    struct xtc__task *task;       /* the one that is running, or NULL */
    struct xtc_loop *loop;        /* the loop that this thread is running, or NULL */
    const struct xtc__seam *seam; /* of that loop, or of a simulation; NULL means the real one */
    struct xtc__error *error;     /* made at the first failure outside a fiber */
    struct xtc__finalizer *locks; /* made at the first lock that is taken outside a task */
    bool outside_runtime;         /* atomic; see xtc__runtime_enter() */
    bool is_of_pool;
    uint8_t locks_held[14]; /* how many spinlocks of each rank; debug builds only */

    /* The threads of a simulation share these with the real thread that they run on. */
    struct xtc__cache *cache; /* the allocator's; made at the first allocation */
    struct xtc__finalizer *finalizers;
    uint64_t serial;     /* see xtc__thread_serial() */
    bool error_was_lost; /* its last failure found no memory for `error` */
    bool exit_hooked;
    bool is_background;
};

XTC_TLS_DECLARE(struct xtc__thread, xtc__this_thread)

/* Reads one of its pointers. */
#define XTC_THREAD(field) XTC_TLS_LOAD(struct xtc__thread, xtc__this_thread, field)

/*
 * Comes before the library touches anything that another fiber of this thread could. A tick
 * switches fibers only while `outside_runtime` is set, which opening a preemption region does.
 * Nothing sets it when a call returns, since that would cost every hot path its tail calls.
 */
static inline void xtc__runtime_enter(void) {
    XTC_TLS_CLEAR(struct xtc__thread, xtc__this_thread, outside_runtime);
}

/* A number for the calling thread, never 0. Unlike a pthread_t, no later thread gets the same. */
uint64_t xtc__thread_serial(void);

/* Has the calling thread's parts released when it exits. False if the system has no room. */
bool xtc__thread_hook_exit(struct xtc__thread *thread);

/*
 * Has `run(finalizer)` called when the calling thread exits, the latest first. It does nothing if
 * that is arranged already, so `finalizer` must start zeroed. False if the system has no room.
 */
bool xtc__at_thread_exit(struct xtc__finalizer *finalizer, void (*run)(struct xtc__finalizer *));

/* Releases the parts that a simulated thread has too: its locks and its last error. */
void xtc__thread_release_own(struct xtc__thread *thread);

/*
 * Starts a thread of the library's, which takes no signal but those of its own faults. Returns 0 or
 * an errno.
 */
int xtc__thread_start(pthread_t *thread, void *(*main)(void *arg), void *arg);

XTC_END_DECLS

#endif
