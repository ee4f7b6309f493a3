/*
 * A process's mailbox. Its lock is the task's state word (xtc/sched/state.h), which also has the
 * MAIL_ flags.
 *
 * Senders append to `incoming`. The receiver moves that whole list to `own`, which it reads with no
 * lock. When it finds both empty, it sets MAIL_WANTED and parks. The next sender clears that flag
 * and wakes it. A sender that finds the receiver parked becomes its owner, so it can put the
 * message straight into `own`.
 *
 * The depth is `n_accepted` minus `n_taken`, so it covers both lists. A sender that finds no room
 * joins `blocked`. Each time that the receiver takes a message, it queues the message of the first
 * blocked sender itself. So a new sender cannot jump the queue, and a blocked sender whose loop is
 * held does not keep the room from the others. The sender sets `has_blocked` and then reads
 * `n_taken`; the receiver adds to `n_taken` and then reads `has_blocked`. All four steps are
 * sequentially consistent, so at least one side sees the other (tools/models/mailbox_room.pml).
 *
 * The senders' fields and the receiver's are on separate cache lines. Senders keep a copy of
 * `n_taken`, and read the real one only when the copy makes the mailbox look full, or deeper than
 * it has ever been.
 *
 * The `exit_waiters` are waiting for something from the process, such as a reply. They are told if
 * its mailbox closes first.
 */
#ifndef XTC_PROC_MAILBOX_H
#define XTC_PROC_MAILBOX_H

#include <xtc_proc.h>

#include "platforms/list.h"
#include "xtc/mem/block.h"
#include "xtc/sched/record/recorder.h"
#include "xtc/sched/wait.h"

struct xtc__proc;

/* A list of messages, linked through xtc__block.next. `last` is stale while `first` is NULL. */
struct xtc__messages {
    struct xtc__block *first, *last;
};

/* An entry in a mailbox's `exit_waiters`. */
struct xtc__exit_link {
    struct xtc__exit_link *next, **link;
    /*
     * Called when the mailbox closes, with no lock held, after every waiter has been granted. It is
     * NULL in a struct xtc__exit_waiter.
     */
    void (*on_exit)(struct xtc__exit_link *self);
};

/* Whoever removes one from the list must grant its waiter, unless that is the waiter itself. */
struct xtc__exit_waiter {
    struct xtc__exit_link link;
    struct xtc__waiter waiter;
};

/* What a closing mailbox grants to its exit waiters. */
enum { XTC__PROC_ENDED = 1 };

/* The mailbox's lock protects each field that has no note. */
struct xtc__mailbox {
    xtc_pid_t pid; /* a copy of the task's `id` */
    struct xtc__messages incoming;
    uint64_t n_accepted;   /* changed under the lock; may also be read atomically without it */
    uint64_t n_seen_taken; /* the value of `n_taken` that a sender last read */
    size_t cap;
    size_t peak;

    struct xtc__messages own; /* belongs to the task's owner */
    uint64_t n_taken;         /* atomic; only the receiver changes it */
    /*
     * How many messages at the front of `own` a selective receive has passed over. It is atomic,
     * and only the receiver changes it.
     */
    uint32_t n_saved;
    bool has_blocked; /* atomic, and changed under the lock: set at least while MAIL_BLOCKED is */
    uint64_t n_refused;
    struct xtc__list blocked;
    struct xtc__exit_link *exit_waiters;
};

/* A sender that waits for room. It lives on the sender's stack. */
struct xtc__blocked_sender {
    struct xtc__waiter waiter;
    struct xtc__block *message;
};

/*
 * What a blocked sender is granted. After XTC__SEND_QUEUED_AT_WATERMARK, it must call
 * xtc__mailbox_tell_watermark().
 */
enum { XTC__SEND_REFUSED = 1, XTC__SEND_QUEUED, XTC__SEND_QUEUED_AT_WATERMARK };

enum xtc__put_mode { XTC__PUT_IF_ROOM, XTC__PUT_ALWAYS };

/* A result of xtc__mailbox_put(). */
enum { XTC__PUT_WATERMARK = 1 };

/* Opens the mailbox of a new task, which makes its pid live. */
static inline void xtc__mailbox_open(struct xtc__task *task, struct xtc__mailbox *mailbox,
                                     size_t cap, bool has_watermark) {
    /* A slot's mailbox starts zeroed, and closing leaves its lists empty again. */
    XTC_ASSERT(mailbox->incoming.first == NULL && mailbox->own.first == NULL);
    XTC_STORE(&mailbox->n_accepted, 0, RELAXED);
    XTC_STORE(&mailbox->n_taken, 0, RELAXED);
    mailbox->pid = task->id;
    mailbox->n_seen_taken = 0;
    mailbox->peak = 0;
    XTC_STORE(&mailbox->has_blocked, false, RELAXED);
    XTC_STORE(&mailbox->n_saved, 0, RELAXED);
    mailbox->cap = cap;
    mailbox->n_refused = 0;
    xtc__list_init(&mailbox->blocked);
    xtc__state_begin(&task->state, task->id,
                     XTC__STATE_FIBER | XTC__STATE_MAIL_OPEN |
                         (has_watermark ? XTC__STATE_MAIL_WATERMARK : 0));
}

/*
 * The slow part of xtc__mailbox_close(). It takes no lock, since nobody else locks a closed
 * mailbox. It reports unread casts, and the unread messages of a daemon whose loop is finishing.
 */
