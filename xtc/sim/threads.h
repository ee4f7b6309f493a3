/*
 * Simulated threads. They are coroutines of the one real thread that is inside the simulation, and
 * the first of them is that thread itself. One runs until it blocks or comes to a *switch point*, a
 * place where others may run. The seed then chooses the next.
 */
#ifndef XTC_SIM_THREADS_H
#define XTC_SIM_THREADS_H

#include "xtc/sim/simulation.h"

void xtc__sim_threads_open(struct xtc__sim *sim);

/* Only the first thread may call this, after all of the others have been joined. */
void xtc__sim_threads_free(struct xtc__sim *sim);

/* The seam's `thread_start`, `thread_join` and `thread_self` calls. */
int xtc__sim_thread_start(union xtc__thread_id *out, void *(*main)(void *arg), void *arg,
                          bool quiet);
void xtc__sim_thread_join(union xtc__thread_id id);
union xtc__thread_id xtc__sim_thread_self(void);

/*
 * Blocks the calling thread until xtc__sim_wake() is called with `key`, or until the deadline. With
 * a NULL `key`, it waits only for the deadline.
 */
void xtc__sim_wait(struct xtc__sim *sim, const void *key, int64_t deadline_ns);

/*
 * Like xtc__sim_wait(), but it may end a little after the deadline, as a real sleep does. Use it
 * for the runtime's own timeouts. It is defined in seam.c.
 */
void xtc__sim_sleep(struct xtc__sim *sim, const void *key, int64_t deadline_ns);

/* Makes the thread that has waited longest for `key` ready, if any. It never switches threads. */
void xtc__sim_wake(struct xtc__sim *sim, const void *key);

/*
 * A switch point. It lets `ns` of virtual time pass, and with the given odds the seed stalls the
 * caller or lets another thread run. It does nothing while events are being fired.
 */
void xtc__sim_pass(struct xtc__sim *sim, int64_t ns, struct xtc__sim_odds odds);

/* Lets `ns` of virtual time pass, and then always switches to another thread if one is ready. */
void xtc__sim_yield(struct xtc__sim *sim, int64_t ns);

/* Fires the events that are due, without letting another thread run. */
void xtc__sim_fire_events(struct xtc__sim *sim);

/*
 * Whether the simulator itself is running rather than one of its threads, as when an event fires.
 */
bool xtc__sim_is_scheduling(const struct xtc__sim *sim);

/*
 * Returns where the running thread keeps its host, for xtc__sim_own_host() outside any task. With
 * `of_timer`, it is the host of the timer callback that the thread is running.
 */
void **xtc__sim_thread_host(struct xtc__sim *sim, bool of_timer);

#endif
