#include "tools/bench/libxtc/usage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "tools/bench/libxtc/harness.h"

#define STATUS_PATH "/proc/self/status"

static int64_t status_bytes(const char *field) {
    FILE *status = fopen(STATUS_PATH, "r");
    if (status == NULL) {
        bench_fail(STATUS_PATH, "cannot open it");
    }
    char line[256];
    int64_t kib = -1;
    while (kib < 0 && fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, field, strlen(field)) == 0) {
            kib = strtoll(line + strlen(field), NULL, 10);
        }
    }
    (void)fclose(status);
    if (kib < 0) {
        bench_fail(field, "not in " STATUS_PATH);
    }
    return kib * 1024;
}

bench_memory_t bench_memory_usage(void) {
    return (bench_memory_t){
        .resident_bytes = status_bytes("VmRSS:"),
        .page_table_bytes = status_bytes("VmPTE:"),
    };
}

bench_cpu_t bench_cpu_usage(void) {
    struct timespec used;
    struct rusage usage;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) != 0 ||
        getrusage(RUSAGE_SELF, &usage) != 0) {
        bench_fail("CPU usage", "the system does not give it");
    }
    return (bench_cpu_t){.time_ns = used.tv_sec * XTC_SEC + used.tv_nsec, .sleeps = usage.ru_nvcsw};
}
