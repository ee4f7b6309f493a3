/*
 * What waiting processes cost. Each measure runs in a process, prints its figures, and then checks
 * that every waiting process answers a message.
 */
#ifndef TOOLS_BENCH_LIBXTC_FOOTPRINT_H
#define TOOLS_BENCH_LIBXTC_FOOTPRINT_H

#include <stdint.h>

/* The memory of `n` processes that are parked in xtc_recv(). */
void bench_measure_parked(uint64_t n);

/* The same for `n` that hibernate as soon as they start. */
void bench_measure_hibernate_at_once(uint64_t n);

/* The same for `n` that hibernate once all of them have been parked. */
void bench_measure_hibernate_after_park(uint64_t n);

/* The CPU time that the program uses in `duration_us`, while 1,000 processes are parked. */
void bench_measure_idle(uint64_t duration_us);

#endif
