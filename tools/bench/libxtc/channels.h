/* The workloads of channels, select and groups. Each returns the time that `ops` operations took.
 */
#ifndef TOOLS_BENCH_LIBXTC_CHANNELS_H
#define TOOLS_BENCH_LIBXTC_CHANNELS_H

#include <stdint.h>

int64_t bench_time_rendezvous(uint64_t ops);
int64_t bench_time_mpmc(uint64_t ops);
int64_t bench_time_select(uint64_t ops);
int64_t bench_time_group(uint64_t ops);
int64_t bench_time_forkjoin(uint64_t ops);

#endif
