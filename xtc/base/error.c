#include "xtc/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_adapter.h>
#include <xtc_orc.h>

#include "xtc/base/text.h"
#include "xtc/base/thread.h"

struct xtc__error *(*xtc__error_of_fiber)(struct xtc__thread *thread);
void (*xtc__error_observer)(const struct xtc__error *error);

/*
 * Returns the error record of the running fiber, or else of the calling thread. If `make` is set, a
 * thread that has none gets one. The result is NULL if it has none, or there is no memory for one.
 */
static struct xtc__error *error_record(bool make) {
    struct xtc__thread *thread = xtc__this_thread();
    struct xtc__error *error = thread->loop != NULL ? XTC_PEEK(&xtc__error_of_fiber)(thread) : NULL;

    if (error != NULL) {
        return error;
    }
    if (thread->error == NULL && make && xtc__thread_hook_exit(thread)) {
        thread->error = calloc(1, sizeof *thread->error);
    }
    thread->error_was_lost = make ? thread->error == NULL : thread->error_was_lost;
    return thread->error;
}

static bool error_was_lost(void) {
    return xtc__this_thread()->error_was_lost;
}

static inline void error_announce(const struct xtc__error *error) {
    void (*observer)(const struct xtc__error *) =
        __atomic_load_n(&xtc__error_observer, __ATOMIC_ACQUIRE);

    if (observer != NULL) {
        observer(error);
    }
}

XTC_NOINLINE int xtc__fail_with(int code, const char *call, const char *cause, uint64_t first,
                                uint64_t second) {
    struct xtc__error *error = error_record(true);

    if (error != NULL) {
        error->call = call;
        error->cause = cause;
        error->numbers[0] = first;
        error->numbers[1] = second;
        error->code = code;
        error->errnum = 0;
        error_announce(error);
    }
    return code;
}

/*
 * Returns the first letter of a strerror() text in lower case, because the text goes in the middle
 * of a sentence. The first letter of an acronym is left as it is.
 */
static char error_lower_initial(const char *text) {
    bool is_word = text[0] >= 'A' && text[0] <= 'Z' && text[1] >= 'a' && text[1] <= 'z';

    return (char)(is_word ? text[0] - 'A' + 'a' : text[0]);
}

XTC_NOINLINE int xtc__fail_now(int code, int errnum, const char *call, const char *format, ...) {
    struct xtc__error *error = error_record(true);
    const char *reason = errnum != 0 ? strerror(errnum) : "";
    char raw[sizeof error->text];
    char cause[sizeof error->text];
    size_t framing = strlen(call) + strlen(reason) + sizeof ": : ";
    va_list args;

    if (error == NULL) {
        return code;
    }
    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    /*
     * If the text is too long, shorten the cause (a name or a path) and keep the system's reason.
     */
    xtc__text_escape(cause, framing < sizeof cause ? sizeof cause - framing : 1, raw);
    if (snprintf(error->text, sizeof error->text, "%s: %s%s%c%s", call, cause,
                 errnum != 0 ? ": " : "", error_lower_initial(reason),
                 reason + (errnum != 0)) < 0) {
        error->text[0] = '\0';
    }
    error->call = call;
    error->cause = NULL;
    error->numbers[0] = 0;
    error->code = code;
    error->errnum = errnum;
    error_announce(error);
    return code;
}

int xtc__blame(const char *call, int rc) {
    struct xtc__error *error = rc < 0 ? error_record(false) : NULL;
    size_t length = strlen(call);
    const char *cause;

    if (error == NULL || error->call == NULL || error->code != rc) {
        return rc;
    }
    error->call = call;
    cause = error->cause == NULL ? strstr(error->text, ": ") : NULL;
    /* The end of the text has the system's reason, which matters more than the name. */
    if (cause != NULL && length + strlen(cause) < sizeof error->text) {
        memmove(error->text + length, cause, strlen(cause) + 1);
        memcpy(error->text, call, length); /* NOLINT(bugprone-not-null-terminated-result) */
    }
    return rc;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void error_format(struct xtc__error *error) {
    int saved_errno = errno;
    size_t used;

    (void)snprintf(error->text, sizeof error->text, "%s: ", error->call);
    used = strlen(error->text);
    (void)snprintf(error->text + used, sizeof error->text - used, error->cause, error->numbers[0],
                   error->numbers[1]);
    error->cause = NULL;
    errno = saved_errno;
}
#pragma GCC diagnostic pop

const char *xtc_last_error(void) {
    struct xtc__error *error = error_record(false);

    if (error == NULL && error_was_lost()) {
        return "libxtc: out of memory, even for the text of this error";
    }
    if (error == NULL || error->call == NULL) {
        return "";
    }
    if (error->cause != NULL) {
        error_format(error);
    }
    return error->text;
}

int xtc_set_last_error(int code, int errnum, const char *call, const char *format, ...) {
    char cause[sizeof((struct xtc__error *)NULL)->text];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return xtc__fail_now(code, errnum, call, "%s", cause);
}

int xtc_last_code(void) {
    const struct xtc__error *error = error_record(false);

    if (error == NULL) {
        return error_was_lost() ? XTC_E_NOMEM : XTC_OK;
    }
    return error->call != NULL ? error->code : XTC_OK;
}

int xtc_last_errno(void) {
    const struct xtc__error *error = error_record(false);

    if (error == NULL) {
        return error_was_lost() ? ENOMEM : 0;
    }
    return error->call != NULL ? error->errnum : 0;
}

const char *xtc_strerror(int code) {
    static const char *const descriptions[] = {
        [-XTC_OK] = "success",
        [-XTC_E_INVAL] = "invalid argument",
        [-XTC_E_NOMEM] = "out of memory",
        [-XTC_E_NOSYS] = "not supported",
        [-XTC_E_RANGE] = "out of range",
        [-XTC_E_AGAIN] = "timed out, full or would block",
        [-XTC_E_INTERNAL] = "internal error",
        [-XTC_E_RESOURCE] = "resource limit reached",
        [-XTC_E_DEADLK] = "deadlock",
        [-XTC_E_VERSION] = "unknown version",
        [-XTC_E_ABORTED] = "aborted",
        [-XTC_E_NOTFOUND] = "not found",
        [-XTC_E_IO] = "input/output error",
        [-XTC_E_CLOSED] = "closed",
        [-XTC_E_DEADLINE] = "deadline exceeded",
        [-XTC_E_POISONED] = "poisoned lock",
    };
    const int n_descriptions = sizeof descriptions / sizeof descriptions[0];

    switch (code) {
    case XTC_DOWN_NOPROC:
        return "no such process";
    case XTC_EXIT_SHUTDOWN:
        return "shut down";
    case XTC_EXIT_GAVE_UP:
        return "the supervisor gave up";
    default:
        return code <= XTC_OK && code > -n_descriptions ? descriptions[-code] : "unknown error";
    }
}
