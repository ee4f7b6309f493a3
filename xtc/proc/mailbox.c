#include "xtc/proc/mailbox.h"

#include <xtc_sim.h>

#include "probes/probes.h"
#include "xtc/base/report.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/wait.h"

static struct xtc__wakeup mailbox_grant_first(struct xtc__mailbox *mailbox, uint32_t grant) {
    struct xtc__waiter *waiter = XTC_CONTAINER_OF(mailbox->blocked.next, struct xtc__waiter, link);

    xtc__list_remove(&waiter->link);
    return xtc__waiter_grant(waiter, grant);
}

struct mailbox_losses {
    size_t n_casts;
    size_t n_plain; /* ordinary messages from anyone but the process itself */
};

static void mailbox_free_all(struct xtc__messages *list, xtc_pid_t owner,
                             struct mailbox_losses *losses) {
    while (list->first != NULL) {
        struct xtc__block *message = list->first;

        list->first = message->next;
        losses->n_casts += message->kind == XTC__BLOCK_CAST;
        losses->n_plain += message->kind == XTC__BLOCK_PLAIN && message->from != owner;
        xtc__block_free(message);
    }
}

XTC_COLD static void mailbox_report_losses(const struct xtc__task *task,
                                           struct mailbox_losses losses) {
    char who[384] = "";

    xtc__proc_describe(task, who, sizeof who);
    if (losses.n_casts != 0) {
        xtc__report("%s ended with %zu cast%s accepted and not handled", who, losses.n_casts,
                    losses.n_casts == 1 ? "" : "s");
    }
    /*
     * A run does not wait for a daemon, so nothing else would show that its work was left undone.
     */
    if (losses.n_plain != 0 && task->daemon && xtc__fiber_loop_is_finishing(task)) {
        xtc__report("%s is a daemon, and its loop finished while it had %zu message%s to read", who,
                    losses.n_plain, losses.n_plain == 1 ? "" : "s");
    }
}

/*
 * The grants come before the callbacks, because a callback may wait for a grant of another process
 * that is ending at the same moment.
 */
static void mailbox_tell_exit_waiters(struct xtc__mailbox *mailbox) {
    struct xtc__exit_link *callbacks = NULL;

    for (struct xtc__exit_link *node; (node = mailbox->exit_waiters) != NULL;) {
        mailbox->exit_waiters = node->next;
        if (node->on_exit == NULL) {
            struct xtc__wakeup wakeup = xtc__waiter_grant(
                &XTC_CONTAINER_OF(node, struct xtc__exit_waiter, link)->waiter, XTC__PROC_ENDED);

            xtc__wakeup_send(&wakeup);
        } else {
            node->next = callbacks;
            callbacks = node;
        }
    }
    for (struct xtc__exit_link *node; (node = callbacks) != NULL;) {
        callbacks = node->next;
        node->on_exit(node);
    }
}

void xtc__mailbox_empty(struct xtc__mailbox *mailbox) {
    const struct xtc__task *task = &XTC_CONTAINER_OF(mailbox, struct xtc__proc, mailbox)->task;
    struct mailbox_losses losses = {0};

    XTC_ASSERT((XTC_PEEK(&task->state) & XTC__STATE_MAIL_OPEN) == 0);
    xtc__tsan_acquire(&task->state);
    while (!xtc__list_empty(&mailbox->blocked)) {
        struct xtc__wakeup wakeup = mailbox_grant_first(mailbox, XTC__SEND_REFUSED);

        xtc__wakeup_send(&wakeup);
    }
    mailbox_tell_exit_waiters(mailbox);
    mailbox_free_all(&mailbox->own, task->id, &losses);
    mailbox_free_all(&mailbox->incoming, task->id, &losses);
    if (losses.n_casts != 0 || task->daemon) {
        mailbox_report_losses(task, losses);
    }
}

