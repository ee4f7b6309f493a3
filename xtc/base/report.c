#include "xtc/base/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc_base.h>

#include "xtc/base/fork.h"
#include "xtc/base/log_line.h"
#include "xtc/base/seam.h"
#include "xtc/base/spinlock.h"
#include "xtc/base/stderr_queue.h"
#include "xtc/base/text.h"
#include "xtc/base/writer.h"

enum {
    REPORT_RAW_BYTES = 1024,
    /* Escaping turns one byte into four, and a line may contain two names from users. */
    REPORT_LINE_BYTES = 3072,
    REPORT_LINES_PER_SECOND = 20,
};

struct report_sink {
    void (*fn)(const char *line, void *user);
    void *user;
};

static struct {
    xtc__spinlock_t lock; /* protects the other fields */
    struct report_sink sink;
    int64_t window_end_ns;
    unsigned n_in_window;
    uint64_t n_left_out;
} reports;

static void report_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&reports.lock, XTC__RANK_LEAF);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        reports.n_left_out = 0; /* the parent will report those */
    }
    xtc__spin_unlock(&reports.lock, XTC__RANK_LEAF);
}

static void report_lock(void) {
    xtc__fork_register(XTC__FORK_REPORTS, report_fork);
    xtc__spin_lock(&reports.lock, XTC__RANK_LEAF);
}

void xtc_set_report_fn(void (*fn)(const char *line, void *user), void *user) {
    report_lock();
    XTC_POKE(&reports.sink.fn, fn);
    reports.sink.user = user;
    xtc__spin_unlock(&reports.lock, XTC__RANK_LEAF);
}

bool xtc__report_to_sink(const char *line) {
    struct report_sink sink = {0};

    if (XTC_PEEK(&reports.sink.fn) != NULL) {
        report_lock();
        sink = reports.sink;
        xtc__spin_unlock(&reports.lock, XTC__RANK_LEAF);
    }
    if (sink.fn != NULL) {
        sink.fn(line, sink.user);
    }
    return sink.fn != NULL;
}

/* Replaces the string's terminating NUL with a newline, and returns the length including it. */
static size_t report_end_line(char *line) {
    size_t length = strlen(line);

    line[length] = '\n';
    return length + 1;
}

void xtc__report_to_stderr(const char *text) {
    char line[REPORT_RAW_BYTES];

    (void)xtc__report_line(line, sizeof line, text);
    xtc__stderr_put_last(line, report_end_line(line));
}

void xtc__report_trace(const char *text) {
    char line[REPORT_RAW_BYTES] = "xtc: ";
    int saved_errno = errno;

    xtc__text_add(line, sizeof line, text);
    xtc__stderr_flush();
    (void)xtc__write_all(STDERR_FILENO, line, report_end_line(line));
    errno = saved_errno;
}

static void report_count_left_out(void) {
    char text[64] = "";
    char line[sizeof text + XTC__LOG_FRAME_BYTES];
    uint64_t n_left_out;

    report_lock();
    n_left_out = reports.n_left_out;
    reports.n_left_out = 0;
    xtc__spin_unlock(&reports.lock, XTC__RANK_LEAF);
    if (n_left_out != 0) {
        xtc__text_add_number(text, sizeof text, n_left_out);
        xtc__text_add(text, sizeof text, " more reports were left out");
        (void)xtc__report_line(line, sizeof line, text);
        xtc__stderr_put(line, report_end_line(line));
    }
}

void xtc__report_flush(void) {
    report_count_left_out();
    xtc__stderr_flush();
}

static void report_flush_at_exit(void) {
    (void)atexit(xtc__report_flush);
}

/*
 * Stores the current sink in `*sink`, and returns whether the rate limit allows another line. The
 * limit applies only to stderr, and only if `is_limited`.
 */
static bool report_admit(struct report_sink *sink, bool is_limited) {
    int64_t now_ns = xtc__real_seam.clock_mono();
    bool admitted = true;

    report_lock();
    *sink = reports.sink;
    if (sink->fn == NULL && is_limited) {
        if (now_ns >= reports.window_end_ns) {
            reports.window_end_ns = now_ns + XTC_SEC;
            reports.n_in_window = 0;
        }
        admitted = reports.n_in_window < REPORT_LINES_PER_SECOND;
        reports.n_in_window += admitted;
        reports.n_left_out += !admitted;
    }
    xtc__spin_unlock(&reports.lock, XTC__RANK_LEAF);
    return admitted;
}

XTC_PRINTF(2, 0) static void report_line(bool is_limited, const char *format, va_list args) {
    struct report_sink sink;
    char raw[REPORT_RAW_BYTES];
    char line[REPORT_LINE_BYTES];

    XTC_ASSERT(xtc__no_lock_held());
    if (!report_admit(&sink, is_limited)) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;

        (void)pthread_once(&once, report_flush_at_exit);
        return;
    }
    (void)vsnprintf(raw, sizeof raw, format, args);
    (void)xtc__report_line(line, sizeof line, raw);
    if (sink.fn != NULL) {
        sink.fn(line, sink.user);
    } else {
        report_count_left_out();
        xtc__stderr_put(line, report_end_line(line));
    }
}

void xtc__report(const char *format, ...) {
    va_list args;

    va_start(args, format);
    report_line(true, format, args);
    va_end(args);
}

void xtc__report_always(const char *format, ...) {
    va_list args;

    va_start(args, format);
    report_line(false, format, args);
    va_end(args);
    xtc__stderr_flush();
}
