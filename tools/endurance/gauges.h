/*
 * What must stay flat. Each gauge is read between waves, and its lowest reading in the last quarter
 * of the run is compared with its lowest in the second. The first quarter fills the pools, and a
 * lowest reading leaves out what an onlooker holds for a moment.
 */
#ifndef TOOLS_ENDURANCE_GAUGES_H
#define TOOLS_ENDURANCE_GAUGES_H

#include <stdint.h>

void gauges_read(int64_t elapsed_ns);

/* Fails if one has grown. */
void gauges_check(void);

/* Adds both readings of each to the line on stdout. */
void gauges_print(void);

#endif
