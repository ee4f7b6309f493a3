/*
 * How the library writes to stderr. A slow reader never blocks the caller for long, no signal is
 * raised, and the descriptor's flags are not changed. Every call preserves errno.
 *
 * As long as stderr accepts output promptly, a line has been written by the time that the call
 * returns. So it keeps its place among the program's own output, and is not lost however the
 * program ends. Otherwise the line waits in a bounded queue. Lines that do not fit are dropped, and
 * are replaced by one line that says how many they were.
 */
#ifndef XTC_BASE_STDERR_QUEUE_H
#define XTC_BASE_STDERR_QUEUE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__STDERR_QUEUE_BYTES = 1 << 20 };

/*
 * Writes or queues a line. `line` must end in a newline, contain no other, and have at most 4,096
 * bytes in all. The caller must hold no lock.
 */
void xtc__stderr_put(const char *line, size_t length);

/*
 * Queues a line of any length, and makes no system call while the background thread is at work.
 * That thread stays for a moment after such a line, and writes many at a time. A caller that finds
 * the queue full gives the thread a moment to catch up, unless stderr is what is slow.
 */
void xtc__stderr_put_later(const char *line, size_t length);

/* Whether no line is queued. */
bool xtc__stderr_is_idle(void);

/* How many lines have been dropped in all. */
uint64_t xtc__stderr_n_dropped(void);

/*
 * Waits for the queue to empty. It gives up after a second, or once stderr has accepted nothing for
 * half a second. It is also called at exit(). The caller must hold no lock.
 */
void xtc__stderr_flush(void);

/*
 * Writes the last line of a program that is about to die. It first waits for the queue to drain,
 * with the limits of xtc__stderr_flush(), and then waits at most half a second more to write the
 * line. It takes no lock, and is safe in a signal handler.
 */
void xtc__stderr_put_last(const char *line, size_t length);

XTC_END_DECLS

#endif
