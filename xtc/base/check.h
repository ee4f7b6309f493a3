/* Assertions, which catch the library's own bugs. A caller's mistake gets an error code instead. */
#ifndef XTC_BASE_CHECK_H
#define XTC_BASE_CHECK_H

#include "platforms/compiler.h"

#ifndef XTC_DEBUG
#define XTC_DEBUG 0
#endif

XTC_BEGIN_DECLS

/* Writes "internal error in `function`: `what`" to stderr, and aborts the program. */
XTC_NORETURN XTC_COLD void xtc__panic(const char *function, const char *what);

XTC_END_DECLS

/*
 * Checks `condition` in debug builds only. The message has no line number, because the generated
 * code must not change when a probe site earlier in the file is removed.
 */
#define XTC_ASSERT(condition)                                                                      \
    (XTC_DEBUG && !(condition) ? xtc__panic(__func__, #condition) : (void)0)

#endif
