/* printf() for the log. The C library's takes more than half of the time of a line. */
#ifndef XTC_APP_FORMAT_H
#define XTC_APP_FORMAT_H

#include <stdarg.h>

#include "platforms/compiler.h"

/*
 * Does as vsnprintf(). It formats %s and plain decimal integers itself, and leaves any other
 * format, and a result that does not fit, to the C library. `cap` must not be 0.
 */
XTC_PRINTF(3, 0) int xtc__format(char *out, size_t cap, const char *format, va_list args);

#endif
