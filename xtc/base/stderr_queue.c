/*
 * While the queue is empty, a caller writes its own line if it can do so without blocking. Any
 * other line goes into a circular buffer, and a background thread is started to write it. That
 * thread ends when the buffer is empty, or for the log when it has stayed so for a while.
 *
 * Callers append at `tail`, under the lock. Only the thread that has set `is_draining` takes from
 * `head`. It advances `head` after the write, so an empty buffer means that everything has been
 * written.
 *
 * What happens here depends on the real stderr, which a simulation's seed does not decide. So this
 * file avoids XTC_LOAD and the other macros at which a simulation may switch threads.
 */
#include "xtc/base/stderr_queue.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/futex.h"
#include "platforms/os/nowait.h"
#include "xtc/base/background.h"
#include "xtc/base/fork.h"
#include "xtc/base/log_line.h"
#include "xtc/base/seam.h"
#include "xtc/base/spinlock.h"
#include "xtc/base/text.h"
#include "xtc/base/writer.h"

/* The longest that a caller waits for the background thread to write its line. */
#define STDERR_HANDOVER_NS (20 * XTC_MS)
/* A flush gives up once stderr has accepted nothing for this long. */
#define STDERR_STALL_NS (500 * XTC_MS)
/* The longest that a flush may take in all. */
#define STDERR_FLUSH_NS XTC_SEC

enum {
    STDERR_NOTICE_BYTES = 80 + XTC__LOG_FRAME_BYTES,
    STDERR_NAPS = 20,          /* of a millisecond each, before the thread ends */
    STDERR_PIECE_BYTES = 4096, /* Linux never splits a write of this size to a pipe */
    STDERR_FILE_PIECE_BYTES = 64 << 10,
};

static struct {
    xtc__spinlock_t lock;    /* protects every field, except the bytes that are being written */
    uint32_t head, tail;     /* atomic: counts of bytes, which wrap around */
    int64_t progress_ns;     /* atomic: when the buffer was last empty, or a write last succeeded */
    uint64_t n_dropped;      /* lines dropped since the last notice about dropped lines */
    uint64_t n_ever_dropped; /* also read atomically */
    bool expects_more;       /* atomic: the log has queued a line since the thread last looked */
    bool is_draining;        /* atomic: some thread is writing the buffer out */
    bool is_behind; /* atomic: stderr is slow, so callers do not wait; cleared when empty */
    char buffer[XTC__STDERR_QUEUE_BYTES];
} stderr_queue;

static int64_t stderr_now(void) {
    return xtc__real_seam.clock_mono();
}

static uint32_t stderr_head(void) {
    return __atomic_load_n(&stderr_queue.head, __ATOMIC_ACQUIRE);
}

static uint32_t stderr_n_queued(void) {
    uint32_t head = stderr_head();

    return __atomic_load_n(&stderr_queue.tail, __ATOMIC_ACQUIRE) - head;
}

/* Waits until stderr has room or has failed. Returns false if the deadline comes first. */
static bool stderr_await_room(int64_t deadline_ns) {
    struct pollfd entry = {.fd = STDERR_FILENO, .events = POLLOUT};
    int n_ready;

    do {
        int64_t left_ns = deadline_ns - stderr_now();

        n_ready = poll(&entry, 1, left_ns > 0 ? (int)((left_ns + XTC_MS - 1) / XTC_MS) : 0);
    } while (n_ready < 0 && errno == EINTR);
    return n_ready != 0;
}

