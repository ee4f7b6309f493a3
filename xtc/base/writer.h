/* Buffered output to a descriptor. Every function here is safe in a signal handler. */
#ifndef XTC_BASE_WRITER_H
#define XTC_BASE_WRITER_H

#include <signal.h>

#include "platforms/compiler.h"

/* To initialise a writer, set `fd`, `put`, `buffer` and `cap`, and zero the other fields. */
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

/* Writes out the buffer. Returns 0, or the errno of the writer's first failure. */
int xtc__writer_flush(struct xtc__writer *writer);

/*
 * Between xtc__write_shield_raise() and xtc__write_shield_lower(), the thread's writes deliver
 * neither SIGPIPE nor SIGXFSZ, which would end the program. Pass the errno of the write that failed
 * as `errnum`, or 0 if none did.
 */
struct xtc__write_shield {
    sigset_t mask, pending;
};

void xtc__write_shield_raise(struct xtc__write_shield *shield);
void xtc__write_shield_lower(const struct xtc__write_shield *shield, int errnum);

/*
 * Writes all of `data`, waiting if necessary even when `fd` is non-blocking. It raises no signal.
 * Returns 0 or an errno.
 */
int xtc__write_all(int fd, const void *data, size_t size);

#endif
