/* Checks for our own bugs. A caller's mistakes get an error code instead. */
#ifndef XTC_BASE_CHECK_H
#define XTC_BASE_CHECK_H

#include "platforms/compiler.h"

#ifndef XTC_DEBUG
#define XTC_DEBUG 0
#endif

XTC_BEGIN_DECLS

XTC_NORETURN XTC_COLD void xtc__panic(const char *function, const char *what);

XTC_END_DECLS

/* No line number goes in: the code must not change when a probe site above it is removed. */
#define XTC_ASSERT(condition)                                                                      \
    (XTC_DEBUG && !(condition) ? xtc__panic(__func__, #condition) : (void)0)

#endif
