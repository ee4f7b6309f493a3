/* Prints the runtime's own metrics as Prometheus text. */
#ifndef XTC_INSPECT_STATS_FIGURES_H
#define XTC_INSPECT_STATS_FIGURES_H

#include <stdio.h>

#include "platforms/compiler.h"

/* Returns false if memory ran out. */
bool xtc__figures_print(FILE *out);

#endif
