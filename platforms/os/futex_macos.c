/*
 * Futexes on macOS, through the private calls that libc++'s std::atomic::wait uses. Their public
 * replacements need macOS 14.4.
 */
#include "platforms/os/futex.h"

#include <time.h>

enum { FUTEX_COMPARE_AND_WAIT = 1, FUTEX_KEEP_ERRNO = 0x01000000 };

int __ulock_wait(uint32_t operation, void *address, uint64_t value, uint32_t timeout_us);
int __ulock_wake(uint32_t operation, void *address, uint64_t value);

void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    int64_t left_ns = deadline_ns - (int64_t)clock_gettime_nsec_np(CLOCK_MONOTONIC);
    int64_t left_us = left_ns / 1000 + 1; /* never 0, which means no timeout */

    if (left_ns > 0) {
        (void)__ulock_wait(FUTEX_COMPARE_AND_WAIT | FUTEX_KEEP_ERRNO, word, expected,
                           left_us < UINT32_MAX ? (uint32_t)left_us : UINT32_MAX);
    }
}

void xtc__futex_wake(uint32_t *word) {
    (void)__ulock_wake(FUTEX_COMPARE_AND_WAIT | FUTEX_KEEP_ERRNO, word, 0);
}
