/*
 * A process's mailbox. Its lock is the task's state word (xtc/sched/state.h).
 *
 * Senders append to `incoming`. The receiver moves that whole list to `own`, which it reads with no
 * lock. When it finds both empty it sets WANTED and parks. The next sender clears that and wakes
 * it; having found it parked, the sender owns it, and puts the message straight into `own`.
 *
 * The depth is `n_accepted` minus `n_taken`, so it covers both lists. A sender that finds no room
 * joins `blocked`. After each take the receiver queues the message of the first of them, so a
 * newcomer cannot slip ahead, and a sender whose loop is held keeps no room from the others. The
 * sender sets BLOCKED and then reads `n_taken`; the receiver adds to `n_taken` and then reads
 * BLOCKED. All four are sequentially consistent, so one of them sees the other.
 *
 * `watchers` wait for something from the process, and are told if its mailbox closes first.
 */
#ifndef XTC_PROC_MAILBOX_H
#define XTC_PROC_MAILBOX_H

#include <xtc_proc.h>

#include "platforms/list.h"
#include "xtc/mem/block.h"
#include "xtc/sched/record/recorder.h"
#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

struct xtc__proc;

/* Linked through xtc__block.next. `last` means nothing while `first` is NULL. */
struct xtc__messages {
    struct xtc__block *first, *last;
};

/* Whoever removes it from its mailbox's list grants it, unless that is its own waiter. */
struct xtc__exit_waiter {
    struct xtc__exit_waiter *next, **link;
    struct xtc__waiter waiter;
};

/* What a closing mailbox grants to its watchers. */
enum { XTC__PROC_ENDED = 1 };

/* Unmarked fields are under the lock. */
struct xtc__mailbox {
    struct xtc__messages incoming;
    struct xtc__messages own; /* the task's owner's */
    uint64_t n_accepted;      /* also atomic */
    uint64_t n_taken;         /* atomic, the receiver's */
    size_t cap;
    size_t peak;

    size_t n_saved; /* atomic, the receiver's: the front of `own` that was passed over */
    uint64_t n_refused;
    struct xtc__list blocked;
    struct xtc__exit_waiter *exit_waiters;
};

/* A sender that waits for room. It lives on the sender's stack. */
struct xtc__blocked_sender {
    struct xtc__waiter waiter;
    struct xtc__block *message;
};

/* What a blocked sender is granted. After the last, it owes xtc__mailbox_tell_watermark(). */
enum { XTC__SEND_REFUSED = 1, XTC__SEND_QUEUED, XTC__SEND_QUEUED_AT_WATERMARK };

enum xtc__put_mode { XTC__PUT_IF_ROOM, XTC__PUT_ALWAYS };

/* Opens the mailbox of a new task, which makes its pid live. */
static inline void xtc__mailbox_open(struct xtc__task *task, struct xtc__mailbox *mailbox,
                                     size_t cap, bool has_watermark) {
    /* A slot's mailbox starts zeroed, and closing leaves its lists empty again. */
    XTC_STORE(&mailbox->n_accepted, 0, RELAXED);
    XTC_STORE(&mailbox->n_taken, 0, RELAXED);
    mailbox->peak = 0;
    XTC_STORE(&mailbox->n_saved, 0, RELAXED);
    mailbox->cap = cap;
    mailbox->n_refused = 0;
    xtc__list_init(&mailbox->blocked);
    xtc__state_begin(&task->state, task->id,
                     XTC__STATE_FIBER | XTC__STATE_MAIL_OPEN |
                         (has_watermark ? XTC__STATE_MAIL_WATERMARK : 0));
}

/* Once it is closed nobody else locks it, so this takes no lock. It reports unread casts. */
void xtc__mailbox_empty(struct xtc__mailbox *mailbox);

/* The owner, as it ends. Frees what is unread and fails the blocked senders and the watchers. */
static inline void xtc__mailbox_close(struct xtc__task *task, struct xtc__mailbox *mailbox) {
    uint64_t state = xtc__state_lock(&task->state);

    xtc__state_unlock(&task->state, xtc__state_mailbox_closed(state));
    if (XTC_UNLIKELY((state & XTC__STATE_MAIL_BLOCKED) != 0 ||
                     mailbox->n_accepted != mailbox->n_taken || mailbox->exit_waiters != NULL)) {
        xtc__mailbox_empty(mailbox);
    }
}

/*
 * Queues a message, and takes it over, if the result is XTC_OK. XTC_E_INVAL: `pid` has ended,
 * or the message is another process's cast and comes after a stop.
 * XTC_E_AGAIN: there is no room, and `waiter` has joined `blocked` unless it is NULL.
 * XTC__PUT_WATERMARK is a success after which the caller owes xtc__mailbox_tell_watermark().
 */
enum { XTC__PUT_WATERMARK = 1 };
int xtc__mailbox_put(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__block *message,
                     enum xtc__put_mode mode, struct xtc__waiter *waiter);

int xtc__mailbox_deliver_plainly(struct xtc__proc *proc, uint64_t state,
                                 struct xtc__block *message);
int xtc__mailbox_deliver_recorded(struct xtc__proc *proc, uint64_t state,
                                  struct xtc__block *message);

/* The end of a put: queues the message, unlocks from `state` and wakes. Returns XTC_OK. */
static inline int xtc__mailbox_deliver(struct xtc__proc *proc, uint64_t state,
                                       struct xtc__block *message) {
    return xtc__recorder_wants(XTC_TAIL_MSG) ? xtc__mailbox_deliver_recorded(proc, state, message)
                                             : xtc__mailbox_deliver_plainly(proc, state, message);
}

/* The value of a message's event. */
static inline int64_t xtc__message_event_size(const struct xtc__block *message) {
    return message->size < INT32_MAX ? (int64_t)message->size : INT32_MAX;
}

/* With no lock held. */
void xtc__mailbox_tell_watermark(struct xtc__proc *proc, xtc_pid_t pid);

/* The `withdraw` of a blocked sender, whose wait has the receiver as its peer. */
bool xtc__mailbox_withdraw_sender(struct xtc__waiter *waiter);

/* Under the lock, as is the next. */
static inline void xtc__mailbox_add_exit_waiter(struct xtc__mailbox *mailbox,
                                                struct xtc__exit_waiter *node) {
    node->next = mailbox->exit_waiters;
    node->link = &mailbox->exit_waiters;
    if (node->next != NULL) {
        node->next->link = &node->next;
    }
    mailbox->exit_waiters = node;
}

static inline void xtc__exit_waiter_remove(struct xtc__exit_waiter *node) {
    *node->link = node->next;
    if (node->next != NULL) {
        node->next->link = node->link;
    }
}

/* The same for an exit waiter. */
bool xtc__mailbox_withdraw_exit_waiter(struct xtc__waiter *waiter);

/* The owner, after a take that found XTC__STATE_MAIL_BLOCKED. */
void xtc__mailbox_admit_blocked(struct xtc__proc *proc);

/* Under the lock. */
static inline size_t xtc__mailbox_depth(const struct xtc__mailbox *mailbox) {
    return (size_t)(mailbox->n_accepted - XTC_LOAD(&mailbox->n_taken, SEQ_CST));
}

static inline void xtc__messages_append(struct xtc__messages *list, struct xtc__block *first,
                                        struct xtc__block *last) {
    *(list->first != NULL ? &list->last->next : &list->first) = first;
    list->last = last;
}

XTC_END_DECLS

#endif
