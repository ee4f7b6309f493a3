/* Writing to a descriptor without waiting, and without O_NONBLOCK, which other programs share. */
#ifndef XTC_PLATFORMS_OS_NOWAIT_H
#define XTC_PLATFORMS_OS_NOWAIT_H

#include <sys/types.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * As write(), but it fails with EAGAIN where that would wait, and with ENOTSUP if the system cannot
 * do this for such a descriptor. Safe in a signal handler.
 */
ssize_t xtc__write_nowait(int fd, const void *data, size_t size);

XTC_END_DECLS

#endif
