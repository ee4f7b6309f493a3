#include "platforms/os/futex.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "platforms/cpu/sanitizer.h"

/* From <linux/futex.h>, which a musl toolchain may lack. */
enum { FUTEX_OP_WAKE = 1, FUTEX_OP_WAIT_BITSET = 9, FUTEX_OP_PRIVATE = 128 };

void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    struct timespec deadline = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    /*
     * TSan delays signal handlers until the wait returns, and the kernel restarts an untimed wait
     * after a signal. So under TSan every wait is timed.
     */
    bool is_timed = deadline_ns != INT64_MAX || XTC_UNDER_TSAN;
    int saved_errno = errno;

    /* The bitset form takes an absolute time, so a stream of signals cannot stretch the wait. */
    (void)syscall(SYS_futex, word, FUTEX_OP_WAIT_BITSET | FUTEX_OP_PRIVATE, expected,
                  is_timed ? &deadline : NULL, NULL, UINT32_MAX);
    errno = saved_errno;
}

void xtc__futex_wake(uint32_t *word) {
    int saved_errno = errno;

    (void)syscall(SYS_futex, word, FUTEX_OP_WAKE | FUTEX_OP_PRIVATE, 1, NULL, NULL, 0);
    errno = saved_errno;
}

int64_t xtc__futex_slack_ns(void) {
    int slack_ns = prctl(PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L);

    return slack_ns > 0 ? slack_ns : 0;
}
