/* The admin socket, through which the `xtc` command inspects a running program. */
#ifndef XTC_INSPECT_ADMIN_ADMIN_H
#define XTC_INSPECT_ADMIN_ADMIN_H

#include "platforms/compiler.h"

/*
 * Turns the socket on if XTC_ADMIN asks for it, or if this is a forked child whose parent had it
 * on. A failure is reported with xtc__report().
 */
void xtc__admin_start_from_environment(void);

/* Turns it on unless XTC_ADMIN is set, it is on already, or the program is set-uid. */
void xtc__admin_start_by_default(void);

#endif
