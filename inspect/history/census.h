/*
 * The census goes round the task slots, a part at each tick. It learns how old the tasks are, which
 * no task has room to note, and measures their stacks. With a million tasks a round takes a minute.
 */
#ifndef XTC_INSPECT_HISTORY_CENSUS_H
#define XTC_INSPECT_HISTORY_CENSUS_H

#include "platforms/compiler.h"

/* Goes on for at most about 2 ms. `n_ticks` counts the seconds. Calls must not overlap. */
void xtc__census_go_on(uint32_t n_ticks);

#endif
