/*
 * How the seed affects a loop's turns: their order, their length, and when a tick comes. These are
 * the seam's `pick` and `computed` calls (struct xtc__sim_calls).
 */
#ifndef XTC_SIM_TURNS_H
#define XTC_SIM_TURNS_H

#include "xtc/sched/loop.h"

struct xtc__task *xtc__sim_pick(struct xtc_loop *loop,
                                struct xtc__task *(*pop)(struct xtc_loop *loop));
bool xtc__sim_computed(struct xtc_loop *loop, bool may_switch);

#endif
