/* What supervisors, servers and the registry share: the start and the end of a process. */
#ifndef XTC_SUP_LIFE_H
#define XTC_SUP_LIFE_H

#include <xtc_orc.h>

#include "xtc/proc/proc.h"

XTC_BEGIN_DECLS

static inline bool xtc__pid_is_live(xtc_pid_t pid) {
    struct xtc__proc *proc = xtc__proc_find(pid);
    uint64_t state;

    if (proc == NULL || !xtc__proc_lock_live(proc, pid, &state)) {
        return false;
    }
    xtc__proc_unlock(proc, state);
    return true;
}

/* Queues a message, however full the mailbox. False leaves it with the caller. */
bool xtc__pid_tell(xtc_pid_t pid, struct xtc__block *word);

/*
 * Asks a server to end with XTC_EXIT_SHUTDOWN once it has handled its mail. False if `pid` is no
 * server, is still in its `init`, or there is no memory.
 */
bool xtc__pid_ask_to_shut_down(xtc_pid_t pid);

/* Whether `pid` has been killed with XTC_EXIT_SHUTDOWN, or is a server that is stopping. */
bool xtc__pid_is_shutting_down(xtc_pid_t pid);

/* The message that stops a server. It holds what a callback would return to end it that way. */
struct xtc__block *xtc__stop_make(const char *call, int verdict);

/* A supervisor calls the first before it spawns a child, which then calls the second. */
int xtc__ready_prepare(void);
int xtc__ready_owe(xtc_pid_t supervisor);

/* Tells the supervisor that waits for the calling process, if one does, that it is ready. */
int xtc__ready_announce(void);

/* Notes that the supervisor of `child` has gone on without waiting for its xtc_sup_ready(). */
void xtc__ready_assume(xtc_pid_t child);

/* The supervisor that waits for the caller's xtc_sup_ready(), or XTC_PID_NONE. */
xtc_pid_t xtc__ready_owed_to(void);

/*
 * XTC_OK once `pid` has ended; else XTC_E_AGAIN, XTC_E_ABORTED or, for a caller that cannot wait,
 * XTC_E_INVAL. A deadline of 0 does not wait. It sets no error, and does not act on a kill.
 */
int xtc__await_end(xtc_pid_t pid, uintptr_t object, int64_t deadline_ns);

XTC_END_DECLS

#endif
