/*
 * Simulated threads: coroutines of the one real thread, of which the first is that thread itself.
 * One runs until it blocks or comes to a switch point, and the seed picks the next.
 */
#ifndef XTC_SIM_THREADS_H
#define XTC_SIM_THREADS_H

#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

void xtc__sim_threads_open(struct xtc__sim *sim);

/* The first thread, once the others are joined. */
void xtc__sim_threads_free(struct xtc__sim *sim);

/* For the seam. */
int xtc__sim_thread_start(union xtc__thread_id *out, void *(*main)(void *arg), void *arg,
                          bool quiet);
void xtc__sim_thread_join(union xtc__thread_id id);
union xtc__thread_id xtc__sim_thread_self(void);

/* Blocks until xtc__sim_wake() has `key`, which may be NULL, or until the deadline. */
void xtc__sim_wait(struct xtc__sim *sim, const void *key, int64_t deadline_ns);

/* In seam.c. The same for a timeout of the runtime's, which may end a little late. */
void xtc__sim_sleep(struct xtc__sim *sim, const void *key, int64_t deadline_ns);

/* Wakes one of those who wait for `key`. It never switches. */
void xtc__sim_wake(struct xtc__sim *sim, const void *key);

/* The caller has run for `ns`, and the seed may now stall it or let another run. */
void xtc__sim_pass(struct xtc__sim *sim, int64_t ns, struct xtc__sim_odds odds);

/* The same, but another does run if any can. */
void xtc__sim_give_way(struct xtc__sim *sim, int64_t ns);

/* Fires those that are due, and lets no other thread run. */
void xtc__sim_fire_events(struct xtc__sim *sim);

/* True between threads, as when an event fires. */
bool xtc__sim_is_scheduling(const struct xtc__sim *sim);

/* The running thread's part of xtc__sim_own_host(): its own, or its timer callback's. */
void **xtc__sim_thread_host(struct xtc__sim *sim, bool of_timer);

XTC_END_DECLS

#endif
