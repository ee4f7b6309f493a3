/*
 * illumos has no futex, so this emulates one. A waiting thread takes an entry in a table, stores
 * the address of its word there, and sleeps on the entry's semaphore. Semaphores are used because
 * sem_post() is the only way to wake a thread that is safe in a signal handler. A post that comes
 * late makes the entry's next wait return early, which is allowed. If the table is full, the thread
 * just sleeps briefly.
 */
#include "platforms/os/futex.h"

#include <errno.h>
#include <semaphore.h>
#include <time.h>

#include "platforms/os/cancel.h"

enum { FUTEX_N_ENTRIES = 1024, FUTEX_NO_ENTRY_SLEEP_NS = 1000000, FUTEX_NS_PER_SEC = 1000000000 };

struct futex_entry {
    uint32_t *word; /* atomic: the word that is waited on, or NULL */
    bool is_taken;  /* atomic */
    bool has_semaphore;
    sem_t semaphore;
};

static struct futex_entry futex_entries[FUTEX_N_ENTRIES];

static struct futex_entry *futex_take_entry(void) {
    for (struct futex_entry *entry = futex_entries; entry < futex_entries + FUTEX_N_ENTRIES;
         entry++) {
        if (!XTC_PEEK(&entry->is_taken) && !XTC_SWAP(&entry->is_taken, true, ACQUIRE)) {
            if (!entry->has_semaphore) {
                (void)sem_init(&entry->semaphore, 0, 0);
                entry->has_semaphore = true;
            }
            return entry;
        }
    }
    return NULL;
}

/* Returns the time until the deadline, but at most `most_ns`. */
static struct timespec futex_time_left(int64_t deadline_ns, int64_t most_ns) {
    struct timespec now;
    int64_t left_ns;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    left_ns = deadline_ns - ((int64_t)now.tv_sec * FUTEX_NS_PER_SEC + now.tv_nsec);
    left_ns = left_ns < 0 ? 0 : left_ns < most_ns ? left_ns : most_ns;
    return (struct timespec){left_ns / FUTEX_NS_PER_SEC, left_ns % FUTEX_NS_PER_SEC};
}

/* Both ways to sleep are cancellation points, which a futex's wait is not. */
void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns) {
    XTC_HOLD_OFF_CANCEL;
    int saved_errno = errno;
    struct futex_entry *entry = futex_take_entry();
    struct timespec left = futex_time_left(
        deadline_ns, entry != NULL ? INT64_C(3600) * FUTEX_NS_PER_SEC : FUTEX_NO_ENTRY_SLEEP_NS);

    if (entry == NULL) {
        (void)nanosleep(&left, NULL);
    } else {
        XTC_STORE(&entry->word, word, SEQ_CST);
        if (XTC_LOAD(word, SEQ_CST) == expected) {
            (void)sem_reltimedwait_np(&entry->semaphore, &left);
        }
        XTC_STORE(&entry->word, NULL, RELAXED);
        XTC_STORE(&entry->is_taken, false, RELEASE);
    }
    errno = saved_errno;
}

/*
 * The fence ensures that either the waiter sees the caller's change to the word, or this function
 * sees the waiter's entry.
 */
void xtc__futex_wake(uint32_t *word) {
    int saved_errno = errno;

    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (struct futex_entry *entry = futex_entries; entry < futex_entries + FUTEX_N_ENTRIES;
         entry++) {
        if (XTC_LOAD(&entry->word, ACQUIRE) == word) {
            (void)sem_post(&entry->semaphore);
        }
    }
    errno = saved_errno;
}
