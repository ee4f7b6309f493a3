/* Prints the history and the spans as metrics. */
#ifndef XTC_INSPECT_STATS_REMEMBERED_H
#define XTC_INSPECT_STATS_REMEMBERED_H

#include <stdbool.h>
#include <stdio.h>

/* Returns false if memory ran out. */
bool xtc__remembered_print(FILE *out);

#endif