static bool stderr_is_file(void) {
    struct stat status;

    return fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

/*
 * Behaves as xtc__write_nowait(). A regular file has no reader to wait for, so a plain write() is
 * enough there.
 */
static ssize_t stderr_write_now(const char *data, size_t size) {
    if (stderr_is_file()) {
        return write(STDERR_FILENO, data, size);
    }
    return xtc__write_nowait(STDERR_FILENO, data, size);
}

/* What stderr_write() does if the system has no non-blocking write for this kind of descriptor. */
enum stderr_fallback {
    STDERR_GIVE_UP,
    /* Poll, and then write. A terminal gets one byte, since poll() promises room for no more. */
    STDERR_WRITE_WHAT_FITS,
    /* Poll, and then write everything. This may block, so it is only for the background thread. */
    STDERR_WRITE_ALL,
};

/*
 * Writes as much as it can by the deadline, and returns how many bytes are done with. If the write
 * fails with a lasting error, the remaining bytes are discarded and count as done.
 */
static size_t stderr_write(const char *data, size_t size, enum stderr_fallback fallback,
                           int64_t deadline_ns) {
    struct xtc__write_shield shield;
    size_t done = 0;
    int errnum = 0;

    xtc__write_shield_raise(&shield);
    while (done < size) {
        ssize_t n = stderr_write_now(data + done, size - done);

        if (n < 0 && errno == ENOTSUP) {
            if (fallback == STDERR_GIVE_UP || !stderr_await_room(deadline_ns)) {
                break;
            }
            n = write(STDERR_FILENO, data + done,
                      fallback == STDERR_WRITE_WHAT_FITS && isatty(STDERR_FILENO) ? 1
                                                                                  : size - done);
        }
        if (n > 0) {
            done += (size_t)n;
        } else if (n < 0 && errno != EAGAIN && errno != EINTR) {
            errnum = errno;
            done = size;
        } else if (stderr_now() >= deadline_ns || !stderr_await_room(deadline_ns)) {
            break;
        }
    }
    xtc__write_shield_lower(&shield, errnum);
    return done;
}

/* Appends bytes to the buffer. The caller holds the lock, and has made sure that they fit. */
static void stderr_append(const char *data, size_t size) {
    uint32_t tail = stderr_queue.tail;
    size_t at = tail % XTC__STDERR_QUEUE_BYTES;
    size_t first = size < XTC__STDERR_QUEUE_BYTES - at ? size : XTC__STDERR_QUEUE_BYTES - at;

    XTC_ASSERT(stderr_n_queued() + size <= XTC__STDERR_QUEUE_BYTES);
    if (tail == stderr_head()) {
        XTC_POKE(&stderr_queue.progress_ns, stderr_now());
    }
    memcpy(stderr_queue.buffer + at, data, first);
    memcpy(stderr_queue.buffer, data + first, size - first);
    __atomic_store_n(&stderr_queue.tail, tail + (uint32_t)size, __ATOMIC_RELEASE);
}

/* Appends a line that says how many lines were dropped, if any were. The caller holds the lock. */
static void stderr_append_notice(void) {
    if (stderr_queue.n_dropped != 0) {
        char text[STDERR_NOTICE_BYTES - XTC__LOG_FRAME_BYTES] = "";
        char notice[STDERR_NOTICE_BYTES];
        size_t length;

        xtc__text_add_number(text, sizeof text, stderr_queue.n_dropped);
        xtc__text_add(text, sizeof text, " lines were dropped, as stderr was not being read");
        length = xtc__report_line(notice, sizeof notice, text);
        notice[length] = '\n';
        stderr_append(notice, length + 1);
        stderr_queue.n_dropped = 0;
    }
}

/* Copies as many of the oldest lines as fit, or else the start of one. Returns their size. */
static size_t stderr_copy_piece(char *piece, size_t cap) {
    size_t at = stderr_head() % XTC__STDERR_QUEUE_BYTES;
    size_t n_queued = stderr_n_queued();
    size_t size = n_queued < cap ? n_queued : cap;
    size_t first = size < XTC__STDERR_QUEUE_BYTES - at ? size : XTC__STDERR_QUEUE_BYTES - at;
    size_t whole = size;

    memcpy(piece, stderr_queue.buffer + at, first);
    memcpy(piece + first, stderr_queue.buffer, size - first);
    while (whole != 0 && piece[whole - 1] != '\n') {
        whole--;
    }
    return whole != 0 ? whole : size;
}

/*
 * Writes the oldest queued lines, in one write so that other output cannot split any. Returns false
 * if the deadline came first. The caller must be the thread that set `is_draining`.
 */
static bool stderr_drain_piece(enum stderr_fallback fallback, int64_t deadline_ns) {
    static char piece[STDERR_FILE_PIECE_BYTES]; /* the caller may be on a fiber's small stack */
    uint32_t head = stderr_head();
    size_t size = stderr_copy_piece(piece, stderr_is_file() ? sizeof piece : STDERR_PIECE_BYTES);
    size_t done = stderr_write(piece, size, fallback, deadline_ns);

    if (done != 0) {
        XTC_POKE(&stderr_queue.progress_ns, stderr_now());
    }
    xtc__spin_lock(&stderr_queue.lock, XTC__RANK_LEAF);
    if (head + (uint32_t)done == stderr_queue.tail) {
        stderr_append_notice();
        XTC_POKE(&stderr_queue.is_behind, false);
    }
    __atomic_store_n(&stderr_queue.head, head + (uint32_t)done, __ATOMIC_RELEASE);
    xtc__spin_unlock(&stderr_queue.lock, XTC__RANK_LEAF);
    xtc__futex_wake(&stderr_queue.head);
    return done == size;
}

/*
 * Sets `is_draining` if there are queued lines and nobody is writing them. Returns true if it did,
 * and the caller must then drain the buffer.
 */
static bool stderr_begin_draining(void) {
    bool begins;

    xtc__spin_lock(&stderr_queue.lock, XTC__RANK_LEAF);
    begins = !stderr_queue.is_draining && stderr_n_queued() != 0;
    XTC_POKE(&stderr_queue.is_draining, stderr_queue.is_draining || begins);
    xtc__spin_unlock(&stderr_queue.lock, XTC__RANK_LEAF);
    return begins;
}

/* Clears `is_draining` if the buffer is empty or `gives_up` is set. Returns whether it did. */
static bool stderr_end_draining(bool gives_up) {
    bool is_empty;

    xtc__spin_lock(&stderr_queue.lock, XTC__RANK_LEAF);
    is_empty = stderr_n_queued() == 0;
    XTC_POKE(&stderr_queue.is_behind, stderr_queue.is_behind && !is_empty);
    XTC_POKE(&stderr_queue.is_draining, !is_empty && !gives_up);
    xtc__spin_unlock(&stderr_queue.lock, XTC__RANK_LEAF);
    return is_empty || gives_up;
}

/* While the log is busy, this lets lines gather, so that its callers need wake nobody. */
static void stderr_await_more(void) {
    uint32_t never = 0;

    if (stderr_n_queued() == 0 &&
        __atomic_exchange_n(&stderr_queue.expects_more, false, __ATOMIC_RELAXED)) {
        for (int i = 0; i < STDERR_NAPS && stderr_n_queued() == 0; i++) {
            xtc__futex_wait(&never, 0, stderr_now() + XTC_MS);
        }
    }
}

static void *stderr_thread_main(void *unused) {
    bool gives_up;

    xtc__background_enter("xtc-stderr");
    do {
        gives_up = !stderr_drain_piece(STDERR_WRITE_ALL, stderr_now() + XTC__BACKGROUND_CHECK_NS) &&
                   xtc__background_is_alone();
        stderr_await_more();
    } while (!stderr_end_draining(gives_up));
    xtc__background_leave();
    return unused;
}

/*
 * Starts the background thread if there are queued lines and nobody is writing them. If it cannot
 * be started, the caller writes what stderr accepts at once, and the rest stays queued.
 */
static void stderr_ensure_draining(void) {
    pthread_t thread;

    if (!stderr_begin_draining()) {
        return;
    }
    if (xtc__thread_start(&thread, stderr_thread_main, NULL) == 0) {
        (void)pthread_detach(thread);
        return;
    }
    while (!stderr_end_draining(!stderr_drain_piece(STDERR_WRITE_WHAT_FITS, 0))) {
    }
}

/*
 * Waits for `head` to advance. A futex wake reaches only one of the waiters, so this also returns
 * after a millisecond.
 */
static void stderr_await_progress(void) {
    uint32_t head = stderr_head();

    if (stderr_n_queued() != 0) {
        xtc__futex_wait(&stderr_queue.head, head, stderr_now() + XTC_MS);
    }
}

/*
 * Has the background thread write the queued lines, and waits briefly for it. A terminal has no
 * non-blocking write, so its lines come this way even when it is keeping up, and the wait keeps
 * them in order with the program's output. There is no wait if stderr is full or has already been
 * slow.
 */
static void stderr_hand_over(void) {
    int64_t deadline_ns = stderr_now() + STDERR_HANDOVER_NS;

    if (!XTC_PEEK(&stderr_queue.is_behind) && !stderr_await_room(0)) {
        XTC_POKE(&stderr_queue.is_behind, true);
    }
    stderr_ensure_draining();
    while (stderr_n_queued() != 0 && !XTC_PEEK(&stderr_queue.is_behind)) {
        if (stderr_now() >= deadline_ns) {
            XTC_POKE(&stderr_queue.is_behind, true);
        } else {
            stderr_await_progress();
        }
    }
}

/* A forked child empties its copy of the buffer, since the parent will write those lines. */
static void stderr_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&stderr_queue.lock, XTC__RANK_LEAF);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        stderr_queue.head = stderr_queue.tail;
        stderr_queue.n_dropped = 0;
        stderr_queue.is_draining = stderr_queue.is_behind = false;
    }
    xtc__spin_unlock(&stderr_queue.lock, XTC__RANK_LEAF);
}

