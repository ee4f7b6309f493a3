/*
 * Waiting, for fibers and plain threads. Only hibernation, and a thread's wait for a descriptor, do
 * not come through here.
 *
 * A *waiter* registers with a *source*, such as a lock or a descriptor, under the source's lock. It
 * says in its `wait` what it waits for, and calls xtc__wait(). The source ends the wait with a
 * *grant*: it stores a value in the waiter, and then wakes it.
 *
 * A grant, a kill and a timeout are all plain wakes, and the fiber's deadline counts as a kill. The
 * waiter finds out which it was, and if several have happened, they count in that order. After a
 * kill or a timeout it withdraws from its source. If a grant is already on its way by then, the
 * wait succeeds, though a lock may still decline what it was granted. Only once it has withdrawn
 * may the caller act on a kill, with xtc__abort_deliver() or xtc__wait_fail().
 *
 * A waiter may be registered with several sources at once. Each of those must *claim* it before it
 * grants, and passes on to its next waiter if the claim fails. The waiter claims itself before it
 * gives up. So exactly one of them decides how the wait ends.
 */
#ifndef XTC_SCHED_WAIT_H
#define XTC_SCHED_WAIT_H

#include "xtc/sched/fiber.h"
#include "xtc/sched/wait_kinds.h"

XTC_BEGIN_DECLS

struct xtc__waiter;

/* What a module provides for its kind of wait. Each function may be NULL. */
struct xtc__wait_ops {
    /*
     * Takes a waiter that is giving up off its source. Returns false if it is too late for that,
     * because the source has granted it or is about to. If this is NULL, the caller of xtc__wait()
     * withdraws the waiter itself. A true result may leave the source's lock held, for the caller
     * of xtc__wait() to release.
     */
    bool (*withdraw)(struct xtc__waiter *waiter);
    /*
     * Adds the tasks that are in the waiter's way to `out`. It runs on any thread, with the state
     * word of the waiter's task locked, so it must not wait for a lock. It returns false if one is
     * busy, and is then called again.
     */
    bool (*describe)(const struct xtc__waiter *waiter, xtc_proc_detail_t *out);
    /*
     * For a fiber's wait that can also end with no grant: whether it should. It is called after
     * each wake, with the task's state word locked.
     */
    bool (*is_ready)(const struct xtc__waiter *waiter);
    bool wants_mail; /* a message wakes the process, and `is_ready` calls xtc__proc_mail_has_come()
                      */
};

/* The description of a wait, for the park routine, the probes and inspection. */
struct xtc__wait_desc {
    xtc_waits_for_t kind;
    const struct xtc__wait_ops *ops; /* may be NULL */
    uintptr_t object;                /* what the probes pass */
    uint64_t peer;                   /* for a kind whose subject is a task: that task's token */
};

enum xtc__claim { XTC__CLAIM_NOT_NEEDED, XTC__CLAIM_OPEN, XTC__CLAIM_TAKEN };

/* A fiber or a plain thread that waits. It usually lives on the waiter's own stack. */
struct xtc__waiter {
    struct xtc__list link;        /* for the source to use */
    struct xtc__task *task;       /* NULL for a thread */
    uint32_t granted;             /* atomic: 0, or a value of the source's choice */
    uint8_t claim;                /* atomic: an enum xtc__claim; OPEN if it has several sources */
    bool is_untimed;              /* the caller gave no timeout, so any timer is the source's own */
    const struct xtc__seam *seam; /* of a thread; NULL means the real one */
    struct xtc__wait_desc wait;
};

/* ---- For the waiter ---- */

/* The deadline of a timeout that starts now. It reads the clock only if there is a timeout. */
static inline int64_t xtc__deadline_after(int64_t timeout_ns) {
    return timeout_ns == XTC_FOREVER ? XTC_NEVER
                                     : xtc__deadline(xtc__this_seam()->clock_mono(), timeout_ns);
}

/*
 * Sets up all but `wait`. Returns false for a stackless task or a timer callback, which cannot
 * wait.
 */
static inline bool xtc__waiter_init(struct xtc__waiter *waiter) {
    waiter->task = xtc__current_fiber();
    waiter->granted = 0;
    waiter->claim = XTC__CLAIM_NOT_NEEDED;
    waiter->is_untimed = false;
    if (XTC_LIKELY(waiter->task != NULL)) {
        return true;
    }
    waiter->seam = XTC_THREAD(seam);
    return XTC_THREAD(loop) == NULL;
}

/* Sets the last error of `call` to say that the caller cannot wait. Returns XTC_E_INVAL. */
int xtc__fail_cannot_wait(const char *call);

