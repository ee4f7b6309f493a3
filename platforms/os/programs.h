/* Starting another program, and learning of its end. */
#ifndef XTC_PLATFORMS_OS_PROGRAMS_H
#define XTC_PLATFORMS_OS_PROGRAMS_H

#include <spawn.h>
#include <sys/types.h>

#include "platforms/compiler.h"

struct xtc__program_plan {
    const char *const *argv;
    const char *const *env; /* or NULL */
    const char *dir;        /* or NULL */
    int stdio[3];           /* descriptors above 2, or -1 to inherit */
};

/*
 * Starts a program with default signals and only descriptors 0 to 2. It blocks until the exec is
 * done. Returns 0 or an errno.
 */
int xtc__os_start_program(const struct xtc__program_plan *plan, pid_t *pid);

/* Makes a blocking pipe as descriptors.h makes other descriptors. Returns 0 or an errno. */
int xtc__os_pipe(int ends[2]);

/* Returns a descriptor that becomes readable when the program ends, or -1 if there can be none. */
int xtc__os_program_fd(pid_t pid);

/* For programs_posix.c: has a spawn close the descriptors above 2. Returns 0 or an errno. */
int xtc__os_spawn_closes_rest(posix_spawn_file_actions_t *actions, short *flags);

#endif
