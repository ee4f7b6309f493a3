/* Creating, closing and destroying a channel. */
#include <string.h>

#include "probes/probes.h"
#include "xtc/chan/chan.h"
#include "xtc/mem/block.h"

/* Allocates the buffer, with the name after it. */
static int chan_make_buffer(const char *call, size_t item_size, size_t cap, const char *name,
                            char **out) {
    size_t name_bytes = strnlen(name, XTC_PROC_NAME_MAX + 1) + 1;

    if (name_bytes > XTC_PROC_NAME_MAX + 1) {
        return xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    if (item_size != 0 && cap > SIZE_MAX / 2 / item_size) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "%" PRIu64 " items of %" PRIu64 " bytes do not fit in memory", cap,
                              item_size);
    }
    *out = xtc__alloc(call, item_size * cap + name_bytes);
    if (*out == NULL) {
        return XTC_E_NOMEM;
    }
    memcpy(*out + item_size * cap, name, name_bytes);
    return XTC_OK;
}

int xtc_chan_create(size_t item_size, size_t cap, const xtc_chan_opts_t *opts, xtc_chan_t **out) {
    const char *name = opts != NULL && opts->name != NULL ? opts->name : "";
    struct xtc__chan *chan;
    char *items = NULL;
    void *slot = NULL;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if (opts != NULL && !XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(__func__);
    }
    if ((rc = chan_make_buffer(__func__, item_size, cap, name, &items)) != XTC_OK ||
        (rc = xtc__slot_alloc(XTC__SLOTS_CHANNELS, sizeof(struct xtc__chan), XTC__CHAN_TOKEN_TAG,
                              __func__, &slot)) != XTC_OK) {
        xtc_free(items);
        return rc;
    }
    chan = slot;
    xtc__chan_lock(chan); /* holders of the slot's stale tokens may be using the lock */
    chan->item_size = item_size;
    chan->move = opts != NULL ? opts->move : NULL;
    chan->quick_token = item_size == sizeof(uint64_t) && chan->move == NULL ? chan->slot.token : 0;
    chan->head = chan->tail = chan->items = items;
    chan->limit = items + item_size * cap;
    chan->drop = opts != NULL ? opts->drop : NULL;
    for (int side = XTC__CHAN_RECV; side <= XTC__CHAN_SEND; side++) {
        xtc__list_init(&chan->ends[side].nodes);
        chan->ends[side].last_user = UINT64_MAX;
        chan->users[side] = (struct xtc__chan_users){.count = 0};
    }
    XTC_POKE(&chan->len, 0);
    XTC_POKE(&chan->cap, cap);
    XTC_POKE(&chan->is_closed, false);
    XTC_POKE(&chan->live_token, chan->slot.token);
    *out = (xtc_chan_t *)(uintptr_t)chan->live_token;
    xtc__chan_unlock(chan);
    return XTC_OK;
}

/* Returns the channel with its lock held, or NULL if the token is stale. */
static struct xtc__chan *chan_lock_live(const xtc_chan_t *handle) {
    struct xtc__chan *chan = xtc__chan_find((uintptr_t)handle);

    if (chan == NULL) {
        return NULL;
    }
    xtc__chan_lock(chan);
    if (chan->live_token != (uintptr_t)handle) {
        xtc__chan_unlock(chan);
        return NULL;
    }
    return chan;
}

XTC_PROBE_SITE static void chan_mark_closed(struct xtc__chan *chan) {
    const struct xtc__task *task = xtc__current();
    uint64_t task_id = task != NULL ? task->id : 0;

    XTC_OPAQUE(task_id);
    XTC_PROBE(CHAN_CLOSE, chan->live_token, (uintptr_t)task_id, chan->len);
    XTC_POKE(&chan->is_closed, true);
    chan->quick_token = 0;
}

/*
 * Fails the waiters of a closed channel, and releases the lock. It unlocks for each wake. If the
 * channel is destroyed meanwhile, the destroyer fails the rest.
 */
static void chan_fail_waiters(struct xtc__chan *chan) {
    const uint64_t token = chan->live_token;
    struct xtc__chan_node *node;

    while (chan->live_token == token &&
           ((node = xtc__chan_claim(&chan->ends[XTC__CHAN_RECV])) != NULL ||
            (node = xtc__chan_claim(&chan->ends[XTC__CHAN_SEND])) != NULL)) {
        struct xtc__wakeup wakeup = xtc__waiter_grant(node->waiter, node->grant + 1);

        xtc__chan_unlock(chan);
        xtc__wakeup_send(&wakeup);
        xtc__chan_lock(chan);
    }
    xtc__chan_unlock(chan);
}

int xtc_chan_close(xtc_chan_t *handle) {
    struct xtc__chan *chan = chan_lock_live(handle);

    if (chan == NULL) {
        return xtc__chan_fail(__func__, (uintptr_t)handle, XTC_E_INVAL);
    }
    if (chan->is_closed) {
        xtc__chan_unlock(chan);
        return xtc__chan_fail(__func__, (uintptr_t)handle, XTC_E_CLOSED);
    }
    chan_mark_closed(chan);
    chan_fail_waiters(chan);
    return XTC_OK;
}

size_t xtc_chan_len(xtc_chan_t *handle) {
    struct xtc__chan *chan = chan_lock_live(handle);
    size_t len = 0;

    if (chan != NULL) {
        len = chan->len;
        xtc__chan_unlock(chan);
    }
    return len;
}

void xtc_chan_destroy(xtc_chan_t *handle) {
    struct xtc__chan *chan = chan_lock_live(handle);
    char *item;

    if (chan == NULL) {
        return;
    }
    if (!chan->is_closed) {
        chan_mark_closed(chan);
    }
    XTC_POKE(&chan->live_token, 0);
    chan_fail_waiters(chan);
    /* Everyone else now stops at the token, so the rest needs no lock. */
    item = chan->head;
    for (size_t i = 0; chan->drop != NULL && i < chan->len; i++) {
        chan->drop(item);
        item = item + chan->item_size != chan->limit ? item + chan->item_size : chan->items;
    }
    xtc_free(chan->items);
    xtc__slot_free(XTC__SLOTS_CHANNELS, sizeof(struct xtc__chan), chan);
}
