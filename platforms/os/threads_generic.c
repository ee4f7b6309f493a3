/*
 * Stubs for systems other than Linux. POSIX offers none of this, so each function gives the result
 * that platforms/os/os.h specifies for "unknown".
 */
#include "platforms/os/os.h"

uint32_t xtc__os_current_cpu(void) {
    return 0;
}

void xtc__os_wake_promptly(void) {}

int xtc__os_n_threads_after_main(void) {
    return -1;
}

int xtc__os_n_threads(void) {
    return -1;
}
