/*
 * Replies. Each is a call (call.h) that has no request, and that stays open while its owner does
 * other things. It is also linked into its owner's own exit waiters, so that it ends with the
 * owner. xtc_reply_send() is in call.c.
 */
#include <xtc_reply.h>

#include "xtc/sup/svr/call.h"

/* Closes the call, if it is still open, and frees it. Returns its answer, or NULL. */
static struct xtc__block *reply_release(struct xtc__call_record *record) {
    struct xtc__waiter *waiter = &record->node.waiter;
    struct xtc__block *answer;

    /* If it is too late to withdraw, the grant has been made, or another thread is making it. */
    if (XTC_LOAD(&waiter->granted, ACQUIRE) == 0 && !xtc__call_withdraw(waiter)) {
        for (unsigned turn = 0; XTC_LOAD(&waiter->granted, ACQUIRE) == 0; turn++) {
            xtc__this_seam()->await_lock(turn);
        }
    }
    answer = record->reply;
    XTC_STORE(&record->open_token, 0, RELAXED);
    XTC_POKE(&record->owner, XTC_PID_NONE);
    xtc__slot_free(XTC__SLOTS_CALLS, sizeof *record, record);
    return answer;
}

static void reply_on_owners_exit(struct xtc__exit_link *link) {
    xtc__call_hand_over(reply_release(XTC_CONTAINER_OF(link, struct xtc__call_record, in_owner)),
                        NULL, NULL);
}

/* The same for the owner, while it lives. */
static struct xtc__block *reply_use_up(struct xtc__call_record *record, struct xtc__proc *self) {
    uint64_t state = xtc__proc_lock_own(self);

    xtc__exit_waiter_remove(&record->in_owner);
    xtc__proc_unlock(self, state);
    return reply_release(record);
}

/* Opens the call. If `from` has ended, the call is granted at once instead. */
static void reply_expect(struct xtc__call_record *record, xtc_pid_t from) {
    struct xtc__proc *proc = xtc__proc_find(from);
    uint64_t state;

    if (proc == NULL || !xtc__proc_lock_live(proc, from, &state)) {
        XTC_STORE(&record->node.waiter.granted, XTC__PROC_ENDED, RELAXED);
        return;
    }
    xtc__call_open(record, proc);
    xtc__proc_unlock(proc, state);
}

int xtc_reply_open(xtc_pid_t from, xtc_reply_t *out) {
    static const struct xtc__wait_ops ops = {.describe = xtc__call_describe};
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__call_record *record = NULL;
    uint64_t state;
    int rc;

    if (out == NULL || from == XTC_PID_NONE) {
        return xtc__fail(XTC_E_INVAL, __func__, "the pid is XTC_PID_NONE, or the output is NULL");
    }
    *out = 0;
    if (self == NULL || !xtc__proc_lock_live(self, self->task.id, &state)) {
        return xtc__fail_not_proc(__func__);
    }
    xtc__proc_unlock(self, state);
    if ((rc = xtc__call_make(__func__, &self->task, &record)) != XTC_OK) {
        return rc;
    }
    record->saved = from == self->task.id;
    record->node.waiter.wait = (struct xtc__wait_desc){XTC_WAITS_REPLY, &ops, 0, from};
    XTC_POKE(&record->owner, self->task.id);
    state = xtc__proc_lock_own(self);
    xtc__mailbox_add_exit_waiter(&self->mailbox, &record->in_owner, reply_on_owners_exit);
    xtc__proc_unlock(self, state);
    reply_expect(record, from);
    *out = record->slot.token;
    return XTC_OK;
}

/* Returns the reply if it is one of the caller's and has not been used up, or else NULL. */
static struct xtc__call_record *reply_find_own(xtc_reply_t reply, const struct xtc__proc *self) {
    struct xtc__call_record *record = xtc__call_find((xtc_svr_call_t *)(uintptr_t)reply);

    return self != NULL && record != NULL && XTC_PEEK(&record->owner) == self->task.id &&
                   record->slot.token == reply
               ? record
               : NULL;
}

/* Returns XTC_OK once the reply has been granted, or else a failure of xtc__wait(). */
static int reply_await(struct xtc__waiter *waiter, int64_t timeout_ns) {
    if (--waiter->task->budget < 0 && waiter->task->fiber != NULL) {
        xtc__fiber_yield(waiter->task);
    }
    if (xtc__abort_is_due(waiter->task)) {
        return XTC_E_ABORTED;
    }
    if (XTC_LOAD(&waiter->granted, ACQUIRE) != 0) {
        return XTC_OK;
    }
    return xtc__has_expired(timeout_ns) || waiter->task->fiber == NULL
               ? XTC_E_AGAIN
               : xtc__wait(waiter, xtc__deadline_after(timeout_ns));
}

int xtc_reply_wait(xtc_reply_t reply, void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__call_record *record = reply_find_own(reply, self);
    xtc_pid_t from;
    int rc;

    xtc__call_hand_over(NULL, msg, size);
    if (record == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "this is not an open reply of the caller's");
    }
    from = record->node.waiter.wait.peer;
    rc = reply_await(&record->node.waiter, timeout_ns);
    if (rc == XTC_OK && XTC_PEEK(&record->node.waiter.granted) == XTC__CALL_REPLIED) {
        xtc__call_hand_over(reply_use_up(record, self), msg, size);
        return XTC_OK;
    }
    if (rc != XTC_E_AGAIN) {
        xtc__call_hand_over(reply_use_up(record, self), NULL, NULL);
    }
    return rc != XTC_OK ? xtc__wait_fail(__func__, rc)
                        : xtc__fail_with(XTC_E_NOTFOUND, __func__,
                                         "process %" PRIu64 " ended without an answer", from, 0);
}

void xtc_reply_drop(xtc_reply_t reply) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__call_record *record = reply_find_own(reply, self);

    if (record != NULL) {
        xtc__call_hand_over(reply_use_up(record, self), NULL, NULL);
    }
}
