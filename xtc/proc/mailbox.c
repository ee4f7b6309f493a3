#include "xtc/proc/mailbox.h"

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
    size_t n_plain; /* from anyone but the process itself */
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
    /* The run did not wait for it, so nothing else would show that its work was left undone. */
    if (losses.n_plain != 0 && task->daemon && xtc__fiber_is_too_late(task)) {
        xtc__report("%s is a daemon, and its loop finished while it had %zu message%s to read", who,
                    losses.n_plain, losses.n_plain == 1 ? "" : "s");
    }
}

void xtc__mailbox_empty(struct xtc__mailbox *mailbox) {
    const struct xtc__task *task = &XTC_CONTAINER_OF(mailbox, struct xtc__proc, mailbox)->task;
    struct mailbox_losses losses = {0};

    while (!xtc__list_empty(&mailbox->blocked)) {
        struct xtc__wakeup wakeup = mailbox_grant_first(mailbox, XTC__SEND_REFUSED);

        xtc__wakeup_send(&wakeup);
    }
    while (mailbox->watchers != NULL) {
        struct xtc__watcher *watcher = mailbox->watchers;
        struct xtc__wakeup wakeup;

        mailbox->watchers = watcher->next;
        wakeup = xtc__waiter_grant(&watcher->waiter, XTC__WATCH_ENDED);
        xtc__wakeup_send(&wakeup);
    }
    mailbox_free_all(&mailbox->own, task->id, &losses);
    mailbox_free_all(&mailbox->incoming, task->id, &losses);
    if (losses.n_casts != 0 || task->daemon) {
        mailbox_report_losses(task, losses);
    }
}

XTC_PROBE_SITE int xtc__mailbox_deliver_plainly(struct xtc__proc *proc, uint64_t state,
                                                struct xtc__block *message) {
    const uint64_t asleep = XTC__MAIL_WANTED | XTC__STATE_PARKED;
    struct xtc__mailbox *mailbox = &proc->mailbox;
    xtc_pid_t pid = proc->task.id;
    size_t depth = xtc__mailbox_depth(mailbox) + 1;

    /* Before the receiver can have it, so that no tracer sees the receive first. */
    XTC_PROBE(MSG_SEND, message->from, pid, message->size);
    XTC_OWNER_ADD(&mailbox->n_accepted, 1);
    if (depth > mailbox->peak) {
        mailbox->peak = depth;
    }
    message->next = NULL;
    if ((state & asleep) == asleep) {
        xtc__messages_append(&mailbox->own, message, message);
        xtc__proc_unlock(proc, state & ~asleep);
        return xtc__task_woken(&proc->task, pid, state);
    }
    xtc__messages_append(&mailbox->incoming, message, message);
    if (XTC_UNLIKELY((state & XTC__MAIL_WANTED) != 0)) {
        xtc__proc_unlock(proc, xtc__state_woken(state & ~XTC__MAIL_WANTED));
        return xtc__task_woken(&proc->task, pid, state);
    }
    xtc__proc_unlock(proc, state);
    xtc__loop_touched(XTC_LOAD(&proc->task.loop, RELAXED));
    return XTC_OK;
}

XTC_NOINLINE int xtc__mailbox_deliver_recorded(struct xtc__proc *proc, uint64_t state,
                                               struct xtc__block *message) {
    const struct xtc__task *self = xtc__current();
    bool roams = self == NULL || self->id != message->from || self->migratable;
    unsigned kind = XTC_TAIL_SEND | (roams ? XTC__EVENT_ROAMS : 0);

    xtc__journal_add_message(xtc__event_tag(kind, xtc__message_event_size(message)), message->from,
                             proc->task.id, message, proc->mailbox.n_accepted);
    return xtc__mailbox_deliver_plainly(proc, state, message);
}

/*
 * With the lock. False: there is no room, and `waiter` has joined the blocked senders unless it is
 * NULL. Room that a take has just made is theirs, even before the receiver has filled it.
 */
static bool mailbox_admit(struct xtc__proc *proc, uint64_t *state, struct xtc__waiter *waiter) {
    struct xtc__mailbox *mailbox = &proc->mailbox;

    if ((*state & XTC__MAIL_BLOCKED) == 0) {
        if (xtc__mailbox_depth(mailbox) < mailbox->cap) {
            return true;
        }
        if (waiter != NULL) {
            (void)XTC_FETCH_OR(&proc->task.state, XTC__MAIL_BLOCKED, SEQ_CST);
            if (xtc__mailbox_depth(mailbox) < mailbox->cap) {
                return true;
            }
        }
    }
    if (waiter != NULL) {
        *state |= XTC__MAIL_BLOCKED;
        xtc__list_append(&mailbox->blocked, &waiter->link);
    } else {
        mailbox->n_refused++;
    }
    return false;
}

static bool mailbox_next_crosses_watermark(const struct xtc__proc *proc, uint64_t state) {
    return (state & XTC__MAIL_WATERMARK) != 0 &&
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

static uint64_t mailbox_state_after_unblock(const struct xtc__mailbox *mailbox, uint64_t state) {
    return xtc__list_empty(&mailbox->blocked) ? state & ~XTC__MAIL_BLOCKED : state;
}

uint32_t xtc__mailbox_unwatch(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__watcher *watcher) {
    uint32_t granted;
    uint64_t state;

    if (!xtc__proc_lock_live(proc, pid, &state)) {
        return xtc__waiter_spin(&watcher->waiter); /* it is closing on another thread */
    }
    granted = XTC_LOAD(&watcher->waiter.granted, RELAXED);
    if (granted == 0) {
        xtc__watcher_remove(watcher);
    }
    xtc__proc_unlock(proc, state);
    return granted;
}

uint32_t xtc__mailbox_unblock(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__waiter *waiter) {
    uint32_t granted;
    uint64_t state;

    if (!xtc__proc_lock_live(proc, pid, &state)) {
        return xtc__waiter_spin(waiter); /* it is closing on another thread */
    }
    granted = XTC_LOAD(&waiter->granted, RELAXED);
    if (granted == 0) {
        xtc__list_remove(&waiter->link);
        proc->mailbox.n_refused++;
    }
    xtc__proc_unlock(proc, mailbox_state_after_unblock(&proc->mailbox, state));
    return granted;
}

void xtc__mailbox_admit_blocked(struct xtc__proc *proc) {
    struct xtc__mailbox *mailbox = &proc->mailbox;
    uint64_t state = xtc__proc_lock_own(proc);
    struct xtc__block *message;
    struct xtc__wakeup wakeup;

    if ((state & XTC__MAIL_BLOCKED) == 0 || xtc__mailbox_depth(mailbox) >= mailbox->cap) {
        xtc__proc_unlock(proc, state);
        return;
    }
    message =
        XTC_CONTAINER_OF(mailbox->blocked.next, struct xtc__blocked_sender, waiter.link)->message;
    wakeup = mailbox_grant_first(mailbox, mailbox_next_crosses_watermark(proc, state)
                                              ? XTC__SEND_QUEUED_AT_WATERMARK
                                              : XTC__SEND_QUEUED);
    (void)xtc__mailbox_deliver(proc, mailbox_state_after_unblock(mailbox, state), message);
    xtc__wakeup_send(&wakeup);
}
