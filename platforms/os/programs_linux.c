#include "platforms/os/programs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platforms/os/descriptors.h"

/* pidfd_open() came with Linux 5.3, and has this number on every CPU. */
enum { PROGRAMS_PIDFD_OPEN = 434 };

int xtc__os_pipe(int ends[2]) {
    xtc__os_reserve_stdio();
    return pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
}

int xtc__os_program_fd(pid_t pid) {
    xtc__os_reserve_stdio();
    return xtc__os_above_stdio((int)syscall(PROGRAMS_PIDFD_OPEN, pid, 0));
}

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34

int xtc__os_spawn_closes_rest(posix_spawn_file_actions_t *actions, short *flags) {
    (void)flags;
    return posix_spawn_file_actions_addclosefrom_np(actions, XTC__FIRST_OWN_FD);
}

#else

/* This misses a descriptor that another thread opens meanwhile without O_CLOEXEC. */
int xtc__os_spawn_closes_rest(posix_spawn_file_actions_t *actions, short *flags) {
    DIR *folder = opendir("/proc/self/fd");
    int errnum = folder != NULL || errno == ENOENT ? 0 : errno;
    const struct dirent *entry;

    (void)flags;
    while (folder != NULL && errnum == 0 && (entry = readdir(folder)) != NULL) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd >= XTC__FIRST_OWN_FD && fcntl(fd, F_GETFD) == 0) {
            errnum = posix_spawn_file_actions_addclose(actions, fd);
        }
    }
    if (folder != NULL) {
        (void)closedir(folder);
    }
    return errnum;
}

#endif