static void stderr_flush_at_exit(void) {
    (void)atexit(xtc__stderr_flush);
}

/* Returns false if the line does not fit. With `drops` it is then counted as dropped. */
static bool stderr_enqueue(const char *data, size_t size, bool drops) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool fits;

    (void)pthread_once(&once, stderr_flush_at_exit);
    xtc__spin_lock(&stderr_queue.lock, XTC__RANK_LEAF);
    /* Leave room for one notice of dropped lines before this line, and for another after it. */
    fits = stderr_n_queued() + size + (size_t)2 * STDERR_NOTICE_BYTES <= XTC__STDERR_QUEUE_BYTES;
    if (fits) {
        stderr_append_notice();
        stderr_append(data, size);
    } else if (drops) {
        stderr_queue.n_dropped++;
        XTC_POKE(&stderr_queue.n_ever_dropped, stderr_queue.n_ever_dropped + 1);
    }
    xtc__spin_unlock(&stderr_queue.lock, XTC__RANK_LEAF);
    return fits;
}

/*
 * The thread clears `is_draining` only under the lock and with the buffer empty. So if that is
 * still set after the line was queued, the thread will write it.
 */
void xtc__stderr_put_later(const char *line, size_t length) {
    xtc__fork_register(XTC__FORK_STDERR, stderr_fork);
    if (!XTC_PEEK(&stderr_queue.expects_more)) {
        XTC_POKE(&stderr_queue.expects_more, true);
    }
    if (XTC_UNLIKELY(!stderr_enqueue(line, length, false))) {
        XTC_HOLD_OFF_CANCEL;

        stderr_hand_over();
        (void)stderr_enqueue(line, length, true);
    }
    if (XTC_UNLIKELY(!XTC_PEEK(&stderr_queue.is_draining))) {
        XTC_HOLD_OFF_CANCEL;

        stderr_ensure_draining();
    }
}