/*
 * Returns XTC_OK after a grant, XTC_E_AGAIN at `deadline_ns`, and XTC_E_ABORTED after a kill or at
 * the fiber's own deadline. A plain thread may also get XTC_E_DEADLK (stranded.h). A wait with an
 * `is_ready` also returns XTC_OK when that is true, and the caller then withdraws. It sets no last
 * error.
 */
int xtc__wait(struct xtc__waiter *waiter, int64_t deadline_ns);

/* Waits for the grant whatever else happens, as for an operation that the kernel has begun. */
void xtc__wait_uninterruptibly(struct xtc__waiter *waiter);

/* The same for a fiber, except that a forced kill ends the wait. False in that case. */
bool xtc__wait_unless_forced(struct xtc__waiter *waiter);

/* Gives up without waiting first. False if that was too late, and the waiter has its grant. */
bool xtc__wait_give_up(struct xtc__waiter *waiter);

/*
 * Turns a failure of xtc__wait() into the result of `call`. It may end the fiber, so the caller
 * must have released all that it holds.
 */
int xtc__wait_fail(const char *call, int rc);

/* ---- For the source ---- */

/* True if the caller alone may end the wait. For a waiter with one source, that is always so. */
static inline bool xtc__waiter_claim(struct xtc__waiter *waiter) {
    uint8_t open = XTC__CLAIM_OPEN;

    return XTC_LIKELY(XTC_PEEK(&waiter->claim) == XTC__CLAIM_NOT_NEEDED) ||
           XTC_CAS(&waiter->claim, &open, XTC__CLAIM_TAKEN, ACQ_REL);
}

/* The wake that a source owes after a grant. If it is all zero, nothing is owed. */
struct xtc__wakeup {
    struct xtc__task *task;
    uint64_t task_id;
    uint32_t *thread_word;
    const struct xtc__seam *seam;
};

/*
 * Grants `value` to the waiter, which may be gone as soon as this returns. Pass the result to
 * xtc__wakeup_send() with no state word locked, and preferably with no other lock held.
 */
static inline struct xtc__wakeup xtc__waiter_grant(struct xtc__waiter *waiter, uint32_t value) {
    struct xtc__wakeup wakeup = {waiter->task, 0, NULL, NULL};

    XTC_ASSERT(value != 0 && XTC_PEEK(&waiter->granted) == 0);
    XTC_ASSERT(XTC_PEEK(&waiter->claim) != XTC__CLAIM_OPEN);
    if (XTC_LIKELY(waiter->task != NULL)) {
        wakeup.task_id = waiter->task->id;
    } else {
        wakeup.thread_word = &waiter->granted;
        wakeup.seam = waiter->seam;
    }
    xtc__tsan_release(&waiter->granted);
    XTC_STORE(&waiter->granted, value, RELEASE); /* pairs with the waiter's load */
    return wakeup;
}

void xtc__wakeup_send(const struct xtc__wakeup *wakeup);

/* The same for a hot path. It keeps the wakeup of a fiber in registers. */
XTC_INLINE void xtc__wakeup_send_quickly(struct xtc__wakeup wakeup) {
    uint64_t seen;

    if (XTC_UNLIKELY(wakeup.task == NULL)) {
        struct xtc__wakeup of_thread = {NULL, 0, wakeup.thread_word, wakeup.seam};

        xtc__wakeup_send(&of_thread);
    } else if (xtc__state_wake(&wakeup.task->state, wakeup.task_id, 0, &seen) != XTC__WAKE_STALE) {
        (void)xtc__task_woken(wakeup.task, wakeup.task_id, seen);
    }
}

/* ---- For inspection ---- */

/*
 * Fills in the fields of `out` that say what a parked task waits for. The caller has locked the
 * task's state word, which keeps it parked and its source alive. False if the source's lock was
 * busy; the caller then unlocks, and tries again.
 */
bool xtc__wait_describe(const struct xtc__task *task, xtc_proc_detail_t *out);

/* Returns the text of xtc_wait_label() if that applies to such a wait of the task's, or NULL. */
const char *xtc__wait_label_of(const struct xtc__task *task, xtc_waits_for_t kind);

/* ---- The park routine ---- */

/* How xtc__park() is to wait. Pass constants where possible, so that it is specialised for them. */
struct xtc__park_plan {
    xtc_waits_for_t kind;
    uintptr_t object;
    enum xtc__why reason; /* the park reason of that kind */
    bool wants_mail;
    bool ignores_kills;
    bool ignores_deadline; /* also set by a caller that knows that the fiber has none */
    /* Whether the wait is over. It is called locked before each park, and unlocked after each wake.
     */
    bool (*is_over)(void *arg, bool is_locked);
    void *arg;
};

