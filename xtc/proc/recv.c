/* The calls that receive, and hibernation, which is a receive that leaves the message queued. */
#include <string.h>

#include "probes/probes.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/wait.h"

/* Moves incoming mail to the receiver's own list. If there is none it may ask to be woken. */
XTC_INLINE bool recv_collect(struct xtc__proc *self, bool will_wait) {
    struct xtc__mailbox *mailbox = &self->mailbox;
    struct xtc__messages mail;

    xtc__proc_lock(self);
    mail = mailbox->incoming;
    mailbox->incoming.first = NULL;
    mailbox->waiting = will_wait && mail.first == NULL;
    xtc__proc_unlock(self);
    if (mail.first != NULL) {
        xtc__messages_append(&mailbox->own, mail.first, mail.last);
    }
    return mail.first != NULL;
}

/* Ends a wait for mail. True if a message came, also at the last moment. */
XTC_INLINE bool recv_end_wait(struct xtc__proc *self, int wait_rc) {
    struct xtc__mailbox *mailbox = &self->mailbox;

    if (XTC_UNLIKELY(wait_rc != XTC_OK)) {
        xtc__proc_lock(self);
        mailbox->waiting = false;
        xtc__proc_unlock(self);
        if (XTC_LOAD(&mailbox->delivered, RELAXED) == 0) {
            return false;
        }
    }
    XTC_STORE(&mailbox->delivered, 0, RELAXED);
    xtc__messages_append(&mailbox->own, mailbox->handed, mailbox->handed);
    return true;
}

XTC_NOINLINE static int recv_give_up(const char *call, struct xtc__proc *self, int rc) {
    if (rc == XTC_E_ABORTED) {
        return xtc__kill_land(call, &self->task);
    }
    return xtc__fail(rc, call, "timed out waiting for a message");
}

/* For `deadline_ns` below: the clock is read only when the receiver is about to park. */
#define RECV_DEADLINE_UNSET INT64_C(-1)

/* Adds at least one message to the receiver's own list. */
XTC_INLINE int recv_more(const char *call, struct xtc__proc *self, int64_t timeout_ns,
                         int64_t *deadline_ns) {
    bool can_wait = self->task.fiber != NULL;
    int rc;

    if (recv_collect(self, timeout_ns != 0 && can_wait)) {
        return XTC_OK;
    }
    if (XTC_UNLIKELY(timeout_ns == 0 || !can_wait)) {
        return timeout_ns == 0 ? recv_give_up(call, self, XTC_E_AGAIN)
                               : xtc__fail_cannot_wait(call);
    }
    if (*deadline_ns == RECV_DEADLINE_UNSET) {
        *deadline_ns = xtc__deadline_after(timeout_ns);
    }
    rc = xtc__fiber_wait(&self->task, &self->mailbox.delivered, XTC__WHY_MAILBOX, 0, *deadline_ns);
    return XTC_LIKELY(recv_end_wait(self, rc)) ? XTC_OK : recv_give_up(call, self, rc);
}

XTC_INLINE int recv_begin(const char *call, struct xtc__proc *self) {
    if (XTC_UNLIKELY(self == NULL)) {
        (void)xtc__fail_not_proc(call);
        return XTC_E_INVAL;
    }
    if (XTC_UNLIKELY(self->mailbox.matching)) {
        return xtc__fail(XTC_E_INVAL, call, "a match function may not receive");
    }
    return xtc__checkpoint(call, &self->task);
}

/* On XTC_OK the receiver's own list has a first message. */
XTC_INLINE int recv_front(const char *call, struct xtc__proc *self, int64_t timeout_ns) {
    int64_t deadline_ns = RECV_DEADLINE_UNSET;
    int rc = recv_begin(call, self);

    if (XTC_UNLIKELY(rc != XTC_OK) || self->mailbox.own.first != NULL) {
        return rc;
    }
    return recv_more(call, self, timeout_ns, &deadline_ns);
}

