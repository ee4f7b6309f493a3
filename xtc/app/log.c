/* The log: choosing, formatting and sending its lines, and getting them out before a crash. */
#include "xtc/app/log.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/os/interrupt.h"
#include "xtc/app/format.h"
#include "xtc/base/log_line.h"
#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/base/stderr_queue.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/span.h"

/* A line that comes sooner than this after the last is part of a burst. */
#define LOG_BURST_NS (10 * XTC_MS)

/* What fits on the stack. Longer lines use the heap, and ignore the memory cap. */
enum { LOG_SHORT_MESSAGE_BYTES = 384, LOG_SHORT_LINE_BYTES = 640 };

static const int log_fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
enum { LOG_N_FATAL_SIGNALS = sizeof log_fatal_signals / sizeof log_fatal_signals[0] };

static struct {
    int level;          /* atomic */
    bool is_configured; /* atomic */
    int64_t latest_ns;  /* atomic: about when the last line was logged */
    struct sigaction earlier[LOG_N_FATAL_SIGNALS];
} logs = {.level = XTC_LOG_INFO};

/* ---- Settings ---- */

/* Returns the index of the entry of `words` that a variable matches, or `usual`. */
static int log_read_choice(const char *name, const char *const *words, int usual, bool *is_bad) {
    struct xtc__setting setting = xtc__setting_read(name);

    for (int i = 0; words[i] != NULL; i++) {
        if (xtc__setting_is(setting, words[i])) {
            return i;
        }
    }
    *is_bad = setting.length != 0;
    return usual;
}

/* It reports only at the end, since the report function may log. */
void xtc__log_configure(void) {
    static const char *const levels[] = {"debug", "info", "warn|warning", "error", NULL};
    static const char *const formats[] = {"text", "json", NULL};
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    bool has_bad_level = false, has_bad_format = false;

    if (XTC_LIKELY(__atomic_load_n(&logs.is_configured, __ATOMIC_ACQUIRE))) {
        return;
    }
    (void)pthread_mutex_lock(&mutex);
    if (!XTC_PEEK(&logs.is_configured)) {
        XTC_POKE(&logs.level,
                 log_read_choice("XTC_LOG_LEVEL", levels, XTC_LOG_INFO, &has_bad_level));
        XTC_POKE(&xtc__log_is_json,
                 log_read_choice("XTC_LOG_FORMAT", formats, XTC_LOG_TEXT, &has_bad_format) != 0);
        __atomic_store_n(&logs.is_configured, true, __ATOMIC_RELEASE);
    }
    (void)pthread_mutex_unlock(&mutex);
    if (has_bad_level) {
        xtc__report("XTC_LOG_LEVEL is not debug, info, warn or error, so the level is info");
    }
    if (has_bad_format) {
        xtc__report("XTC_LOG_FORMAT is not text or json, so the format is text");
    }
}

int xtc_log_set_level(xtc_log_level_t level) {
    if ((unsigned)level > XTC_LOG_ERROR) {
        return xtc__fail(XTC_E_INVAL, __func__, "the level is not an XTC_LOG_ level");
    }
    xtc__runtime_enter();
    xtc__log_configure();
    XTC_POKE(&logs.level, (int)level);
    return XTC_OK;
}

int xtc_log_set_format(xtc_log_format_t format) {
    if ((unsigned)format > XTC_LOG_JSON) {
        return xtc__fail(XTC_E_INVAL, __func__, "the format is not XTC_LOG_TEXT or XTC_LOG_JSON");
    }
    xtc__runtime_enter();
    xtc__log_configure();
    XTC_POKE(&xtc__log_is_json, format == XTC_LOG_JSON);
    return XTC_OK;
}

/* ---- Crashes ---- */

/* The thread that writes the queue goes on while this handler waits for it. */
static void log_handle_crash(int signo, siginfo_t *info, void *context) {
    int i = 0;

    while (log_fatal_signals[i] != signo) {
        i++;
    }
    xtc__stderr_put_last("", 0);
    xtc__interrupt_pass_on_fatal(&logs.earlier[i], signo, info, context);
}

static void log_watch_for_crashes(void) {
    for (int i = 0; i < LOG_N_FATAL_SIGNALS; i++) {
        struct sigaction ours = {.sa_sigaction = log_handle_crash,
                                 .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};

        if (sigaction(log_fatal_signals[i], NULL, &logs.earlier[i]) == 0) {
            ours.sa_mask = logs.earlier[i].sa_mask;
            ours.sa_flags |= logs.earlier[i].sa_flags & SA_NODEFER;
            (void)sigaction(log_fatal_signals[i], &ours, NULL);
        }
    }
}

