/*
 * A channel: a circular buffer, and a queue of waiters at each end, all under one spinlock.
 *
 * Receivers wait only while the buffer is empty, and senders only while it is full. Whoever finds a
 * waiter at the other end finishes that waiter's operation for it: it claims the waiter, copies the
 * item, and grants it, all under the lock. So a waiter that is granted has moved its item, and one
 * that withdraws has not.
 *
 * A channel is a slot, so its lock can be taken at any time, even after a destroy. That is why a
 * waiter needs no reference, and why a channel may be destroyed while others still use it.
 */
#ifndef XTC_CHAN_CHAN_H
#define XTC_CHAN_CHAN_H

#include <xtc_chan.h>

#include "xtc/sched/wait.h"

enum xtc__chan_side { XTC__CHAN_RECV, XTC__CHAN_SEND };

enum {
    XTC__CHAN_TOKEN_TAG = 0x2002, /* the top bits of a token; no other token or address has them */
    XTC__CHAN_USERS_MAX = 4,
};

/* One end of a channel. */
struct xtc__chan_end {
    struct xtc__list nodes; /* oldest first */
    size_t n_nodes;         /* may also be read atomically, without the lock */
    uint64_t last_user;     /* the latest task that xtc__chan_note_user() was told of */
};

/* Who has used an end, so that inspection can say whom a waiter at the other end depends on. */
struct xtc__chan_users {
    uint64_t tasks[XTC__CHAN_USERS_MAX];
    uint8_t count;
    bool has_more;
    bool has_thread;
};

/* The lock protects the other fields. Those marked atomic may also be read without it. The
 * debugger scripts in tools/gdb read this struct. */
struct XTC_CACHE_ALIGNED xtc__chan {
    struct xtc__slot slot;
    xtc__spinlock_t lock;
    bool is_closed;      /* atomic */
    uint64_t live_token; /* atomic: the slot's token until the destroy, and then 0 */
    /* The token while it is open, if its items are 8 plain bytes; else 0. See chan_quickly(). */
    uint64_t quick_token;
    size_t len, cap; /* atomic */
    size_t item_size;
    char *head, *tail;   /* the oldest item, and the place for the next */
    char *items, *limit; /* the buffer, which is followed by the name */
    struct xtc__chan_end ends[2];
    struct xtc__chan_users users[2];
    void (*drop)(void *item);
    void (*move)(void *to, void *from);
};

/* A waiter's place in the queue at one end of a channel. It lives on the waiter's stack. */
struct xtc__chan_node {
    struct xtc__list link;
    struct xtc__waiter *waiter;
    void *item;
    uint32_t grant; /* what the waiter is granted for an item; that plus 1 means a close */
    bool is_linked; /* protected by the channel's lock */
};

/* Returns the slot that a token names, even if it is stale, or NULL if it was never a channel. */
static inline struct xtc__chan *xtc__chan_find(uint64_t token) {
    return XTC_LIKELY(token >> XTC__TOKEN_TAG_SHIFT == XTC__CHAN_TOKEN_TAG)
               ? (struct xtc__chan *)xtc__slot_find(XTC__SLOTS_CHANNELS, sizeof(struct xtc__chan),
                                                    token)
               : NULL;
}

static inline void xtc__chan_lock(struct xtc__chan *chan) {
    xtc__spin_lock(&chan->lock, XTC__RANK_WAITQ);
}

static inline void xtc__chan_unlock(struct xtc__chan *chan) {
    xtc__spin_unlock(&chan->lock, XTC__RANK_WAITQ);
}

/*
 * Whether an operation would probably end without waiting, as an error also does. It takes no lock.
 * It is never false while the operation could go ahead.
 */
static inline bool xtc__chan_seems_ready(const struct xtc__chan *chan, uint64_t token,
                                         enum xtc__chan_side side) {
    size_t len = XTC_PEEK(&chan->len);

    return len != (side == XTC__CHAN_RECV ? 0 : XTC_PEEK(&chan->cap)) ||
           XTC_PEEK(&chan->ends[!side].n_nodes) != 0 || XTC_PEEK(&chan->is_closed) ||
           XTC_PEEK(&chan->live_token) != token;
}

