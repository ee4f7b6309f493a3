/* Sending and receiving. */
#include "xtc/chan/chan.h"

#include <string.h>

#include "probes/probes.h"
#include "xtc/sched/pace.h"
#include "xtc/sched/record/history.h"

/* What a lone send or receive is granted. */
enum { CHAN_MOVED = 1, CHAN_CLOSED };

XTC_COLD int xtc__chan_fail(const char *call, uint64_t token, int rc) {
    const struct xtc__chan *chan = xtc__chan_find(token);

    if (rc == XTC_E_CLOSED) {
        return xtc__fail(rc, call, "the channel is closed");
    }
    return xtc__fail(rc, call,
                     token == 0 ? "the channel is NULL"
                     : chan != NULL && XTC_PEEK(&chan->live_token) == token
                         ? "the item is NULL"
                         : "this is not a channel, or it has been destroyed");
}

/* Each fires under the channel's lock, so a tracer sees them in the order of the items. */
XTC_PROBE_SITE static void chan_announce_send(uint64_t token, uint64_t task_id, size_t len) {
    XTC_PROBE(CHAN_SEND, token, (uintptr_t)task_id, len);
    (void)token, (void)task_id, (void)len;
}

XTC_PROBE_SITE static void chan_announce_recv(uint64_t token, uint64_t task_id, size_t len) {
    XTC_PROBE(CHAN_RECV, token, (uintptr_t)task_id, len);
    (void)token, (void)task_id, (void)len;
}

static inline uint64_t chan_id_of(const struct xtc__task *task) {
    return task != NULL ? task->id : 0;
}

