/* A run: its steps, and how the simulator ends it. */
#ifndef XTC_SIM_RUN_H
#define XTC_SIM_RUN_H

#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

/* False, with the run told to stop, if none is left. */
bool xtc__sim_take_step(struct xtc__sim *sim);

/* No thread can ever go on. It stops the run, which readies one, or else ends the program. */
void xtc__sim_stuck(struct xtc__sim *sim);

/* Ends the program, saying `why` the simulation cannot return to its caller. */
XTC_NORETURN void xtc__sim_give_up(const struct xtc__sim *sim, const char *why);

/* For the seam. */
int xtc__sim_verdict(const char *call, struct xtc_exec *exec);

/* In deadlock.c. Reports the tasks of `exec`, which is not running, and returns their number. */
uint64_t xtc__sim_report_deadlock(struct xtc__sim *sim, struct xtc_exec *exec);

XTC_END_DECLS

#endif