XTC_PROBE_SITE int xtc__mailbox_deliver_plainly(struct xtc__proc *proc, uint64_t state,
                                                struct xtc__block *message) {
    struct xtc__mailbox *mailbox = &proc->mailbox;
    xtc_pid_t pid = mailbox->pid;

    /* The probe fires before the message is queued, so that no tracer sees the receive first. */
    XTC_PROBE(MSG_SEND, message->from, pid, message->size);
    XTC_ASSERT((state & XTC__STATE_MAIL_OPEN) != 0);
    XTC_ASSERT((state & XTC__STATE_MAIL_WANTED) == 0 || mailbox->incoming.first == NULL ||
               (state & XTC__STATE_PARKED) == 0);
    if (xtc__mailbox_depth_bound(mailbox) >= mailbox->peak &&
        XTC_UNLIKELY(xtc__mailbox_renew_bound(mailbox) >= mailbox->peak)) {
        mailbox->peak++;
    }
    XTC_OWNER_ADD(&mailbox->n_accepted, 1);
    message->next = NULL;
    if (xtc__state_is_parked_for_mail(state)) {
        xtc__messages_append(&mailbox->own, message, message);
        xtc__state_unlock(&proc->task.state, xtc__state_unparked_by_mail(state));
        return xtc__task_woken(&proc->task, pid, state);
    }
    xtc__messages_append(&mailbox->incoming, message, message);
    if (XTC_UNLIKELY((state & XTC__STATE_MAIL_WANTED) != 0)) {
        xtc__state_unlock(&proc->task.state, xtc__state_woken_by_mail(state));
        return xtc__task_woken(&proc->task, pid, state);
    }
    xtc__state_unlock(&proc->task.state, state);
    if (XTC_SIM_ANY_OPEN()) {
        xtc__loop_check_determinism(XTC_LOAD(&proc->task.loop, RELAXED));
    }
    return XTC_OK;
}

XTC_NOINLINE int xtc__mailbox_deliver_recorded(struct xtc__proc *proc, uint64_t state,
                                               struct xtc__block *message) {
    const struct xtc__task *self = xtc__current();
    bool may_move = self == NULL || self->id != message->from || self->migratable;
    unsigned kind = XTC_TAIL_SEND | (may_move ? XTC__EVENT_SENDER_MAY_MOVE : 0);

    if (xtc__recorder_wants(XTC_TAIL_MSG)) {
        xtc__recorder_add_message(xtc__event_tag(kind, xtc__message_event_size(message)),
                                  message->from, proc->task.id, message, proc->mailbox.n_accepted);
    }
    xtc__tsan_release(&proc->task.state);
    return xtc__mailbox_deliver_plainly(proc, state, message);
}

/*
 * Returns whether there is room for one more message. If not, `waiter` joins the blocked senders,
 * unless it is NULL. While any sender is blocked, there is no room for others, even if the receiver
 * has just taken a message. The caller holds the mailbox's lock.
 */
static bool mailbox_admit(struct xtc__proc *proc, uint64_t *state, struct xtc__waiter *waiter) {
    struct xtc__mailbox *mailbox = &proc->mailbox;

    if ((*state & XTC__STATE_MAIL_BLOCKED) == 0) {
        if (xtc__mailbox_has_room(mailbox)) {
            return true;
        }
        if (waiter != NULL) {
            XTC_STORE(&mailbox->has_blocked, true, SEQ_CST);
            if (xtc__mailbox_has_room(mailbox)) {
                XTC_STORE(&mailbox->has_blocked, false, RELAXED);
                return true;
            }
        }
    }
    if (waiter != NULL) {
        *state = xtc__state_with_blocked_senders(*state, true);
        xtc__list_append(&mailbox->blocked, &waiter->link);
    } else {
        mailbox->n_refused++;
    }
    return false;
}

static bool mailbox_next_crosses_watermark(const struct xtc__proc *proc, uint64_t state) {
    return (state & XTC__STATE_MAIL_WATERMARK) != 0 &&
           xtc__mailbox_depth(&proc->mailbox) + 1 == proc->extra->watermark_depth;
}