void xtc__mailbox_empty(struct xtc__mailbox *mailbox);

/*
 * Closes the mailbox of a process that is ending. It frees the unread messages, refuses the blocked
 * senders and wakes the exit waiters. Only the task's owner may call it.
 */
static inline void xtc__mailbox_close(struct xtc__task *task, struct xtc__mailbox *mailbox) {
    uint64_t state = xtc__state_lock(&task->state);

    xtc__state_unlock(&task->state, xtc__state_mailbox_closed(state));
    if (XTC_UNLIKELY((state & XTC__STATE_MAIL_BLOCKED) != 0 ||
                     mailbox->n_accepted != mailbox->n_taken || mailbox->exit_waiters != NULL)) {
        xtc__mailbox_empty(mailbox);
    }
}

/*
 * Tries to queue a message. If it is queued, the mailbox owns it. The results are:
 *
 *   XTC_OK               It is queued.
 *   XTC__PUT_WATERMARK   It is queued, and the caller must call xtc__mailbox_tell_watermark().
 *   XTC_E_AGAIN          There is no room. `waiter` has joined `blocked`, unless it is NULL.
 *   XTC_E_INVAL          `pid` has ended, or is a server that is stopping and the message is a cast
 *                        from another process.
 */
int xtc__mailbox_put(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__block *message,
                     enum xtc__put_mode mode, struct xtc__waiter *waiter);

int xtc__mailbox_deliver_plainly(struct xtc__proc *proc, uint64_t state,
                                 struct xtc__block *message);
int xtc__mailbox_deliver_recorded(struct xtc__proc *proc, uint64_t state,
                                  struct xtc__block *message);

/*
 * Queues the message, unlocks the mailbox, and wakes the receiver if it wants mail. The caller has
 * locked the mailbox, and `state` is the value of its state word. It always returns XTC_OK.
 */
static inline int xtc__mailbox_deliver(struct xtc__proc *proc, uint64_t state,
                                       struct xtc__block *message) {
    return xtc__recorder_wants(XTC__RECORDER_ON_MESSAGE)
               ? xtc__mailbox_deliver_recorded(proc, state, message)
               : xtc__mailbox_deliver_plainly(proc, state, message);
}

/* Returns a message's size, limited to what fits in a recorder event. */
static inline int64_t xtc__message_event_size(const struct xtc__block *message) {
    return message->size < INT32_MAX ? (int64_t)message->size : INT32_MAX;
}

/* Calls the process's watermark callback, unless it has ended. The caller must hold no lock. */
void xtc__mailbox_tell_watermark(struct xtc__proc *proc, xtc_pid_t pid);

/* The `withdraw` function of a blocked sender. The `peer` of its wait must be the receiver. */
bool xtc__mailbox_withdraw_sender(struct xtc__waiter *waiter);

/* Adds an exit waiter. The caller holds the mailbox's lock. */
static inline void xtc__mailbox_add_exit_waiter(struct xtc__mailbox *mailbox,
                                                struct xtc__exit_link *node,
                                                void (*on_exit)(struct xtc__exit_link *self)) {
    node->on_exit = on_exit;
    node->next = mailbox->exit_waiters;
    node->link = &mailbox->exit_waiters;
    if (node->next != NULL) {
        node->next->link = &node->next;
    }
    mailbox->exit_waiters = node;
}

/* Removes an exit waiter. The caller holds the lock of the mailbox that it is in. */
static inline void xtc__exit_waiter_remove(struct xtc__exit_link *node) {
    *node->link = node->next;
    if (node->next != NULL) {
        node->next->link = node->link;
    }
}

/* The `withdraw` function of an exit waiter. The `peer` of its wait must be the process. */
bool xtc__mailbox_withdraw_exit_waiter(struct xtc__waiter *waiter);

/*
 * Queues the message of the first blocked sender, if there is room. The receiver calls it when it
 * has taken a message and found `has_blocked` set.
 */
void xtc__mailbox_admit_blocked(struct xtc__proc *proc);

/* Returns the number of unread messages. The caller holds the mailbox's lock. */
static inline size_t xtc__mailbox_depth(const struct xtc__mailbox *mailbox) {
    return (size_t)(mailbox->n_accepted - XTC_LOAD(&mailbox->n_taken, SEQ_CST));
}

/* Returns a number that the depth does not exceed. The caller holds the mailbox's lock. */
static inline size_t xtc__mailbox_depth_bound(const struct xtc__mailbox *mailbox) {
    return (size_t)(mailbox->n_accepted - mailbox->n_seen_taken);
}

/* Returns the depth, and makes that the bound. The caller holds the mailbox's lock. */
static inline size_t xtc__mailbox_renew_bound(struct xtc__mailbox *mailbox) {
    mailbox->n_seen_taken = XTC_LOAD(&mailbox->n_taken, SEQ_CST);
    return xtc__mailbox_depth_bound(mailbox);
}

/* Whether the depth is below the capacity. The caller holds the mailbox's lock. */
static inline bool xtc__mailbox_has_room(struct xtc__mailbox *mailbox) {
    return XTC_LIKELY(xtc__mailbox_depth_bound(mailbox) < mailbox->cap) ||
           xtc__mailbox_renew_bound(mailbox) < mailbox->cap;
}

static inline void xtc__messages_append(struct xtc__messages *list, struct xtc__block *first,
                                        struct xtc__block *last) {
    *(list->first != NULL ? &list->last->next : &list->first) = first;
    list->last = last;
}

#endif
