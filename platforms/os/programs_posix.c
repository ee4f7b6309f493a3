#include "platforms/os/programs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

extern char **environ;

static int programs_add_actions(posix_spawn_file_actions_t *actions,
                                const struct xtc__program_plan *plan, short *flags) {
    int errnum = plan->dir != NULL ? posix_spawn_file_actions_addchdir_np(actions, plan->dir) : 0;

    for (int fd = 0; fd < 3 && errnum == 0; fd++) {
        if (plan->stdio[fd] >= 0) {
            errnum = posix_spawn_file_actions_adddup2(actions, plan->stdio[fd], fd);
        }
#ifdef __APPLE__
        if (plan->stdio[fd] < 0) {
            errnum = posix_spawn_file_actions_addinherit_np(actions, fd);
        }
#endif
    }
    return errnum != 0 ? errnum : xtc__os_spawn_closes_rest(actions, flags);
}

static int programs_spawn(const posix_spawn_file_actions_t *actions,
                          const struct xtc__program_plan *plan, short flags, pid_t *pid) {
    posix_spawnattr_t attributes;
    sigset_t none, all;
    int errnum = posix_spawnattr_init(&attributes);

    if (errnum != 0) {
        return errnum;
    }
    (void)sigemptyset(&none);
    (void)sigfillset(&all);
    (void)sigdelset(&all, SIGKILL); /* FreeBSD fails a spawn that would reset these two */
    (void)sigdelset(&all, SIGSTOP);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes, flags);
    errnum = posix_spawnp(pid, plan->argv[0], actions, &attributes, (char **)(uintptr_t)plan->argv,
                          plan->env != NULL ? (char **)(uintptr_t)plan->env : environ);
    (void)posix_spawnattr_destroy(&attributes);
    return errnum;
}

int xtc__os_start_program(const struct xtc__program_plan *plan, pid_t *pid) {
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    posix_spawn_file_actions_t actions;
    int errnum = posix_spawn_file_actions_init(&actions);

    if (errnum != 0) {
        return errnum;
    }
    errnum = programs_add_actions(&actions, plan, &flags);
    errnum = errnum != 0 ? errnum : programs_spawn(&actions, plan, flags, pid);
    (void)posix_spawn_file_actions_destroy(&actions);
    return errnum;
}
