/* The machine and the runtime's use of it. */
#ifndef XTC_RUNTIME_H
#define XTC_RUNTIME_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
/* g++ -Wshadow objects to a function that is named as its struct is. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#endif

typedef struct xtc_runtime_info {
    int n_loops;            /* loops that exist, standalone or in executors */
    int n_cpus_online;      /* logical CPUs */
    int n_cpus_perf;        /* of those, performance cores: all, where there is one kind */
    int n_cpus_effic;       /* and efficiency cores */
    int numa_nodes;         /* at least 1 */
    int64_t mem_cap_bytes;  /* as set by xtc_mem_set_cap(); 0 is no cap */
    int64_t mem_used_bytes; /* what counts against the cap, whether or not one is set */
    uint64_t reserved[8];
} xtc_runtime_info_t;

XTC_API int xtc_runtime_info(xtc_runtime_info_t *out);

/*
 * The probe backend that the library was built with: "none", "sdt" or "dtrace". A build with
 * probes=auto reports the one that it chose. The string is static; any thread may call this.
 */
XTC_API const char *xtc_probes_mode(void);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
