/* What the seed does to a loop's turns. These are entries of struct xtc__sim_calls. */
#ifndef XTC_SIM_TURNS_H
#define XTC_SIM_TURNS_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

struct xtc__task *xtc__sim_pick(struct xtc_loop *loop,
                                struct xtc__task *(*pop)(struct xtc_loop *loop));
bool xtc__sim_computed(struct xtc_loop *loop, bool may_switch);

XTC_END_DECLS

#endif
