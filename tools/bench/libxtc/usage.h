/* What Linux says that this program uses, over all its threads. */
#ifndef TOOLS_BENCH_LIBXTC_USAGE_H
#define TOOLS_BENCH_LIBXTC_USAGE_H

#include <stdint.h>

typedef struct bench_memory {
    int64_t resident_bytes;
    int64_t page_table_bytes;
} bench_memory_t;

typedef struct bench_cpu {
    int64_t time_ns;
    int64_t sleeps; /* times that a thread has blocked in the kernel */
} bench_cpu_t;

bench_memory_t bench_memory_usage(void);
bench_cpu_t bench_cpu_usage(void);

#endif
