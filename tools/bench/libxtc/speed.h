/*
 * The timed workloads. Each runs in a process, does `ops` operations, checks its result and returns
 * the nanoseconds that they took.
 */
#ifndef TOOLS_BENCH_LIBXTC_SPEED_H
#define TOOLS_BENCH_LIBXTC_SPEED_H

#include <stdint.h>

int64_t bench_time_yield(uint64_t ops);
int64_t bench_time_pingpong(uint64_t ops);
int64_t bench_time_crossing(uint64_t ops);
int64_t bench_time_ring(uint64_t ops);
int64_t bench_time_fanin(uint64_t ops);
int64_t bench_time_fanin_wait(uint64_t ops);
int64_t bench_time_spawn(uint64_t ops);
int64_t bench_time_timeout(uint64_t ops);
int64_t bench_time_call(uint64_t ops);
int64_t bench_time_mutex(uint64_t ops);

#endif
