#ifndef XTC_INSPECT_PROF_PROF_H
#define XTC_INSPECT_PROF_PROF_H

#include <xtc_prof.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* xtc_prof_start(), as `call`, for a path that other programs may have inherited too. */
int xtc__prof_start_shared(const char *call, const xtc_prof_opts_t *given);

/* The same into an empty file, which stays the caller's, and with no regard for the path. */
int xtc__prof_start_into(const char *call, const xtc_prof_opts_t *given, int fd);

/* xtc_prof_stop() for a thread, if the profile is the one that goes into `fd`. */
int xtc__prof_stop_writing(const char *call, int fd);

/* Calls `fn`, which may take the loader's lock, so that no child is forked with that taken. */
int xtc__prof_holding_off_forks(int (*fn)(void *user), void *user);

/* Whether a signal may sample threads. */
bool xtc__prof_can_use(int signo);

/* Starts the profile that XTC_PROFILE asks for, if any. A mistake is reported. */
void xtc__prof_start_from_environment(void);

XTC_END_DECLS

#endif
