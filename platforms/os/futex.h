/* Blocking a thread on a word of memory. */
#ifndef XTC_PLATFORMS_OS_FUTEX_H
#define XTC_PLATFORMS_OS_FUTEX_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * Blocks while `*word` is `expected`, at most until CLOCK_MONOTONIC reads `deadline_ns`. INT64_MAX
 * means no deadline. It may return early for no reason, and it preserves errno.
 */
void xtc__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns);

/*
 * Wakes at least one thread that waits on `word`, if any does. It never reads the word, so the
 * word's memory may already have been freed.
 */
void xtc__futex_wake(uint32_t *word);

/* Returns by how much the system lengthens a timed wait of the calling thread's on purpose, or 0.
 */
int64_t xtc__futex_slack_ns(void);

XTC_END_DECLS

#endif
