/* The workloads that mix several costs. They are called as those of speed.h are. */
#ifndef TOOLS_BENCH_LIBXTC_MIXED_H
#define TOOLS_BENCH_LIBXTC_MIXED_H

#include <stdint.h>

int64_t bench_time_tree(uint64_t ops);
int64_t bench_time_pairs(uint64_t ops);
int64_t bench_time_uneven(uint64_t ops);
int64_t bench_time_4k(uint64_t ops);
int64_t bench_time_64k(uint64_t ops);

/* Returns the lateness at p99 of `ops` sleeps. */
int64_t bench_timer_lateness(uint64_t ops);

/* Returns the CPU time of the whole program over `ops` messages that come a millisecond apart. */
int64_t bench_trickle_cpu(uint64_t ops);

#endif
