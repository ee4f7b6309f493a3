#ifndef XTC_INSPECT_PROF_PROF_H
#define XTC_INSPECT_PROF_PROF_H

#include <xtc_prof.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* xtc_prof_start(), as `call`. */
int xtc__prof_start(const char *call, const xtc_prof_opts_t *given);

/* Starts the profile that XTC_PROFILE asks for, if any. A mistake is reported. */
void xtc__prof_start_from_environment(void);

XTC_END_DECLS

#endif
