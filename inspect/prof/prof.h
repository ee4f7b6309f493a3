#ifndef XTC_INSPECT_PROF_PROF_H
#define XTC_INSPECT_PROF_PROF_H

#include <xtc_prof.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* xtc_prof_start(), as `call`. */
int xtc__prof_start(const char *call, const xtc_prof_opts_t *given);

/* xtc_prof_stop() for a thread, if the profile is the one of this path. */
int xtc__prof_stop_writing(const char *call, const char *path);

/* Calls `fn`, which may take the loader's lock, so that no child is forked with that taken. */
int xtc__prof_holding_off_forks(int (*fn)(void *user), void *user);

/* Whether a signal may sample threads. */
bool xtc__prof_can_use(int signo);

/* Starts the profile that XTC_PROFILE asks for, if any. A mistake is reported. */
void xtc__prof_start_from_environment(void);

XTC_END_DECLS

#endif
