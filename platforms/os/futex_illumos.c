/*
 * illumos has no futex. A waiter takes a seat, which names its word, and sleeps on the seat's
 * semaphore; sem_post() is the one way to wake a thread that a signal handler may use. A post that
 * comes late makes the seat's next wait return early, which is allowed.
 */
#include "platforms/os/futex.h"

#include <errno.h>
#include <semaphore.h>
#include <time.h>

enum { FUTEX_N_SEATS = 1024, FUTEX_STANDING_NS = 1000000, FUTEX_NS_PER_SEC = 1000000000 };

struct futex_seat {
    uint32_t *word; /* atomic; NULL unless its thread may sleep */
    bool is_taken;  /* atomic */
    bool has_semaphore;
    sem_t semaphore;
};

static struct futex_seat futex_seats[FUTEX_N_SEATS];

static struct futex_seat *futex_take_seat(void) {
    for (struct futex_seat *seat = futex_seats; seat < futex_seats + FUTEX_N_SEATS; seat++) {
        if (!XTC_PEEK(&seat->is_taken) && !XTC_SWAP(&seat->is_taken, true, ACQUIRE)) {
            if (!seat->has_semaphore) {
                (void)sem_init(&seat->semaphore, 0, 0);
                seat->has_semaphore = true;
            }
            return seat;
        }
    }
    return NULL;
}

/* The time until the deadline, but at most `most_ns`. */
static struct timespec futex_time_left(int64_t deadline_ns, int64_t most_ns) {
    struct timespec now;
    int64_t left_ns;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    left_ns = deadline_ns - ((int64_t)now.tv_sec * FUTEX_NS_PER_SEC + now.tv_nsec);
    left_ns = left_ns < 0 ? 0 : left_ns < most_ns ? left_ns : most_ns;
    return (struct timespec){left_ns / FUTEX_NS_PER_SEC, left_ns % FUTEX_NS_PER_SEC};
}

void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    int saved_errno = errno;
    struct futex_seat *seat = futex_take_seat();
    struct timespec left = futex_time_left(
        deadline_ns, seat != NULL ? INT64_C(3600) * FUTEX_NS_PER_SEC : FUTEX_STANDING_NS);

    if (seat == NULL) {
        (void)nanosleep(&left, NULL);
    } else {
        XTC_STORE(&seat->word, word, SEQ_CST);
        if (XTC_LOAD(word, SEQ_CST) == expected) {
            (void)sem_reltimedwait_np(&seat->semaphore, &left);
        }
        XTC_STORE(&seat->word, NULL, RELAXED);
        XTC_STORE(&seat->is_taken, false, RELEASE);
    }
    errno = saved_errno;
}

/* With the fence, either the waiter sees the caller's change to the word, or this sees the seat. */
void xtc__futex_wake(uint32_t *word) {
    int saved_errno = errno;

    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (struct futex_seat *seat = futex_seats; seat < futex_seats + FUTEX_N_SEATS; seat++) {
        if (XTC_LOAD(&seat->word, ACQUIRE) == word) {
            (void)sem_post(&seat->semaphore);
        }
    }
    errno = saved_errno;
}