bool xtc__stderr_is_idle(void) {
    return stderr_n_queued() == 0;
}

uint64_t xtc__stderr_n_dropped(void) {
    return XTC_PEEK(&stderr_queue.n_ever_dropped);
}

void xtc__stderr_put(const char *line, size_t length) {
    XTC_HOLD_OFF_CANCEL;
    int saved_errno = errno;
    size_t done;

    XTC_ASSERT(length != 0 && line[length - 1] == '\n');
    xtc__fork_register(XTC__FORK_STDERR, stderr_fork);
    done = stderr_n_queued() == 0 ? stderr_write(line, length, STDERR_GIVE_UP, 0) : 0;
    if (done < length) {
        (void)stderr_enqueue(line + done, length - done, true);
        stderr_hand_over();
    }
    errno = saved_errno;
}

static bool stderr_flush_goes_on(int64_t start_ns) {
    int64_t now_ns = stderr_now();

    return stderr_n_queued() != 0 && now_ns - start_ns < STDERR_FLUSH_NS &&
           now_ns - XTC_PEEK(&stderr_queue.progress_ns) < STDERR_STALL_NS;
}

void xtc__stderr_flush(void) {
    XTC_HOLD_OFF_CANCEL;
    int saved_errno = errno;

    xtc__fork_register(XTC__FORK_STDERR, stderr_fork);
    if (stderr_n_queued() == 0) {
        return;
    }
    if (stderr_await_room(0)) { /* the reader may have just resumed, so restart the stall timer */
        XTC_POKE(&stderr_queue.progress_ns, stderr_now());
    }
    for (int64_t start_ns = stderr_now(); stderr_flush_goes_on(start_ns);) {
        stderr_ensure_draining();
        stderr_await_progress();
    }
    errno = saved_errno;
}

void xtc__stderr_put_last(const char *line, size_t length) {
    int saved_errno = errno;
    int64_t start_ns = stderr_now();

    while (XTC_PEEK(&stderr_queue.is_draining) && stderr_flush_goes_on(start_ns)) {
        stderr_await_progress();
    }
    (void)stderr_write(line, length, STDERR_WRITE_WHAT_FITS,
                       stderr_n_queued() == 0 ? stderr_now() + STDERR_STALL_NS : 0);
    errno = saved_errno;
}