/*
 * Parks the running fiber until its wait is over (XTC_OK), `deadline_ns` comes (XTC_E_AGAIN),
 * or it is killed or its own deadline passes (XTC_E_ABORTED). Apart from xtc__wait(), only a
 * receive calls this, since the mailbox's lock is the state word itself.
 *
 * No wake is lost: a source makes `is_over` true before it wakes the task, and that wake needs the
 * state word, which is locked from the check until the task is marked as parked. A migratable
 * fiber unlocks the word before it is marked, but a wake in between sets NOTIFIED, and the fiber is
 * then queued again instead.
 */
XTC_INLINE int xtc__park(struct xtc__task *task, struct xtc__park_plan plan, int64_t deadline_ns) {
    int64_t own_ns = plan.ignores_deadline ? XTC_NEVER : xtc__deadline_in_force(task);
    bool is_timed = xtc__earlier(own_ns, deadline_ns) != XTC_NEVER;
    int rc = XTC_OK;

    XTC_ASSERT(task == xtc__current_fiber() && xtc__no_lock_held());
    XTC_ASSERT(plan.reason == xtc__wait_kinds[plan.kind].reason && plan.reason != 0);
    if (is_timed) {
        xtc__timer_arm_for_park(task, xtc__earlier(own_ns, deadline_ns));
    }
    do {
        uint64_t state = xtc__state_lock_to_park(&task->state);
        bool is_over = plan.is_over(plan.arg, true);

        if (!is_over && !plan.ignores_kills && xtc__kill_is_due_in(task, state)) {
            rc = XTC_E_ABORTED;
        } else if (!is_over && is_timed && XTC_UNLIKELY(!xtc__timer_is_armed(&task->timer))) {
            rc = own_ns <= deadline_ns ? XTC_E_ABORTED : XTC_E_AGAIN;
        }
        if (XTC_UNLIKELY(is_over || rc != XTC_OK)) {
            xtc__state_unlock(&task->state, state);
            break;
        }
        xtc__fiber_set_wait(task, plan.kind, plan.object, plan.reason);
        xtc__fiber_park(task, plan.wants_mail ? xtc__state_wanting_mail(state) : state);
    } while (XTC_UNLIKELY(!plan.is_over(plan.arg, false)));
    if (is_timed) {
        xtc__timer_cancel_task(task);
    }
    return rc;
}

/*
 * The `is_over` of a wait for a grant. The acquire pairs with the store in xtc__waiter_grant(), so
 * the waiter sees whatever the source wrote for it before the grant.
 */
static inline bool xtc__wait_is_granted(void *waiter, bool is_locked) {
    const uint32_t *granted = &((struct xtc__waiter *)waiter)->granted;

    (void)is_locked;
    if (XTC_LOAD(granted, ACQUIRE) == 0) {
        return false;
    }
    xtc__tsan_acquire(granted);
    return true;
}

/* Plans the park of a fiber's waiter, and leaves the waiter where inspection will find it. */
static inline struct xtc__park_plan xtc__wait_plan(struct xtc__waiter *waiter, unsigned reason) {
    struct xtc__park_plan plan = {waiter->wait.kind,
                                  waiter->wait.object,
                                  (enum xtc__why)reason,
                                  false,
                                  false,
                                  false,
                                  xtc__wait_is_granted,
                                  waiter};

    XTC_ASSERT(waiter->wait.kind != XTC_WAITS_MESSAGE);
    waiter->task->fiber->waiter = waiter;
    return plan;
}

/*
 * xtc__wait() for a hot path, and a wait with no `is_ready`. It takes a timeout, and the park
 * reason of the wait's kind. A fiber with no time limit parks here, without a call.
 */
XTC_INLINE int xtc__wait_quickly(struct xtc__waiter *waiter, enum xtc__why reason,
                                 int64_t timeout_ns) {
    struct xtc__task *task = waiter->task;
    struct xtc__park_plan plan;

    if (XTC_UNLIKELY(task == NULL || timeout_ns != XTC_FOREVER ||
                     (task->scope & XTC__SCOPE_DEADLINE) != 0)) {
        return xtc__wait(waiter, xtc__deadline_after(timeout_ns));
    }
    plan = xtc__wait_plan(waiter, reason);
    plan.ignores_deadline = true;
    return XTC_LIKELY(xtc__park(task, plan, XTC_NEVER) == XTC_OK) || !xtc__wait_give_up(waiter)
               ? XTC_OK
               : XTC_E_ABORTED;
}

XTC_END_DECLS

#endif
