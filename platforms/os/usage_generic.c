/* POSIX offers none of usage.h, so each function gives the result for "unknown". */
#include "platforms/os/usage.h"

bool xtc__os_thread_is_blocked(int thread_id, struct xtc__blocked *out) {
    (void)thread_id, (void)out;
    return false;
}

const char *xtc__os_syscall_name(int syscall) {
    (void)syscall;
    return NULL;
}

int64_t xtc__os_thread_cpu_ns(int thread_id) {
    (void)thread_id;
    return -1;
}

int64_t xtc__os_thread_cpu_wait_ns(int thread_id) {
    (void)thread_id;
    return -1;
}

int64_t xtc__os_own_page_faults(void) {
    return -1;
}

int64_t xtc__os_resident_bytes(void) {
    return -1;
}

int64_t xtc__os_n_descriptors(void) {
    return -1;
}

uintptr_t xtc__os_first_resident(uintptr_t start, size_t bytes) {
    return start + bytes;
}
