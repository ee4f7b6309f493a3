/* A simulated run of an executor: its limit on steps, and how the simulator ends it. */
#ifndef XTC_SIM_RUN_H
#define XTC_SIM_RUN_H

#include "xtc/sim/simulation.h"

/* Uses up one step. If none is left, it tells the run to stop and returns false. */
bool xtc__sim_take_step(struct xtc__sim *sim);

/*
 * Called when no simulated thread can ever run again. It stops the run, which makes a thread ready.
 * If there is no run to stop, it ends the program.
 */
void xtc__sim_stuck(struct xtc__sim *sim);

/* Ends the program, saying `why` the simulation cannot return to its caller. */
XTC_NORETURN void xtc__sim_give_up(const struct xtc__sim *sim, const char *why);

/*
 * Returns the result of a run that has ended: XTC_OK, XTC_E_AGAIN if the steps ran out, or
 * XTC_E_DEADLK, in which case it also reports the stuck tasks.
 */
int xtc__sim_verdict(const char *call, struct xtc_exec *exec);

/*
 * Reports each stuck task of `exec`, and returns how many there are. `exec` must not be running. It
 * is defined in deadlock.c.
 */
uint64_t xtc__sim_report_deadlock(struct xtc__sim *sim, struct xtc_exec *exec);

#endif
