/*
 * Fires the probes by hand, in orders that a real program reaches only by chance. The gaps are at
 * least 70 ms. Task 1 has its wake latched as it parks, and goes on on another thread. Task 2 gets
 * a stray latched wake, and then its own. Task 3 has its wake latched, and never resumes.
 */
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#include "probes/codes.h"
#include "probes/probes.h"

enum { LOCK = 0x1000 };

static void gap(void) {
    struct timespec left = {0, 70000000};

    while (nanosleep(&left, &left) != 0) {
    }
}

__attribute__((noinline)) static void park(uintptr_t task, int reason) {
    XTC_PROBE(FIBER_PARK, task, reason, (uintptr_t)0);
    (void)task, (void)reason;
}

__attribute__((noinline)) static void wake(uintptr_t task, int how) {
    XTC_PROBE(FIBER_WAKE, task, 0, how);
    (void)task, (void)how;
}

__attribute__((noinline)) static void resume(uintptr_t task, int reason) {
    XTC_PROBE(FIBER_RESUME, task, reason, (uintptr_t)0);
    (void)task, (void)reason;
}

static void *go_on_elsewhere(void *unused) {
    resume(1, XTC__WHY_SYNC);
    XTC_PROBE(LOCK_WAIT_DONE, (uintptr_t)LOCK, XTC__LOCK_AMUTEX, 0, (uintptr_t)1);
    return unused;
}

int main(void) {
    pthread_t thread;

    /* A script attaches only if each of its probes has a site. */
    XTC_PROBE(TIMER_ARM, (uintptr_t)1, (int64_t)0, (uintptr_t)0);
    XTC_PROBE(TIMER_FIRE, (uintptr_t)1, (int64_t)0, (int64_t)0);
    XTC_PROBE(TIMER_CANCEL, (uintptr_t)2);

    XTC_PROBE(LOCK_WAIT_START, (uintptr_t)LOCK, XTC__LOCK_AMUTEX, 0, (uintptr_t)1);
    park(1, XTC__WHY_SYNC);
    gap();
    wake(1, XTC__HOW_LATCHED);
    gap();
    if (pthread_create(&thread, NULL, go_on_elsewhere, NULL) != 0 ||
        pthread_join(thread, NULL) != 0) {
        return 1;
    }

    park(2, XTC__WHY_FUTURE);
    wake(2, XTC__HOW_LATCHED);
    gap();
    wake(2, XTC__HOW_REMOTE);
    resume(2, XTC__WHY_FUTURE);
    wake(2, XTC__HOW_LATCHED);

    /* Like a program that calls the pool and no file operation, this has no aio probe. */
    XTC_PROBE(BLOCKING_START, (uintptr_t)1);
    XTC_PROBE(BLOCKING_DONE, (uintptr_t)1, 0);

    park(3, XTC__WHY_MAILBOX);
    wake(3, XTC__HOW_LATCHED);
    return 0;
}