/* Takes the message at `link` in the receiver's own list. */
XTC_PROBE_SITE static struct xtc__block *recv_take(struct xtc__proc *self,
                                                   struct xtc__block **link) {
    struct xtc__mailbox *mailbox = &self->mailbox;
    struct xtc__block *message = *link;

    XTC_PROBE(MSG_RECV, self->task.id, message->from, message->size);
    *link = message->next;
    if (XTC_UNLIKELY(
            (XTC_FETCH_ADD(&mailbox->taken, XTC__TAKEN_ONE, RELAXED) & XTC__TAKEN_BLOCKED) != 0)) {
        xtc__mailbox_promise_room(self);
    }
    return message;
}

XTC_INLINE struct xtc__block *recv_take_front(struct xtc__proc *self) {
    if (XTC_UNLIKELY(XTC_LOAD(&self->mailbox.n_saved, RELAXED) != 0)) {
        XTC_OWNER_ADD(&self->mailbox.n_saved, (size_t)-1);
    }
    return recv_take(self, &self->mailbox.own.first);
}

XTC_INLINE int recv_hand_over(int rc, struct xtc__block *message, void **msg, size_t *size) {
    if (msg != NULL) {
        *msg = message != NULL ? xtc__block_data(message) : NULL;
    }
    if (size != NULL) {
        *size = message != NULL ? message->size : 0;
    }
    return rc;
}

int xtc_recv(void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = XTC_LIKELY(msg != NULL) ? recv_front(__func__, self, timeout_ns)
                                     : xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return recv_hand_over(rc, NULL, msg, size);
    }
    return recv_hand_over(rc, recv_take_front(self), msg, size);
}

int xtc_recv_ex(xtc_msg_t *out, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__block *message;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = (xtc_msg_t){.data = NULL};
    rc = recv_front(__func__, self, timeout_ns);
    if (rc != XTC_OK) {
        return rc;
    }
    message = recv_take_front(self);
    out->from = message->from;
    out->is_signal = message->is_signal;
    return recv_hand_over(rc, message, &out->data, &out->size);
}

int xtc_recv_into(void *buf, size_t cap, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = buf != NULL || cap == 0 ? recv_front(__func__, self, timeout_ns)
                                     : xtc__fail(XTC_E_INVAL, __func__, "the buffer is NULL");
    struct xtc__block *message = rc == XTC_OK ? self->mailbox.own.first : NULL;

    (void)recv_hand_over(rc, message, NULL, size);
    if (message == NULL) {
        return rc;
    }
    if (message->size > cap) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "a message of %" PRIu64 " bytes does not fit a buffer of %" PRIu64,
                              message->size, cap);
    }
    (void)recv_take_front(self);
    if (message->size != 0) {
        memcpy(buf, xtc__block_data(message), message->size);
    }
    rc = message->is_signal ? XTC_RECV_SIGNAL : XTC_OK;
    xtc__block_free(message);
    return rc;
}

/* A selective receive in progress. */
struct recv_scan {
    xtc_match_fn match;
    void *user;
    struct xtc__block **link; /* to the next message to look at */
    size_t n_passed;
};

/* A predicate may be killed, and the exit hooks may then receive. */
static void recv_stop_matching(void *mailbox) {
    ((struct xtc__mailbox *)mailbox)->matching = false;
}

static struct xtc__block *recv_scan_on(struct xtc__proc *self, struct recv_scan *scan) {
    struct xtc__mailbox *mailbox = &self->mailbox;
    size_t n_saved = XTC_LOAD(&mailbox->n_saved, RELAXED);
    struct xtc__task *fiber = self->task.fiber != NULL ? &self->task : NULL;
    struct xtc__block *message;
    struct xtc__guard guard;

