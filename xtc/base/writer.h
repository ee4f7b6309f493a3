/*
 * Buffered text to a descriptor. All of it is safe in a signal handler.
 */
#ifndef XTC_BASE_WRITER_H
#define XTC_BASE_WRITER_H

#include <signal.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Start it with `fd`, `put`, `buffer` and `cap`, and the rest zeroed. */
struct xtc__writer {
    int fd;
    int (*put)(int fd, const void *data, size_t size); /* such as xtc__write_all() */
    char *buffer;
    size_t cap;
    size_t used;
    int errnum; /* the first failure, after which nothing is written */
};

void xtc__writer_add(struct xtc__writer *writer, const void *data, size_t size);
void xtc__writer_add_text(struct xtc__writer *writer, const char *text);
void xtc__writer_add_number(struct xtc__writer *writer, uint64_t number);

/* Returns `errnum`. */
int xtc__writer_flush(struct xtc__writer *writer);

/*
 * Between these two calls, the thread's writes raise neither SIGPIPE nor SIGXFSZ, which would end
 * the program. `errnum` is that of the write that failed, or 0.
 */
struct xtc__write_shield {
    sigset_t mask, pending;
};

void xtc__write_shield_raise(struct xtc__write_shield *shield);
void xtc__write_shield_lower(const struct xtc__write_shield *shield, int errnum);

/* Blocks until all is written, also if `fd` is non-blocking, and raises no signal. 0 or an errno.
 */
int xtc__write_all(int fd, const void *data, size_t size);

XTC_END_DECLS

#endif
