/* What the C programs share. It needs no libxtc, since the peers use it too. */
#ifndef BENCH_IO_SUPPORT_H
#define BENCH_IO_SUPPORT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* What an echo server reads at a time. echo.go has the same figure. */
enum { ECHO_BUFFER_BYTES = 1024 };

static inline _Noreturn void fail(const char *what, const char *why) {
    (void)fprintf(stderr, "%s: %s\n", what, why);
    _Exit(EXIT_FAILURE);
}

/* For a call that sets errno. */
static inline void require(bool succeeded, const char *what) {
    if (!succeeded) {
        fail(what, strerror(errno));
    }
}

static inline int64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    require(clock_gettime(clock, &now) == 0, "clock_gettime");
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Reads a number from 1 to `max`, or fails with `usage`. */
static inline int64_t parse_count(const char *text, int64_t max, const char *usage) {
    char *end = NULL;
    long long value = strtoll(text, &end, 10);
    if (*end != '\0' || value < 1 || value > max) {
        fail("usage", usage);
    }
    return value;
}

#endif
