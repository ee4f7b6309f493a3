/*
 * The stacks of simulated threads. Mapping one is slow, so they are kept for the next simulation.
 */
#ifndef XTC_SIM_STACKS_H
#define XTC_SIM_STACKS_H

#include "platforms/compiler.h"

/* This is the size of a real thread's stack, since timer callbacks and pool jobs run on it. */
enum { XTC__SIM_STACK_BYTES = 8 << 20 };

/* Returns the lowest address of a stack, or NULL with errno set. */
char *xtc__sim_stack_take(int sim_number);
void xtc__sim_stack_give(int sim_number, char *bottom);

#endif