int xtc__mailbox_put(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__block *message,
                     enum xtc__put_mode mode, struct xtc__waiter *waiter) {
    uint64_t state;
    bool crosses;

    if (!xtc__proc_lock_live(proc, pid, &state)) {
        return XTC_E_INVAL;
    }
    if (XTC_UNLIKELY(proc->refuses_casts) && message->kind == XTC__BLOCK_CAST &&
        message->from != pid) {
        xtc__proc_unlock(proc, state);
        return XTC_E_INVAL;
    }
    proc->refuses_casts |= message->kind == XTC__BLOCK_STOP;
    if (mode == XTC__PUT_IF_ROOM && !mailbox_admit(proc, &state, waiter)) {
        xtc__proc_unlock(proc, state);
        return XTC_E_AGAIN;
    }
    crosses = mailbox_next_crosses_watermark(proc, state);
    (void)xtc__mailbox_deliver(proc, state, message);
    return crosses ? XTC__PUT_WATERMARK : XTC_OK;
}

XTC_COLD void xtc__mailbox_tell_watermark(struct xtc__proc *proc, xtc_pid_t pid) {
    uint64_t state;

    if (xtc__proc_lock_live(proc, pid, &state)) {
        struct xtc__proc_extra extra = *proc->extra;
        size_t cap = proc->mailbox.cap;

        xtc__proc_unlock(proc, state);
        extra.watermark_fn(pid, extra.watermark_depth, cap, extra.watermark_user);
    }
}

/* Called when a sender has left `blocked`. Returns the value to unlock with. */
static uint64_t mailbox_state_after_unblock(struct xtc__mailbox *mailbox, uint64_t state) {
    bool has_any = !xtc__list_empty(&mailbox->blocked);

    XTC_STORE(&mailbox->has_blocked, has_any, RELAXED);
    return xtc__state_with_blocked_senders(state, has_any);
}

/*
 * Locks the mailbox that a waiter is registered with, and returns its process. Returns NULL, with
 * no lock held, if the waiter has been granted or the mailbox has closed, which also grants it.
 */
static struct xtc__proc *mailbox_lock_to_withdraw(struct xtc__waiter *waiter, uint64_t *state) {
    struct xtc__proc *proc = xtc__proc_find(waiter->wait.peer);

    if (!xtc__proc_lock_live(proc, waiter->wait.peer, state)) {
        return NULL;
    }
    if (XTC_LOAD(&waiter->granted, RELAXED) != 0) {
        xtc__proc_unlock(proc, *state);
        return NULL;
    }
    return proc;
}

bool xtc__mailbox_withdraw_exit_waiter(struct xtc__waiter *waiter) {
    uint64_t state;
    struct xtc__proc *proc = mailbox_lock_to_withdraw(waiter, &state);

    if (proc != NULL) {
        xtc__exit_waiter_remove(&XTC_CONTAINER_OF(waiter, struct xtc__exit_waiter, waiter)->link);
        xtc__proc_unlock(proc, state);
    }
    return proc != NULL;
}

bool xtc__mailbox_withdraw_sender(struct xtc__waiter *waiter) {
    uint64_t state;
    struct xtc__proc *proc = mailbox_lock_to_withdraw(waiter, &state);

    if (proc != NULL) {
        xtc__list_remove(&waiter->link);
        proc->mailbox.n_refused++;
        xtc__proc_unlock(proc, mailbox_state_after_unblock(&proc->mailbox, state));
    }
    return proc != NULL;
}

void xtc__mailbox_admit_blocked(struct xtc__proc *proc) {
    struct xtc__mailbox *mailbox = &proc->mailbox;
    uint64_t state = xtc__proc_lock_own(proc);
    struct xtc__block *message;
    struct xtc__wakeup wakeup;

    if ((state & XTC__STATE_MAIL_BLOCKED) == 0 || !xtc__mailbox_has_room(mailbox)) {
        xtc__proc_unlock(proc, state);
        return;
    }
    XTC_ASSERT(!xtc__list_empty(&mailbox->blocked));
    message =
        XTC_CONTAINER_OF(mailbox->blocked.next, struct xtc__blocked_sender, waiter.link)->message;
    wakeup = mailbox_grant_first(mailbox, mailbox_next_crosses_watermark(proc, state)
                                              ? XTC__SEND_QUEUED_AT_WATERMARK
                                              : XTC__SEND_QUEUED);
    (void)xtc__mailbox_deliver(proc, mailbox_state_after_unblock(mailbox, state), message);
    xtc__wakeup_send(&wakeup);
}
