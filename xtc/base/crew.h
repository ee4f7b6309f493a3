/*
 * The crew: every live thread that has run a loop or is of the blocking pool. A thread joins once,
 * and leaves as it exits.
 */
#ifndef XTC_BASE_CREW_H
#define XTC_BASE_CREW_H

#include "platforms/list.h"
#include "xtc/base/hooks.h"
#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

struct xtc__crew_member {
    struct xtc__list link; /* under the crew's lock */
    pthread_t thread;
    int id; /* the kernel's */
    /* The rest is the profiler's (inspect/prof/cpu.c). */
    struct xtc__sampler *sampler; /* atomic */
    bool is_sampling;             /* atomic: its signal handler is running */
    int checked_signo;            /* its own, as are the next two */
    bool was_blocked;
    bool is_unblocking; /* atomic */
};

/* Atomic, and changed under the lock: the signal that samples the crew, or 0. */
extern XTC_HIDDEN int xtc__crew_signo;

/* If there is no memory, the thread stays out and tries again next time. */
void xtc__crew_join(void);
void xtc__crew_leave(struct xtc__thread *thread);

/* While it is locked, nobody joins or leaves. Returns the list of members. */
struct xtc__list *xtc__crew_lock(void);
void xtc__crew_unlock(void);

/* A member calls this between pieces of work. */
XTC_INLINE void xtc__crew_check_in(void) {
    void (*check_in)(struct xtc__crew_member * member) = XTC_HOOK(crew_check_in);

    if (XTC_UNLIKELY(check_in != NULL) && XTC_THREAD(member) != NULL) {
        check_in(XTC_THREAD(member));
    }
}

XTC_END_DECLS

#endif
