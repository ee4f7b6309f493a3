/*
 * The routine under every wait but a receive, whose source shares the lock of the park itself.
 *
 * The caller makes itself known to a source, under the source's lock, and waits on a word that the
 * source sets to grant. A grant, a kill and a timeout are all plain wakes; the waiter decides, in
 * that order. Unless it was granted it then takes the source's lock, looks at the word once more,
 * and withdraws. Only after that may it act on a kill, with xtc__kill_land().
 */
#ifndef XTC_SCHED_WAIT_H
#define XTC_SCHED_WAIT_H

#include "xtc/sched/fiber.h"
#include "xtc/sched/stranded.h"

XTC_BEGIN_DECLS

/* XTC_E_ABORTED or XTC_E_AGAIN if a wait that is not granted should end; else XTC_OK. */
XTC_INLINE int xtc__wait_verdict(const struct xtc__task *task, uint64_t state, bool timed) {
    if (xtc__kill_is_due_in(task, state)) {
        return XTC_E_ABORTED;
    }
    return timed && XTC_UNLIKELY(!xtc__timer_is_armed(&task->timer)) ? XTC_E_AGAIN : XTC_OK;
}

/* The deadline of a timeout that starts now. It reads the clock only if there is one. */
XTC_INLINE int64_t xtc__deadline_after(int64_t timeout_ns) {
    return timeout_ns == XTC_FOREVER ? XTC_NEVER
                                     : xtc__deadline(xtc__this_seam()->clock_mono(), timeout_ns);
}

/* A fiber or a plain thread that waits. It lives on the waiter's own stack. */
struct xtc__waiter {
    struct xtc__list link;        /* the source's */
    struct xtc__task *task;       /* NULL for a thread */
    uint32_t granted;             /* atomic; its value is the source's to choose */
    const struct xtc__seam *seam; /* a thread's; NULL is the real world */
};

/* What a granter still owes, once it has released the source's lock. Zeroed, it is nothing. */
struct xtc__wakeup {
    struct xtc__task *task;
    uint64_t task_id;
    uint32_t *thread_word;
    const struct xtc__seam *seam;
};

/* False for a stackless task or a timer callback, which cannot wait. */
bool xtc__waiter_init(struct xtc__waiter *waiter);

/* The error of `call` for that case: XTC_E_INVAL. */
int xtc__fail_cannot_wait(const char *call);

/* Marks a source that is a task's token. No token or address has the bit. */
#define XTC__SOURCE_TASK (UINT64_C(1) << 63)

/*
 * Tells inspection more than the probes' object does, and is never cleared. So it comes before each
 * wait for XTC__WHY_SYNC, _LWLOCK, _LOCKMGR or _FUTURE that has an object, with the task that is
 * waited for or an xtc__sleep_label; and for XTC__WHY_MAILBOX, with a call's record.
 */
XTC_INLINE void xtc__wait_note(struct xtc__task *fiber, uintptr_t source) {
    if (XTC_LIKELY(fiber != NULL)) {
        fiber->fiber->wait_source = source;
    }
}

/*
 * XTC_OK once `granted` is not 0, XTC_E_ABORTED or XTC_E_AGAIN; for a plain thread, also
 * XTC_E_DEADLK (stranded.h). It sets no error.
 */
int xtc__waiter_wait(struct xtc__waiter *waiter, enum xtc__why why, uintptr_t object,
                     int64_t deadline_ns);

/* The same for a request that cannot be withdrawn: nothing ends it but the grant. */
void xtc__waiter_outlast(struct xtc__waiter *waiter, enum xtc__why why, uintptr_t object);

/* Returns the grant of one that a granter on another thread has unlinked, and is about to reach. */
uint32_t xtc__waiter_spin(const struct xtc__waiter *waiter);

/* Under the source's lock. The waiter may be gone as soon as this returns. */
XTC_INLINE struct xtc__wakeup xtc__waiter_grant(struct xtc__waiter *waiter, uint32_t value) {
    struct xtc__wakeup wakeup = {waiter->task, 0, NULL, NULL};

    if (XTC_LIKELY(waiter->task != NULL)) {
        wakeup.task_id = waiter->task->id;
    } else {
        wakeup.thread_word = &waiter->granted;
        wakeup.seam = waiter->seam;
    }
    XTC_STORE(&waiter->granted, value, RELEASE);
    return wakeup;
}

void xtc__wakeup_send(const struct xtc__wakeup *wakeup);

XTC_END_DECLS

#endif