    mailbox->matching = true;
    xtc__guard_push(fiber, &guard, recv_stop_matching, mailbox);
    while ((message = *scan->link) != NULL &&
           scan->match(xtc__block_data(message), message->size, scan->user) == 0) {
        scan->link = &message->next;
        scan->n_passed++;
    }
    xtc__guard_pop(fiber, &guard);
    mailbox->matching = false;
    XTC_STORE(&mailbox->n_saved,
              scan->n_passed >= n_saved ? scan->n_passed : n_saved - (message != NULL), RELAXED);
    if (message == NULL) {
        return NULL;
    }
    if (message->next == NULL && scan->n_passed != 0) {
        mailbox->own.last = XTC_CONTAINER_OF(scan->link, struct xtc__block, next);
    }
    return recv_take(self, scan->link);
}

/* Between rounds, so that a stream of unwanted mail cannot hold off a timeout or a kill. */
static int recv_scan_may_go_on(const char *call, struct xtc__proc *self, int64_t timeout_ns,
                               int64_t *deadline_ns) {
    if (*deadline_ns == RECV_DEADLINE_UNSET) {
        *deadline_ns = xtc__deadline_after(timeout_ns);
    }
    if (timeout_ns == 0 || (*deadline_ns != XTC_NEVER && xtc_clock_mono() >= *deadline_ns)) {
        return recv_give_up(call, self, XTC_E_AGAIN);
    }
    return xtc__checkpoint(call, &self->task);
}

int xtc_recv_match(xtc_match_fn match, void *user, void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int64_t deadline_ns = RECV_DEADLINE_UNSET;
    struct xtc__block *message = NULL;
    int rc = match != NULL && msg != NULL
                 ? recv_begin(__func__, self)
                 : xtc__fail(XTC_E_INVAL, __func__, "the match function or the output is NULL");

    if (rc == XTC_OK) {
        struct recv_scan scan = {match, user, &self->mailbox.own.first, 0};

        for (bool first = true; rc == XTC_OK && (message = recv_scan_on(self, &scan)) == NULL;
             first = false) {
            rc = first ? XTC_OK : recv_scan_may_go_on(__func__, self, timeout_ns, &deadline_ns);
            rc = rc != XTC_OK ? rc : recv_more(__func__, self, timeout_ns, &deadline_ns);
        }
    }
    return recv_hand_over(rc, message, msg, size);
}

int xtc_proc_hibernate(xtc_proc_fn fn, void *arg) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = fn != NULL ? recv_begin(__func__, self)
                        : xtc__fail(XTC_E_INVAL, __func__, "the function is NULL");
    struct xtc__task *task;

    if (rc != XTC_OK) {
        return rc;
    }
    task = &self->task;
    if (task->mask_depth != 0 || task->exiting) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is masked or exiting");
    }
    if (task->locals != NULL && task->locals->n_deferred != 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "a deferred hook may point into the stack");
    }
    xtc__guards_run(task->fiber);
    task->fn.proc = fn;
    task->arg = arg;
    if (self->mailbox.own.first != NULL || recv_collect(self, true)) {
        (void)XTC_FETCH_OR(&task->state, XTC__STATE_NOTIFIED, ACQ_REL); /* straight back */
    }
    xtc__park_label(task, XTC__WHY_MAILBOX, 0, false);
    xtc__fiber_suspend(task, XTC__VERDICT_PARKED, true);
    xtc__panic(__func__, "a hibernating process came back to its old stack");
}

void xtc__proc_end_hibernation(struct xtc__proc *proc) {
    struct xtc__task *task = &proc->task;

    if (proc->mailbox.own.first == NULL) {
        /* A late wake that was meant for an earlier wait must not cost the process a stack. */
        if (XTC_LOAD(&proc->mailbox.delivered, ACQUIRE) == 0 && !xtc__kill_is_due(task)) {
            xtc__park_label(task, XTC__WHY_MAILBOX, 0, false);
            xtc__fiber_suspend(task, XTC__VERDICT_PARKED, true);
        }
        (void)recv_end_wait(proc, XTC_E_AGAIN);
    }
    if (xtc__kill_is_due(task)) {
        xtc__fiber_exit(task, 0); /* there is no frame to unwind */
    }
}
