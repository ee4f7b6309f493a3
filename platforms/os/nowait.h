/*
 * Writing to a descriptor without blocking. It does not set O_NONBLOCK, since that flag is shared
 * with other programs that have the same file open.
 */
#ifndef XTC_PLATFORMS_OS_NOWAIT_H
#define XTC_PLATFORMS_OS_NOWAIT_H

#include <sys/types.h>

#include "platforms/compiler.h"

/*
 * Like write(), but fails with EAGAIN instead of blocking, and with ENOTSUP if the system cannot do
 * that for this kind of descriptor. It is safe in a signal handler.
 */
ssize_t xtc__write_nowait(int fd, const void *data, size_t size);

#endif
