/*
 * The library's per-thread state. A fiber may resume on another thread, so call xtc__this_thread()
 * again after anything that may switch fibers.
 */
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

/*
 * A callback that releases something which a higher layer keeps for a thread or a task. It runs
 * when that thread or task ends.
 */
struct xtc__finalizer {
    void (*run)(struct xtc__finalizer *self);
    struct xtc__finalizer *next;
};

/*
 * The few thread-locals that hot paths read, kept together so that one address reaches them all.
 * This package never dereferences the pointers to higher layers' types. A module that needs other
 * thread-locals declares its own.
 */
struct xtc__thread {
    /* Each simulated thread has its own values of the fields in this group (xtc/sim/threads.c). */
    struct xtc__task *task;       /* the running task, or NULL */
    struct xtc_loop *loop;        /* the loop that this thread is running, or NULL */
    const struct xtc__seam *seam; /* the loop's or the simulation's; NULL means the real one */
    struct xtc__error *error;     /* made at the first failure outside a fiber */
    struct xtc__finalizer *locks; /* made at the first lock that is taken outside a task */
    bool outside_runtime;         /* atomic; see xtc__runtime_enter() */
    bool is_of_pool;              /* this is a thread of the blocking pool */
    uint8_t locks_held[14];       /* how many spinlocks of each rank; debug builds only */

    /* Simulated threads share the fields in this group with the real thread that they run on. */
    struct xtc__cache *cache; /* the allocator's; made at the first allocation */
    struct xtc__finalizer *finalizers;
    uint64_t random_state; /* for the choices of xtc_select() */
    uint64_t serial;       /* see xtc__thread_serial() */
    bool error_was_lost;   /* there was no memory for `error` at the last failure */
    bool exit_hooked;
    bool is_background;
};

XTC_TLS_DECLARE(struct xtc__thread, xtc__this_thread)

/* Reads a pointer field of the calling thread's struct xtc__thread. */
#define XTC_THREAD(field) XTC_TLS_LOAD(struct xtc__thread, xtc__this_thread, field)

/*
 * Call this before touching anything that another fiber of this thread could also touch. It clears
 * `outside_runtime`, and a preemption tick switches fibers only while that is set. Opening a
 * preemption region sets it. Library calls do not set it again when they return, since that would
 * prevent tail calls on every hot path.
 */
static inline void xtc__runtime_enter(void) {
    XTC_TLS_CLEAR(struct xtc__thread, xtc__this_thread, outside_runtime);
}

/*
 * Returns a number, never 0, that identifies the calling thread. Unlike a pthread_t, it is never
 * reused for a later thread.
 */
uint64_t xtc__thread_serial(void);

/*
 * Arranges for the calling thread's locks, error record and finalizers to be released when it
 * exits. `thread` is the caller's own record. Returns false if the system lacks the resources.
 */
bool xtc__thread_hook_exit(struct xtc__thread *thread);

/*
 * Arranges for `run(finalizer)` to be called when the calling thread exits. The last to be
 * registered runs first. `finalizer` must start zeroed, and registering it again does nothing.
 * Returns false if the system lacks the resources.
 */
bool xtc__at_thread_exit(struct xtc__finalizer *finalizer, void (*run)(struct xtc__finalizer *));

/*
 * Releases a thread's locks and its error record. These are the parts that a simulated thread does
 * not share with its real thread, so the simulator calls this too.
 */
void xtc__thread_release_own(struct xtc__thread *thread);

/*
 * Starts a thread for the library's own use. It blocks every signal except those that its own
 * faults raise. Returns 0 or an errno.
 */
int xtc__thread_start(pthread_t *thread, void *(*main)(void *arg), void *arg);

XTC_END_DECLS

#endif
