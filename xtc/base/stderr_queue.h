/*
 * The library's way to stderr. It never waits for a slow reader, raises no signal and changes no
 * flag of the descriptor. Each call keeps errno.
 *
 * While stderr is healthy, a line has been written when the call returns. So it keeps its place
 * among the program's own output, and no way of ending the program loses it. Otherwise it waits in
 * a bounded queue. Lines that do not fit are dropped, and a line in their place gives the count.
 */
#ifndef XTC_BASE_STDERR_QUEUE_H
#define XTC_BASE_STDERR_QUEUE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__STDERR_QUEUE_BYTES = 64 << 10 };

/* `line` ends in its only newline, and has at most 4,096 bytes with it. No lock may be held. */
void xtc__stderr_put(const char *line, size_t length);

/*
 * Waits for the queue to empty, as exit() does too. It gives up after a second, or once stderr has
 * taken nothing for half a second. No lock may be held.
 */
void xtc__stderr_flush(void);

/*
 * For a program that is about to die: a flush, and then this line, which waits for half a second
 * more at most. It takes no lock, and is safe in a signal handler.
 */
void xtc__stderr_put_last(const char *line, size_t length);

XTC_END_DECLS

#endif
