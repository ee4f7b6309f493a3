/*
 * Opening and closing a simulation, and how a real thread enters and leaves it. A thread is
 * *inside* a simulation while its thread-local seam is that simulation's. Errors are reported as
 * those of the public function named by `call`.
 */
#ifndef XTC_SIM_LIFE_H
#define XTC_SIM_LIFE_H

#include "platforms/poller/syscalls.h"
#include "xtc/sim/simulation.h"

/* Opens a new simulation. On success the caller is inside it, as after one xtc__sim_enter(). */
int xtc__sim_open(const char *call, uint64_t seed, struct xtc__sim **out);

/* Frees a simulation that has no executor left. The caller must be inside, and ends up outside. */
void xtc__sim_close(struct xtc__sim *sim);

/*
 * These calls nest: the thread is inside until it has left as often as it has entered. Entering
 * fails if another thread is inside, or if the caller is inside another simulation.
 */
int xtc__sim_enter(const char *call, struct xtc__sim *sim);
void xtc__sim_leave(struct xtc__sim *sim);

/* Fills in a simulation's seam, except for its pool and its slots. It is defined in seam.c. */
void xtc__sim_seam_init(struct xtc__seam *seam);

/* The seam's `enter`, `leave` and `exec_made` calls (struct xtc__sim_calls). */
int xtc__sim_exec_enter(const char *call, struct xtc_exec *exec);
int xtc__sim_exec_leave(const char *call, struct xtc_exec *exec);
void xtc__sim_exec_made(struct xtc_exec *exec);

extern XTC_HIDDEN const struct xtc__poller_ops xtc__sim_poller_ops;
extern XTC_HIDDEN const struct xtc__syscalls xtc__sim_syscalls;

#endif