/* Most items are a pointer or a number, for which a call of memcpy() costs more than the copy. */
static inline void chan_copy(const struct xtc__chan *chan, void *to, const void *from,
                             bool is_word) {
    size_t size = is_word ? sizeof(uint64_t) : chan->item_size;

    if (!is_word && XTC_UNLIKELY(chan->move != NULL)) {
        chan->move(to, (void *)(uintptr_t)from);
    } else if (XTC_LIKELY(size == sizeof(uint64_t))) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (size == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else if (size != 0) {
        memcpy(to, from, size);
    }
}

/* In these two, `is_word` is a constant that says that the caller has checked `quick_token`. */
XTC_INLINE void chan_push(struct xtc__chan *chan, const void *item, bool is_word, uint64_t sender) {
    size_t size = is_word ? sizeof(uint64_t) : chan->item_size;
    char *place = chan->tail;

    XTC_ASSERT(chan->len < chan->cap && size == chan->item_size);
    chan->tail = place + size != chan->limit ? place + size : chan->items;
    XTC_POKE(&chan->len, chan->len + 1);
    chan_copy(chan, place, item, is_word);
    chan_announce_send(chan->live_token, sender, chan->len);
}

XTC_INLINE void chan_pop(struct xtc__chan *chan, void *item, bool is_word, uint64_t receiver) {
    size_t size = is_word ? sizeof(uint64_t) : chan->item_size;
    char *place = chan->head;

    XTC_ASSERT(chan->len != 0 && size == chan->item_size);
    chan->head = place + size != chan->limit ? place + size : chan->items;
    XTC_POKE(&chan->len, chan->len - 1);
    chan_copy(chan, item, place, is_word);
    chan_announce_recv(chan->live_token, receiver, chan->len);
}

/* Hands an item straight from a sender to a receiver. The buffer is empty. */
static inline void chan_pass(struct xtc__chan *chan, void *to, uint64_t receiver, const void *from,
                             uint64_t sender) {
    XTC_ASSERT(chan->len == 0);
    chan_copy(chan, to, from, false);
    chan_announce_send(chan->live_token, sender, 0);
    chan_announce_recv(chan->live_token, receiver, 0);
}

/*
 * Sends or receives if that needs no wait, with the results of xtc__chan_try(). The caller holds
 * the lock. If that also finishes a waiter's operation, `*partner` is that waiter's node, for the
 * caller to grant.
 */
XTC_INLINE int chan_attempt(struct xtc__chan *chan, uint64_t token, enum xtc__chan_side side,
                            void *item, uint64_t self, struct xtc__chan_node **partner) {
    struct xtc__chan_node *node;

    if (XTC_UNLIKELY(chan->live_token != token || (item == NULL && chan->item_size != 0))) {
        return XTC_E_INVAL;
    }
    xtc__chan_note_user(chan, side, self);
    if (XTC_UNLIKELY(chan->is_closed) && (side == XTC__CHAN_SEND || chan->len == 0)) {
        return XTC_E_CLOSED;
    }
    node = *partner = XTC_UNLIKELY(chan->is_closed) ? NULL : xtc__chan_claim(&chan->ends[!side]);
    if (side == XTC__CHAN_SEND && node != NULL) {
        chan_pass(chan, node->item, chan_id_of(node->waiter->task), item, self);
    } else if (side == XTC__CHAN_SEND && chan->len < chan->cap) {
        chan_push(chan, item, false, self);
    } else if (side == XTC__CHAN_RECV && chan->len != 0) {
        chan_pop(chan, item, false, self);
        if (node != NULL) {
            chan_push(chan, node->item, false, chan_id_of(node->waiter->task));
        }
    } else if (side == XTC__CHAN_RECV && node != NULL) {
        chan_pass(chan, item, self, node->item, chan_id_of(node->waiter->task));
    } else {
        return XTC_E_AGAIN;
    }
    return XTC_OK;
}

/* Grants `partner`, if there is one, releases the lock, and then wakes it. */
XTC_INLINE void chan_unlock_and_wake(struct xtc__chan *chan, const struct xtc__chan_node *partner) {
    struct xtc__wakeup wakeup;

    if (partner == NULL) {
        xtc__chan_unlock(chan);
        return;
    }
    wakeup = xtc__waiter_grant(partner->waiter, partner->grant);
    xtc__chan_unlock(chan);
    xtc__wakeup_send_quickly(wakeup);
}

int xtc__chan_try(struct xtc__chan *chan, uint64_t token, enum xtc__chan_side side, void *item) {
    struct xtc__chan_node *partner = NULL;
    int rc;

    xtc__chan_lock(chan);
    rc = chan_attempt(chan, token, side, item, chan_id_of(xtc__current()), &partner);
    chan_unlock_and_wake(chan, partner);
    return rc;
}

/* A lone send or receive that waits. */
struct chan_waiter {
    struct xtc__waiter waiter;
    struct xtc__chan_node node;
    int64_t began_ns; /* for a send: see chan_batch_clock() */
};

static enum xtc__chan_side chan_side_of(const struct xtc__waiter *waiter) {
    return waiter->wait.kind == XTC_WAITS_CHAN_SEND ? XTC__CHAN_SEND : XTC__CHAN_RECV;
}

static bool chan_withdraw(struct xtc__waiter *waiter) {
    struct xtc__chan_node *node = &XTC_CONTAINER_OF(waiter, struct chan_waiter, waiter)->node;

    return xtc__chan_leave(xtc__chan_find(waiter->wait.object), chan_side_of(waiter), node);
}

static bool chan_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    struct xtc__chan_partners partners = {0};
    bool is_read = xtc__chan_describe(waiter->wait.object, chan_side_of(waiter), out, &partners);

    xtc__chan_describe_end(out, partners);
    return is_read;
}

/*
 * The time at which a fiber's batch began, which costs no reading of the clock. By this clock most
 * short waits take no time and a few take a whole batch, so that their sum is about right.
 */
static inline int64_t chan_batch_clock(const struct xtc__task *task) {
    return task != NULL ? XTC_PEEK(&task->loop)->batch_ns : 0;
}

XTC_NOINLINE static void chan_tell_history(uint64_t token, int64_t waited_ns) {
    struct xtc__chan *chan = xtc__chan_find(token);
    char name[64] = "";

    xtc__chan_lock(chan);
    if (chan->live_token == token) {
        memcpy(name, chan->limit, strnlen(chan->limit, sizeof name - 1));
    }
    xtc__chan_unlock(chan);
    xtc__history->waited((struct xtc__contended){XTC_WAITS_CHAN_SEND, token, name}, waited_ns);
}

