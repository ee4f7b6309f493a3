/* The profiler's internal entry points, for the rest of //inspect. */
#ifndef XTC_INSPECT_PROF_PROF_H
#define XTC_INSPECT_PROF_PROF_H

#include <xtc_prof.h>

#include "platforms/compiler.h"

/*
 * Like xtc_prof_start(), for a path that other programs may have inherited too. A failure sets the
 * last error of `call`.
 */
int xtc__prof_start_shared(const char *call, const xtc_prof_opts_t *given);

/*
 * Like xtc_prof_start(), but writes into the empty file `fd`, and uses the path only in messages.
 * The caller must still close `fd`. Unless `span` is 0, it keeps only the samples of tasks in the
 * spans whose name has that address.
 */
int xtc__prof_start_into(const char *call, const xtc_prof_opts_t *given, int fd, uintptr_t span);

/* Like xtc_prof_stop(), but only for the profile that goes into `fd`. It blocks the thread. */
int xtc__prof_stop_writing(const char *call, int fd);

/*
 * Returns fn(user), and keeps the program from forking meanwhile. Use it if `fn` takes the dynamic
 * loader's lock, which would stay locked for ever in a child.
 */
int xtc__prof_holding_off_forks(int (*fn)(void *user), void *user);

/* Whether the signal may be used to sample threads. */
bool xtc__prof_can_use(int signo);

/* Starts the profile that XTC_PROFILE asks for, if any. It reports a failure on its own. */
void xtc__prof_start_from_environment(void);

#endif
