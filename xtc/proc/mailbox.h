/*
 * A process's mailbox.
 *
 * Senders append to `incoming` under the task's lock. The receiver moves that whole list to `own`,
 * which it reads with no lock. When it finds both empty it sets `waiting`; the next sender clears
 * that, leaves its message in `handed` and wakes the receiver, which then needs no lock at all.
 *
 * The depth is `n_accepted` minus the count in `taken`, so it covers both lists. A sender that
 * finds no room joins `blocked`. Each take then promises one place to the first of them, so a
 * newcomer cannot slip ahead. Both sides change `taken` with a read-modify-write, the sender to set
 * its flag and the receiver to count, so one of them sees the other.
 */
#ifndef XTC_PROC_MAILBOX_H
#define XTC_PROC_MAILBOX_H

#include <xtc_proc.h>

#include "xtc/base/list.h"
#include "xtc/mem/block.h"

XTC_BEGIN_DECLS

struct xtc__proc;
struct xtc__waiter;

#define XTC__TAKEN_BLOCKED UINT64_C(1) /* `blocked` may not be empty */
#define XTC__TAKEN_ONE UINT64_C(2)

/* Linked through xtc__block.next. `last` means nothing while `first` is NULL. */
struct xtc__messages {
    struct xtc__block *first, *last;
};

/* Unmarked fields are under the task's lock. */
struct xtc__mailbox {
    xtc_pid_t open_for; /* also atomic: the pid while the process is live, else 0 */
    struct xtc__messages incoming;
    uint64_t n_accepted;
    uint64_t taken; /* atomic */
    size_t room;    /* the capacity, less the places that are promised */
    size_t peak;
    bool waiting;
    bool has_watermark;
    bool matching;      /* the receiver's: a predicate is running */
    uint32_t delivered; /* atomic: `handed` is set. The receiver waits on this */

    struct xtc__block *handed;
    struct xtc__messages own; /* the receiver's */
    size_t n_saved;           /* atomic, the receiver's: the front of `own` that was passed over */
    size_t cap;
    uint64_t n_refused;
    struct xtc__list blocked;
};

/* What a blocked sender is granted. */
enum { XTC__ROOM_PROMISED = 1, XTC__ROOM_NEVER = 2 };

enum xtc__put_mode {
    XTC__PUT_IF_ROOM,
    XTC__PUT_PROMISED, /* uses up a promised place */
    XTC__PUT_ALWAYS,
};

/* Opens the mailbox, which makes the pid live. */
void xtc__mailbox_open(struct xtc__proc *proc, size_t cap, bool has_watermark);

/* The owner, as it ends. Frees what is unread and fails the blocked senders. */
void xtc__mailbox_close(struct xtc__proc *proc);

/*
 * Queues a message, and takes it over, if the result is XTC_OK. XTC_E_INVAL: `pid` has ended.
 * XTC_E_AGAIN: there is no room, and `waiter` has joined `blocked` unless it is NULL.
 * XTC__PUT_WATERMARK is a success after which the caller owes xtc__mailbox_tell_watermark().
 */
enum { XTC__PUT_WATERMARK = 1 };
int xtc__mailbox_put(struct xtc__proc *proc, xtc_pid_t pid, struct xtc__block *message,
                     enum xtc__put_mode mode, struct xtc__waiter *waiter);

/* With no lock held. */
void xtc__mailbox_tell_watermark(struct xtc__proc *proc, xtc_pid_t pid);

/* A blocked sender gives up. Returns what it was granted meanwhile, or 0 if it has now left. */
uint32_t xtc__mailbox_unblock(struct xtc__proc *proc, struct xtc__waiter *waiter);

/* The owner, after a take that found XTC__TAKEN_BLOCKED. */
void xtc__mailbox_promise_room(struct xtc__proc *proc);

/* Under the task's lock. */
XTC_INLINE size_t xtc__mailbox_depth(const struct xtc__mailbox *mailbox) {
    return (size_t)(mailbox->n_accepted - XTC_LOAD(&mailbox->taken, RELAXED) / XTC__TAKEN_ONE);
}

XTC_INLINE void xtc__messages_append(struct xtc__messages *list, struct xtc__block *first,
                                     struct xtc__block *last) {
    *(list->first != NULL ? &list->last->next : &list->first) = first;
    list->last = last;
}

XTC_END_DECLS

#endif
