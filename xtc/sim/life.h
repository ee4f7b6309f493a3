/* Opening and closing a simulation, and a real thread's going in and out of it. */
#ifndef XTC_SIM_LIFE_H
#define XTC_SIM_LIFE_H

#include "platforms/poller/syscalls.h"
#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

/* The caller is then inside it, with one entry. */
int xtc__sim_open(const char *call, uint64_t seed, struct xtc__sim **out);

/* From inside, once it has no executor. The caller is then outside. */
void xtc__sim_close(struct xtc__sim *sim);

/* Entries nest. */
int xtc__sim_enter(const char *call, struct xtc__sim *sim);
void xtc__sim_leave(struct xtc__sim *sim);

/* In seam.c. Fills in all but the pool and the slots. */
void xtc__sim_seam_init(struct xtc__seam *seam);

/* Entries of that seam. */
int xtc__sim_exec_enter(const char *call, struct xtc_exec *exec);
int xtc__sim_exec_leave(const char *call, struct xtc_exec *exec);
void xtc__sim_exec_made(struct xtc_exec *exec);

extern XTC_HIDDEN const struct xtc__poller_ops xtc__sim_poller_ops;
extern XTC_HIDDEN const struct xtc__syscalls xtc__sim_syscalls;

XTC_END_DECLS

#endif