/* ---- Lines ---- */

static bool log_is_in_burst(int64_t time_ns) {
    int64_t since_ns = time_ns - XTC_PEEK(&logs.latest_ns);

    /* Most lines of a burst store nothing, so that threads do not fight over the cache line. */
    if (since_ns > XTC_MS || since_ns < -XTC_MS) {
        XTC_POKE(&logs.latest_ns, time_ns);
    }
    return since_ns < LOG_BURST_NS;
}

/* `line` has room for a newline in place of its NUL. */
static void log_send(char *line, size_t length, const struct xtc__log_entry *entry) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (xtc__report_to_sink(line)) {
        return;
    }
    (void)pthread_once(&once, log_watch_for_crashes);
    line[length++] = '\n';
    if (length > LOG_SHORT_LINE_BYTES ||
        (entry->level < XTC_LOG_WARN && log_is_in_burst(entry->time_ns)) ||
        !xtc__stderr_is_idle()) {
        xtc__stderr_put_later(line, length);
    } else {
        xtc__stderr_put(line, length);
    }
}

/* Without memory for a long line, it sends as much as fits in a short one. */
static void log_entry(const struct xtc__log_entry *entry) {
    char short_line[LOG_SHORT_LINE_BYTES];
    bool is_cut = false;
    size_t length = xtc__log_line(short_line, sizeof short_line, entry, &is_cut);
    char *long_line = NULL;

    if (XTC_UNLIKELY(is_cut)) {
        size_t cap = XTC__LOG_FRAME_BYTES +
                     XTC__LOG_BYTES_PER_ESCAPE * (strlen(entry->name) + strlen(entry->message));

        if ((long_line = malloc(cap)) != NULL) {
            length = xtc__log_line(long_line, cap, entry, &is_cut);
        }
    }
    log_send(long_line != NULL ? long_line : short_line, length, entry);
    free(long_line);
}

/* Marks a message that was cut to fit `cap`, or else drops the newline at its end. */
static void log_finish_message(char *message, size_t cap, int length) {
    if (length < 0) {
        memcpy(message, "(a bad format)", sizeof "(a bad format)");
    } else if ((size_t)length >= cap) {
        memcpy(message + cap - sizeof "...", "...", sizeof "...");
    } else if (length != 0 && message[length - 1] == '\n') {
        message[length - 1] = '\0';
    }
}

void xtc_vlog(xtc_log_level_t level, const char *format, va_list args) {
    struct xtc__log_entry entry = {.level = (unsigned)level < XTC_LOG_ERROR ? level : XTC_LOG_ERROR,
                                   .name = ""};
    const struct xtc__proc *self = xtc__proc_self();
    char short_message[LOG_SHORT_MESSAGE_BYTES];
    char *message = short_message, *long_message = NULL;
    size_t cap = sizeof short_message;
    int saved_errno = errno;
    va_list again;
    int length;

    xtc__runtime_enter();
    xtc__log_configure();
    if ((int)entry.level < XTC_PEEK(&logs.level) || format == NULL) {
        return;
    }
    va_copy(again, args);
    length = xtc__format(message, cap, format, args);
    if (XTC_UNLIKELY(length >= (int)cap)) {
        size_t long_cap = (size_t)(length < XTC_LOG_MESSAGE_MAX ? length : XTC_LOG_MESSAGE_MAX) + 1;

        if ((long_message = malloc(long_cap)) != NULL) {
            errno = saved_errno; /* for %m */
            length = vsnprintf(message = long_message, cap = long_cap, format, again);
        }
    }
    va_end(again);
    log_finish_message(message, cap, length);
    entry.time_ns = xtc__this_seam()->clock_real();
    entry.message = message;
    entry.span_id = xtc__span_id_of(xtc__current());
    if (self != NULL) {
        entry.pid = self->task.id;
        entry.name = xtc__proc_name(self);
    }
    log_entry(&entry);
    free(long_message);
    errno = saved_errno;
}

void xtc_log(xtc_log_level_t level, const char *format, ...) {
    va_list args;

    va_start(args, format);
    xtc_vlog(level, format, args);
    va_end(args);
}

uint64_t xtc_log_dropped(void) {
    return xtc__stderr_n_dropped();
}

void xtc_log_flush(void) {
    xtc__runtime_enter();
    xtc__report_flush();
}
