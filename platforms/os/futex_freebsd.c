#include "platforms/os/futex.h"

#include <errno.h>
#include <sys/types.h>
#include <sys/umtx.h>
#include <time.h>

/* For this operation, _umtx_op() takes the size of the timeout in its first pointer argument. */
void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    struct _umtx_time deadline = {
        {deadline_ns / 1000000000, deadline_ns % 1000000000}, UMTX_ABSTIME, CLOCK_MONOTONIC};
    bool is_timed = deadline_ns != INT64_MAX;
    int saved_errno = errno;

    (void)_umtx_op(word, UMTX_OP_WAIT_UINT_PRIVATE, expected,
                   (void *)(uintptr_t)(is_timed ? sizeof deadline : 0),
                   is_timed ? &deadline : NULL);
    errno = saved_errno;
}

void xtc__futex_wake(uint32_t *word) {
    int saved_errno = errno;

    (void)_umtx_op(word, UMTX_OP_WAKE_PRIVATE, 1, NULL, NULL);
    errno = saved_errno;
}
