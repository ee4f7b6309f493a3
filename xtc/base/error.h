/*
 * Recording why a call failed, for xtc_last_error().
 *
 * A timeout or a full mailbox can happen millions of times a second. So xtc__fail() and
 * xtc__fail_with() only store pointers and numbers, and the text is formatted when someone asks for
 * it. The text reads "call: cause". Each xtc__fail function returns the error code, so that a
 * caller can record an error and return it in one statement.
 */
#ifndef XTC_BASE_ERROR_H
#define XTC_BASE_ERROR_H

#include <inttypes.h>
#include <xtc_base.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The last error of one fiber or thread. */
struct xtc__error {
    const char *call;  /* the public call that failed; NULL until the first failure */
    const char *cause; /* a printf format for `numbers`; NULL once `text` is filled in */
    uint64_t numbers[2];
    int code;
    int errnum;
    char text[256];
};

struct xtc__thread;

/*
 * Returns the running fiber's error record, or NULL if no fiber is running. The scheduler sets this
 * pointer before any loop runs.
 */
extern XTC_HIDDEN struct xtc__error *(*xtc__error_of_fiber)(struct xtc__thread *thread);

/*
 * While the history is on, this is told of each error that has just been recorded. It is atomic.
 * The caller may hold any lock.
 */
extern XTC_HIDDEN void (*xtc__error_observer)(const struct xtc__error *error);

/*
 * Records an error without formatting it. `call` and `cause` must be string literals, since only
 * the pointers are kept. `cause` may have up to two 64-bit conversions, for `first` and `second`.
 */
int xtc__fail_with(int code, const char *call, const char *cause, uint64_t first, uint64_t second);

static inline int xtc__fail(int code, const char *call, const char *cause) {
    (void)xtc__fail_with(code, call, cause, 0, 0);
    return code;
}

/*
 * Records an error and formats its text at once, so the arguments may include strings. If `errnum`
 * is not 0, the system's description of it is appended.
 */
XTC_PRINTF(4, 5)
int xtc__fail_now(int code, int errnum, const char *call, const char *format, ...);

/*
 * For a public call that is built on others. If `rc` is an error, the last error then names `call`
 * in place of the inner call that recorded it. It returns `rc`.
 */
int xtc__blame(const char *call, int rc);

/*
 * Whether the `reserved` array of a caller's options is all zero. Calls refuse any other contents,
 * so that a later release can give that space a meaning.
 */
#define XTC_RESERVED_IS_ZEROED(object)                                                             \
    xtc__is_zeroed((object)->reserved, sizeof((object)->reserved))

static inline bool xtc__is_zeroed(const uint64_t *words, size_t bytes) {
    uint64_t any = 0;

    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        any |= words[i];
    }
    return any == 0;
}

static inline int xtc__fail_reserved(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the options' reserved space is not zeroed");
}

XTC_END_DECLS

#endif
