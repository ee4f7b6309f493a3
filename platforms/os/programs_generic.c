/* The calls of programs.h for systems other than Linux. */
#include "platforms/os/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "platforms/os/descriptors.h"

int xtc__os_pipe(int ends[2]) {
    xtc__os_reserve_stdio();
    if (pipe(ends) != 0) {
        return errno;
    }
    (void)fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    (void)fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

int xtc__os_program_fd(pid_t pid) {
    (void)pid;
    return -1;
}

int xtc__os_spawn_closes_rest(posix_spawn_file_actions_t *actions, short *flags) {
#if defined(__APPLE__)
    (void)actions;
    *flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
    return 0;
#elif defined(__linux__) /* as //platforms:generic_test, which starts no program */
    (void)actions, (void)flags;
    return ENOSYS;
#else
    (void)flags;
    return posix_spawn_file_actions_addclosefrom_np(actions, XTC__FIRST_OWN_FD);
#endif
}
