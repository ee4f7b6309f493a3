/*
 * Recording why a call failed, for xtc_last_error(). A timeout or a full mailbox can happen
 * millions of times a second, so the usual forms only note where the text is; it is put together
 * when someone asks. Each form returns `code`, and the text reads "call: cause".
 */
#ifndef XTC_BASE_ERROR_H
#define XTC_BASE_ERROR_H

#include <inttypes.h>
#include <xtc_base.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__error {
    const char *call;  /* NULL until the first failure */
    const char *cause; /* a format for `numbers`; NULL once `text` is made */
    uint64_t numbers[2];
    int code;
    int errnum;
    char text[256];
};

/* Finds the running fiber's record, or gives NULL. The scheduler sets it before any loop runs. */
struct xtc__thread;
extern XTC_HIDDEN struct xtc__error *(*xtc__error_of_fiber)(struct xtc__thread *thread);

/* `call` and `cause` are string literals. `cause` may use up to two 64-bit conversions. */
int xtc__fail_with(int code, const char *call, const char *cause, uint64_t first, uint64_t second);

static inline int xtc__fail(int code, const char *call, const char *cause) {
    (void)xtc__fail_with(code, call, cause, 0, 0);
    return code;
}

/* Formats at once, so it can take strings. An `errnum` other than 0 adds its description. */
XTC_PRINTF(4, 5)
int xtc__fail_now(int code, int errnum, const char *call, const char *format, ...);

/* Refusing a caller's reserved space unless it is zeroed lets a later release give it a meaning. */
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
