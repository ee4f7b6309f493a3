/*
 * What supervisors, servers and the registry share: ways to learn that a process has started or
 * ended, and to ask it to stop.
 */
#ifndef XTC_SUP_LIFE_H
#define XTC_SUP_LIFE_H

#include <xtc_orc.h>

#include "xtc/proc/proc.h"

static inline bool xtc__pid_is_live(xtc_pid_t pid) {
    struct xtc__proc *proc = xtc__proc_find(pid);
    uint64_t state;

    if (proc == NULL || !xtc__proc_lock_live(proc, pid, &state)) {
        return false;
    }
    xtc__proc_unlock(proc, state);
    return true;
}

/*
 * Sends a message even if the mailbox is full. Returns false if the process has ended, and the
 * caller then still owns the message.
 */
bool xtc__pid_tell(xtc_pid_t pid, struct xtc__block *message);

/*
 * Asks a server to end with XTC_EXIT_SHUTDOWN once it has handled its mail. Returns false if `pid`
 * is not a server, if it is still in its `init`, or if there is no memory.
 */
bool xtc__pid_ask_to_shut_down(xtc_pid_t pid);

/* Returns whether `pid` has been killed with XTC_EXIT_SHUTDOWN, or is a server that is stopping. */
bool xtc__pid_is_shutting_down(xtc_pid_t pid);

/*
 * Makes the message that stops a server. The server acts as if a callback had returned `verdict`.
 * Returns NULL if there is no memory.
 */
struct xtc__block *xtc__stop_make(const char *call, int verdict);

/* A supervisor calls this before it spawns a child that will say when it is ready. */
int xtc__ready_prepare(void);

/* Such a child calls this as it starts, to record which supervisor waits for it. */
int xtc__ready_owe(xtc_pid_t supervisor);

/* If a supervisor waits for the calling process to be ready, this tells it that the process is. */
int xtc__ready_announce(void);

/*
 * Records that the supervisor has not waited for the xtc_sup_ready() of `child`, so that a later
 * call of it can be reported as a mistake.
 */
void xtc__ready_assume(xtc_pid_t child);

/* Returns the supervisor that waits for the caller's xtc_sup_ready(), or XTC_PID_NONE. */
xtc_pid_t xtc__ready_owed_to(void);

/*
 * Waits for `pid` to end, and returns XTC_OK. It returns XTC_E_INVAL if the caller cannot wait, or
 * a failure of xtc__wait(). With a deadline of 0 it returns XTC_E_AGAIN instead of waiting. It sets
 * no last error, and does not act on a kill.
 */
int xtc__await_end(xtc_pid_t pid, uintptr_t object, int64_t deadline_ns);

#endif
