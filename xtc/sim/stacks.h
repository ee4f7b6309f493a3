/* The stacks of simulated threads. They are kept for the next simulation, as mapping one is slow.
 */
#ifndef XTC_SIM_STACKS_H
#define XTC_SIM_STACKS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* As much as a real thread has, since timer callbacks and pool jobs run on them. */
enum { XTC__SIM_STACK_BYTES = 8 << 20 };

/* The lowest address of one, or NULL with errno set. */
char *xtc__sim_stack_take(int sim_number);
void xtc__sim_stack_give(int sim_number, char *bottom);

XTC_END_DECLS

#endif