/* ---- The caller of these holds the channel's lock. ---- */

void xtc__chan_add_user(struct xtc__chan *chan, enum xtc__chan_side side, uint64_t task_id);

/* Notes that a task uses this end. The id of a plain thread or a timer callback is 0. */
static inline void xtc__chan_note_user(struct xtc__chan *chan, enum xtc__chan_side side,
                                       uint64_t task_id) {
    if (XTC_UNLIKELY(chan->ends[side].last_user != task_id)) {
        xtc__chan_add_user(chan, side, task_id);
    }
}

static inline void xtc__chan_link(struct xtc__chan_end *end, struct xtc__chan_node *node) {
    xtc__list_append(&end->nodes, &node->link);
    XTC_POKE(&end->n_nodes, end->n_nodes + 1);
    node->is_linked = true;
}

static inline void xtc__chan_unlink(struct xtc__chan_end *end, struct xtc__chan_node *node) {
    xtc__list_remove(&node->link);
    XTC_POKE(&end->n_nodes, end->n_nodes - 1);
    node->is_linked = false;
}

/*
 * Unlinks and claims the oldest waiter at an end, which the caller must then grant before it
 * unlocks. Returns NULL if there is none. A select that another source has claimed is passed over.
 */
static inline struct xtc__chan_node *xtc__chan_claim(struct xtc__chan_end *end) {
    while (end->n_nodes != 0) {
        struct xtc__chan_node *node =
            XTC_CONTAINER_OF(end->nodes.next, struct xtc__chan_node, link);

        xtc__chan_unlink(end, node);
        if (XTC_LIKELY(xtc__waiter_claim(node->waiter))) {
            return node;
        }
    }
    return NULL;
}

/* Unlinks the oldest waiters at an end, as long as they are selects that are over. */
static inline void xtc__chan_prune(struct xtc__chan_end *end) {
    while (end->n_nodes != 0) {
        struct xtc__chan_node *node =
            XTC_CONTAINER_OF(end->nodes.next, struct xtc__chan_node, link);

        if (XTC_LOAD(&node->waiter->claim, RELAXED) != XTC__CLAIM_TAKEN) {
            return;
        }
        xtc__chan_unlink(end, node);
    }
}

/* ---- The caller of these holds no lock. ---- */

/* Takes the caller's node out of the queue. Returns false if someone else has done that. */
static inline bool xtc__chan_leave(struct xtc__chan *chan, enum xtc__chan_side side,
                                   struct xtc__chan_node *node) {
    bool was_linked;

    xtc__chan_lock(chan);
    was_linked = node->is_linked;
    if (was_linked) {
        xtc__chan_unlink(&chan->ends[side], node);
    }
    xtc__chan_unlock(chan);
    return was_linked;
}

/*
 * Sends or receives if that needs no wait. Returns XTC_OK, XTC_E_AGAIN, XTC_E_CLOSED, or
 * XTC_E_INVAL for a stale token or a missing item. It sets no last error.
 */
int xtc__chan_try(struct xtc__chan *chan, uint64_t token, enum xtc__chan_side side, void *item);

/* Sets the last error of `call` for an XTC_E_CLOSED or an XTC_E_INVAL, and returns `rc`. */
int xtc__chan_fail(const char *call, uint64_t token, int rc);

/* ---- For inspection, in describe.c ---- */

/* What is known of those who could end a wait on one or more channels. It starts zeroed. */
struct xtc__chan_partners {
    bool has_unknown; /* a task that is not among the blockers could */
    bool has_outside; /* a thread or a descriptor could */
};

/*
 * Adds a channel's name and length to `out->wait_text`, and the users of its other end to the
 * blockers. Returns false if the channel's lock is busy.
 */
bool xtc__chan_describe(uint64_t token, enum xtc__chan_side side, xtc_proc_detail_t *out,
                        struct xtc__chan_partners *partners);

/* Replaces the blockers, unless they are all who could end the wait. */
void xtc__chan_describe_end(xtc_proc_detail_t *out, struct xtc__chan_partners partners);

#endif
