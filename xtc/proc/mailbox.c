#include "xtc/proc/mailbox.h"

#include "probes/probes.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/wait.h"

void xtc__mailbox_open(struct xtc__proc *proc, size_t cap, bool has_watermark) {
    struct xtc__mailbox *mailbox = &proc->mailbox;

    /* A slot's mailbox starts zeroed, and closing leaves its lists and flags so again. */
    mailbox->n_accepted = 0;
    XTC_STORE(&mailbox->taken, 0, RELAXED);
    mailbox->room = cap;
    mailbox->peak = 0;
    mailbox->has_watermark = has_watermark;
    mailbox->matching = false;
    XTC_STORE(&mailbox->n_saved, 0, RELAXED);
    mailbox->cap = cap;
    mailbox->n_refused = 0;
    xtc__list_init(&mailbox->blocked);
    XTC_STORE(&mailbox->open_for, proc->task.id, RELEASE);
}

static void mailbox_free_all(struct xtc__messages *list) {
    while (list->first != NULL) {
        struct xtc__block *message = list->first;

        list->first = message->next;
        xtc__block_free(message);
    }
}

/* Under the task's lock, with a sender blocked. */
static struct xtc__wakeup mailbox_grant_first(struct xtc__mailbox *mailbox, uint32_t grant) {
    struct xtc__waiter *waiter = XTC_CONTAINER_OF(mailbox->blocked.next, struct xtc__waiter, link);

    xtc__list_remove(&waiter->link);
    return xtc__waiter_grant(waiter, grant);
}

void xtc__mailbox_close(struct xtc__proc *proc) {
    struct xtc__mailbox *mailbox = &proc->mailbox;

    xtc__proc_lock(proc);
    XTC_STORE(&mailbox->open_for, XTC_PID_NONE, RELAXED);
    /* A process that could get no stack ends in the middle of its wait. */
    mailbox->waiting = false;
    if (XTC_UNLIKELY(XTC_LOAD(&mailbox->delivered, RELAXED) != 0)) {
        XTC_STORE(&mailbox->delivered, 0, RELAXED);
        xtc__messages_append(&mailbox->own, mailbox->handed, mailbox->handed);
    }
    while (XTC_UNLIKELY(!xtc__list_empty(&mailbox->blocked))) {
        struct xtc__wakeup wakeup = mailbox_grant_first(mailbox, XTC__ROOM_NEVER);

        xtc__proc_unlock(proc);
        xtc__wakeup_send(&wakeup);
        xtc__proc_lock(proc);
    }
    xtc__proc_unlock(proc);
    mailbox_free_all(&mailbox->own);
    mailbox_free_all(&mailbox->incoming);
}

/* Under the task's lock, with the mailbox full when last looked at. False if it is not after all.
 */
XTC_NOINLINE static bool mailbox_refuse(struct xtc__mailbox *mailbox, struct xtc__waiter *waiter) {
    if (waiter == NULL) {
        mailbox->n_refused++;
        return true;
    }
    (void)XTC_FETCH_OR(&mailbox->taken, XTC__TAKEN_BLOCKED, RELAXED);
    if (xtc__list_empty(&mailbox->blocked) && xtc__mailbox_depth(mailbox) < mailbox->room) {
        return false;
    }
    xtc__list_append(&mailbox->blocked, &waiter->link);
    return true;
}

/* Room that a take has just made belongs to the blocked senders, even before it is promised. */
XTC_INLINE bool mailbox_is_full(const struct xtc__mailbox *mailbox, uint64_t taken) {
    return mailbox->n_accepted - taken / XTC__TAKEN_ONE >= mailbox->room ||
           ((taken & XTC__TAKEN_BLOCKED) != 0 && !xtc__list_empty(&mailbox->blocked));
}

XTC_PROBE_SITE int xtc__mailbox_put(struct xtc__proc *proc, xtc_pid_t pid,
                                    struct xtc__block *message, enum xtc__put_mode mode,
                                    struct xtc__waiter *waiter) {
    struct xtc__mailbox *mailbox = &proc->mailbox;
    int rc = XTC_OK;
    size_t depth;

    message->next = NULL;
    xtc__proc_lock(proc);
    if (XTC_UNLIKELY(!xtc__proc_is_live(proc, pid))) {
        xtc__proc_unlock(proc);
        return XTC_E_INVAL;
    }
    if (XTC_UNLIKELY(mode != XTC__PUT_IF_ROOM)) {
        mailbox->room += mode == XTC__PUT_PROMISED;
    } else if (XTC_UNLIKELY(mailbox_is_full(mailbox, XTC_LOAD(&mailbox->taken, RELAXED))) &&
               mailbox_refuse(mailbox, waiter)) {
        xtc__proc_unlock(proc);
        return XTC_E_AGAIN;
    }
    mailbox->n_accepted++;
    depth = xtc__mailbox_depth(mailbox);
    if (depth > mailbox->peak) {
        mailbox->peak = depth;
    }
    if (XTC_UNLIKELY(mailbox->has_watermark) && depth == proc->extra->watermark_depth) {
        rc = XTC__PUT_WATERMARK;
    }
    /* Before the receiver can have it, so that no tracer sees the receive first. */
    XTC_PROBE(MSG_SEND, message->from, pid, message->size);
    if (mailbox->waiting) {
        mailbox->waiting = false;
        mailbox->handed = message;
        XTC_STORE(&mailbox->delivered, 1, RELEASE);
        xtc__proc_unlock(proc);
        (void)xtc__task_wake(&proc->task, pid, 0);
    } else {
        xtc__messages_append(&mailbox->incoming, message, message);
        xtc__proc_unlock(proc);
    }
    return rc;
}

XTC_COLD void xtc__mailbox_tell_watermark(struct xtc__proc *proc, xtc_pid_t pid) {
    struct xtc__proc_extra extra = {0};
    size_t cap = 0;

    xtc__proc_lock(proc);
    if (xtc__proc_is_live(proc, pid)) {
        extra = *proc->extra;
        cap = proc->mailbox.cap;
    }
    xtc__proc_unlock(proc);
    if (extra.watermark_fn != NULL) {
        extra.watermark_fn(pid, extra.watermark_depth, cap, extra.watermark_user);
    }
}

/* A sender that is not granted is still in the list, so the process has not yet been reaped. */
uint32_t xtc__mailbox_unblock(struct xtc__proc *proc, struct xtc__waiter *waiter) {
    uint32_t granted;

    xtc__proc_lock(proc);
    granted = XTC_LOAD(&waiter->granted, RELAXED);
    if (granted == 0) {
        xtc__list_remove(&waiter->link);
        proc->mailbox.n_refused++;
    }
    xtc__proc_unlock(proc);
    return granted;
}

XTC_NOINLINE void xtc__mailbox_promise_room(struct xtc__proc *proc) {
    struct xtc__mailbox *mailbox = &proc->mailbox;
    struct xtc__wakeup wakeup = {0};

    xtc__proc_lock(proc);
    if (!xtc__list_empty(&mailbox->blocked) && xtc__mailbox_depth(mailbox) < mailbox->room) {
        mailbox->room--;
        wakeup = mailbox_grant_first(mailbox, XTC__ROOM_PROMISED);
    }
    if (xtc__list_empty(&mailbox->blocked)) {
        (void)XTC_FETCH_AND(&mailbox->taken, ~XTC__TAKEN_BLOCKED, RELAXED);
    }
    xtc__proc_unlock(proc);
    xtc__wakeup_send(&wakeup);
}
