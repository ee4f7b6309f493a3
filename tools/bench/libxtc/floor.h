/* What the machine allows. They are called as the workloads of speed.h are. */
#ifndef TOOLS_BENCH_LIBXTC_FLOOR_H
#define TOOLS_BENCH_LIBXTC_FLOOR_H

#include <stdint.h>

/* A switch between two stacks, with no scheduler. */
int64_t bench_time_switch(uint64_t ops);

/* A cache line's round trip between two threads that spin. */
int64_t bench_time_cacheline(uint64_t ops);

#endif