/* Waits until a partner finishes the operation. Call it with the lock, which it releases. */
XTC_INLINE int chan_wait(const char *call, struct xtc__chan *chan, enum xtc__chan_side side,
                         void *item, int64_t timeout_ns) {
    static const struct xtc__wait_ops ops = {.withdraw = chan_withdraw,
                                             .describe = chan_describe_wait};
    uint64_t token = chan->live_token;
    xtc_waits_for_t kind = side == XTC__CHAN_SEND ? XTC_WAITS_CHAN_SEND : XTC_WAITS_CHAN_RECV;
    struct chan_waiter self;
    int rc;

    if (XTC_UNLIKELY(xtc__has_expired(timeout_ns) || !xtc__waiter_init(&self.waiter))) {
        xtc__chan_unlock(chan);
        return xtc__has_expired(timeout_ns) ? xtc__wait_fail(call, XTC_E_AGAIN)
                                            : xtc__fail_cannot_wait(call);
    }
    self.waiter.wait = (struct xtc__wait_desc){kind, &ops, token, 0};
    self.node.waiter = &self.waiter;
    self.node.item = item;
    self.node.grant = CHAN_MOVED;
    xtc__chan_link(&chan->ends[side], &self.node);
    xtc__chan_unlock(chan);
    if (side == XTC__CHAN_SEND) {
        self.began_ns = chan_batch_clock(self.waiter.task);
    }
    rc = xtc__wait_quickly(&self.waiter, XTC__WHY_CHANNEL, timeout_ns);
    if (side == XTC__CHAN_SEND && xtc__history_wants() &&
        chan_batch_clock(self.waiter.task) - self.began_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        chan_tell_history(token, chan_batch_clock(self.waiter.task) - self.began_ns);
    }
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return xtc__wait_fail(call, rc);
    }
    return XTC_LIKELY(XTC_PEEK(&self.waiter.granted) == CHAN_MOVED)
               ? XTC_OK
               : xtc__chan_fail(call, token, XTC_E_CLOSED);
}

static uint64_t chan_count_sent(const void *chan) {
    return XTC_PEEK(&((const struct xtc__chan *)chan)->len);
}

static uint64_t chan_count_received(const void *chan) {
    return 0 - chan_count_sent(chan);
}

static inline struct xtc__pace *chan_pace_of(struct xtc_loop *loop, enum xtc__chan_side side) {
    return side == XTC__CHAN_SEND ? &loop->for_room : &loop->for_items;
}

XTC_NOINLINE static int chan_transfer_after_pause(const char *call, struct xtc__chan *chan,
                                                  enum xtc__chan_side side, void *item,
                                                  int64_t timeout_ns);

/* Does the whole of an operation. Call it with the lock, which it releases. */
XTC_INLINE int chan_transfer(const char *call, struct xtc__chan *chan, uint64_t token,
                             enum xtc__chan_side side, void *item, int64_t timeout_ns,
                             bool may_pause) {
    struct xtc__chan_node *partner = NULL;
    int rc = chan_attempt(chan, token, side, item, chan_id_of(xtc__current()), &partner);

    if (rc == XTC_E_AGAIN) {
        return may_pause && chan->cap >= XTC__PACE_CAPACITY_MIN && chan->ends[side].n_nodes == 0 &&
                       !xtc__has_expired(timeout_ns) && XTC_THREAD(loop) != NULL &&
                       xtc__pace_is_due(chan_pace_of(XTC_THREAD(loop), side))
                   ? chan_transfer_after_pause(call, chan, side, item, timeout_ns)
                   : chan_wait(call, chan, side, item, timeout_ns);
    }
    chan_unlock_and_wake(chan, partner);
    return XTC_LIKELY(rc == XTC_OK) ? XTC_OK : xtc__chan_fail(call, token, rc);
}

