#include "xtc/mem/trim.h"

#include <errno.h>
#include <time.h>

#include "platforms/cpu/sanitizer.h"
#include "xtc/base/background.h"
#include "xtc/base/fork.h"
#include "xtc/base/seam.h"

enum {
    TRIM_THRESHOLD_BYTES = 8 << 20,
    /* A kind that has freed less than this is left alone when another is trimmed. */
    TRIM_KIND_MIN_BYTES = 1 << 20,
    /* A trim waits for the frees to stop, but for no more than this many seconds. */
    TRIM_WAITS_MAX = 5,
};

/* Every field is atomic. */
static struct XTC_CACHE_ALIGNED {
    size_t free_bytes[XTC__TRIM_KINDS];
    bool has_dipped; /* the sum has fallen below the threshold during the thread's current sleep */
    bool has_thread;
    bool was_refused; /* the last attempt to start the thread failed */
} trimmer;

static void trim_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_CHILD) {
        trimmer.has_thread = false;
    }
}

/*
 * Returns the free bytes of all kinds together. These loads, the additions and the accesses to
 * `has_thread` are sequentially consistent. So either a thread that is about to end sees the new
 * bytes, or the caller that added them sees that there is no thread.
 */
static size_t trim_free_bytes(void) {
    size_t bytes = 0;

    for (int kind = 0; kind < XTC__TRIM_KINDS; kind++) {
        bytes += XTC_LOAD(&trimmer.free_bytes[kind], SEQ_CST);
    }
    return bytes;
}

/*
 * Returns true if a trim is needed and there is no thread to do it. `has_thread` is then set, and
 * the caller must start the thread or act as it.
 */
static bool trim_claim(void) {
    return !XTC_LOAD(&trimmer.has_thread, SEQ_CST) && trim_free_bytes() >= TRIM_THRESHOLD_BYTES &&
           !XTC_SWAP(&trimmer.has_thread, true, SEQ_CST);
}

static void trim_all(void) {
    static void (*const trims[XTC__TRIM_KINDS])(void) = {
        [XTC__TRIM_HEAP] = xtc__blocks_trim,
        [XTC__TRIM_STACKS] = xtc__stack_pool_trim,
        [XTC__TRIM_SLABS] = xtc__slabs_trim,
    };

    /* The heap is last, since the others use malloc. */
    for (int kind = XTC__TRIM_KINDS - 1; kind >= 0; kind--) {
        if (XTC_LOAD(&trimmer.free_bytes[kind], RELAXED) >= TRIM_KIND_MIN_BYTES) {
            XTC_STORE(&trimmer.free_bytes[kind], 0, RELAXED);
            trims[kind]();
        }
    }
}

/*
 * Waits for the frees to stop, and then trims. It returns without trimming if the memory is reused
 * meanwhile.
 */
static void trim_when_settled(void) {
    for (int n_waits = 1;; n_waits++) {
        size_t before = trim_free_bytes();
        struct timespec second = {.tv_sec = 1};

        XTC_STORE(&trimmer.has_dipped, false, RELAXED);
        while (nanosleep(&second, &second) != 0 && errno == EINTR) {
        }
        if (before < TRIM_THRESHOLD_BYTES || XTC_LOAD(&trimmer.has_dipped, RELAXED)) {
            return;
        }
        if (trim_free_bytes() <= before || n_waits == TRIM_WAITS_MAX) {
            trim_all();
            return;
        }
    }
}

static void *trim_main(void *unused) {
    (void)unused;
    xtc__background_enter("xtc-trim");
    do {
        trim_when_settled();
        XTC_STORE(&trimmer.has_thread, false, SEQ_CST);
    } while (trim_claim());
    xtc__background_leave();
    return NULL;
}

static void trim_start_thread(void) {
    int saved_errno = errno;
    pthread_t thread;
    bool has_started = xtc__thread_start(&thread, trim_main, NULL) == 0;

    XTC_STORE(&trimmer.was_refused, !has_started, RELAXED);
    if (has_started) {
        (void)pthread_detach(thread);
    } else {
        /*
         * Reset the counts, so that the next attempt waits for the threshold to be reached again.
         */
        for (int kind = 0; kind < XTC__TRIM_KINDS; kind++) {
            XTC_STORE(&trimmer.free_bytes[kind], 0, RELAXED);
        }
        XTC_STORE(&trimmer.has_thread, false, SEQ_CST);
    }
    errno = saved_errno;
}

/* A memory checker retains freed memory anyway, and a simulation must start no real thread. */
static bool trim_is_wanted(void) {
    bool is_checked = XTC_UNDER_SANITIZER;

    return !is_checked && xtc__this_sim() == NULL && !xtc__under_valgrind();
}

bool xtc__trim_is_reliable(void) {
    return trim_is_wanted() && !XTC_LOAD(&trimmer.was_refused, RELAXED);
}

void xtc__trim_count_freed(enum xtc__trim_kind kind, size_t bytes) {
    if (!trim_is_wanted()) {
        return;
    }
    xtc__fork_register(XTC__FORK_TRIM, trim_fork);
    (void)XTC_FETCH_ADD(&trimmer.free_bytes[kind], bytes, SEQ_CST);
    if (trim_claim()) {
        trim_start_thread();
    }
}

void xtc__trim_count_reused(enum xtc__trim_kind kind, size_t bytes) {
    size_t seen = XTC_LOAD(&trimmer.free_bytes[kind], RELAXED);

    if (seen == 0) {
        return;
    }
    while (!XTC_CAS(&trimmer.free_bytes[kind], &seen, seen > bytes ? seen - bytes : 0, RELAXED)) {
    }
    if (trim_free_bytes() < TRIM_THRESHOLD_BYTES) {
        XTC_STORE(&trimmer.has_dipped, true, RELAXED);
    }
}