static int chan_transfer_after_pause(const char *call, struct xtc__chan *chan,
                                     enum xtc__chan_side side, void *item, int64_t timeout_ns) {
    const uint64_t token = chan->live_token;
    struct xtc_loop *loop = XTC_THREAD(loop);
    struct xtc__paced paced = {side == XTC__CHAN_SEND ? chan_count_received : chan_count_sent, chan,
                               side == XTC__CHAN_SEND ? 0 - chan->cap : 0, chan->cap, false};

    xtc__chan_unlock(chan);
    xtc__pace_pause(loop, chan_pace_of(loop, side), paced);
    xtc__chan_lock(chan);
    if (chan->live_token != token) {
        xtc__chan_unlock(chan); /* a destroy fails those who are waiting as a close does */
        return xtc__chan_fail(call, token, XTC_E_CLOSED);
    }
    return chan_transfer(call, chan, token, side, item, timeout_ns, false);
}

static const char *const chan_calls[] = {
    [XTC__CHAN_RECV] = "xtc_chan_recv", [XTC__CHAN_SEND] = "xtc_chan_send"};

XTC_NOINLINE static int chan_send_locked(uint64_t token, void *item, int64_t timeout_ns,
                                         struct xtc__chan *chan) {
    return chan_transfer(chan_calls[XTC__CHAN_SEND], chan, token, XTC__CHAN_SEND, item, timeout_ns,
                         true);
}

XTC_NOINLINE static int chan_recv_locked(uint64_t token, void *item, int64_t timeout_ns,
                                         struct xtc__chan *chan) {
    return chan_transfer(chan_calls[XTC__CHAN_RECV], chan, token, XTC__CHAN_RECV, item, timeout_ns,
                         true);
}

/* The general way into an operation: any caller, any token, and a lock that may be busy. */
XTC_NOINLINE static int chan_slowly(uint64_t token, void *item, int64_t timeout_ns,
                                    enum xtc__chan_side side) {
    struct xtc__task *task = xtc__current();
    struct xtc__chan *chan = xtc__chan_find(token);
    int rc = task != NULL ? xtc__checkpoint(chan_calls[side], task) : XTC_OK;

    if (rc != XTC_OK || chan == NULL) {
        return rc != XTC_OK ? rc : xtc__chan_fail(chan_calls[side], token, XTC_E_INVAL);
    }
    xtc__chan_lock(chan);
    return (side == XTC__CHAN_SEND ? chan_send_locked : chan_recv_locked)(token, item, timeout_ns,
                                                                          chan);
}

/*
 * The usual case: a task moves a pointer or a number into or out of the buffer, and nobody waits at
 * the other end. Everything else is a tail call, so that this needs no stack frame.
 */
XTC_INLINE int chan_quickly(uint64_t token, void *item, int64_t timeout_ns,
                            enum xtc__chan_side side) {
    struct xtc__task *task = xtc__current();
    struct xtc__chan *chan = xtc__chan_find(token);

    if (XTC_UNLIKELY(task == NULL || chan == NULL || !xtc__checkpoint_passes(task) ||
                     !xtc__spin_try_lock(&chan->lock, XTC__RANK_WAITQ))) {
        return chan_slowly(token, item, timeout_ns, side);
    }
    if (XTC_UNLIKELY(chan->len == (side == XTC__CHAN_SEND ? chan->cap : 0) ||
                     chan->ends[!side].n_nodes != 0 || chan->quick_token != token || item == NULL ||
                     chan->ends[side].last_user != task->id)) {
        return (side == XTC__CHAN_SEND ? chan_send_locked : chan_recv_locked)(token, item,
                                                                              timeout_ns, chan);
    }
    if (side == XTC__CHAN_SEND) {
        chan_push(chan, item, true, task->id);
    } else {
        chan_pop(chan, item, true, task->id);
    }
    xtc__chan_unlock(chan);
    return XTC_OK;
}

int xtc_chan_send(xtc_chan_t *chan, const void *item, int64_t timeout_ns) {
    return chan_quickly((uintptr_t)chan, (void *)(uintptr_t)item, timeout_ns, XTC__CHAN_SEND);
}

int xtc_chan_recv(xtc_chan_t *chan, void *item, int64_t timeout_ns) {
    return chan_quickly((uintptr_t)chan, item, timeout_ns, XTC__CHAN_RECV);
}
