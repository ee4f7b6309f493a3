/*
 * Channels: bounded queues of items of one size, between any number of senders and receivers.
 *
 *  - Fibers on any loop and plain threads may all use the same channel.
 *  - Items are copied, and nothing is allocated for one. They arrive in the order of sending, and
 *    those who wait are served first come, first served.
 *  - A call that fails has moved no item, whether it timed out, was killed or met its deadline.
 *  - A channel is a token. It belongs to no process, and lasts until xtc_chan_destroy(). After that
 *    every call on it gives XTC_E_INVAL.
 *
 * To wait on several channels at once, see <xtc_select.h>.
 */
#ifndef XTC_CHAN_H
#define XTC_CHAN_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_chan xtc_chan_t;

typedef struct xtc_chan_opts {
    /* Copied, and shown by every tool. XTC_E_RANGE if it is longer than XTC_PROC_NAME_MAX. */
    const char *name;
    /* Gets the address of each item that is still queued when the channel is destroyed. */
    void (*drop)(void *item);
    /*
     * Moves an item in place of a copy of its bytes, as C++ objects need. It runs with the channel
     * locked, so it must be brief and must not call the library.
     */
    void (*move)(void *to, void *from);
    uint64_t reserved[8];
} xtc_chan_opts_t;

/*
 * Makes a channel with room for `cap` items, which count against the memory cap from now on. With a
 * `cap` of 0 it is a rendezvous: a send waits until a receiver takes its item. `item_size` may be
 * 0, and the items may then be NULL. `opts` may be NULL. On failure `*out` is NULL.
 */
XTC_API int xtc_chan_create(size_t item_size, size_t cap, const xtc_chan_opts_t *opts,
                            xtc_chan_t **out);

/*
 * Queues a copy of `*item`, waiting for room if need be. XTC_E_AGAIN on a timeout. XTC_E_CLOSED if
 * the channel is closed, or is closed meanwhile.
 */
XTC_API int xtc_chan_send(xtc_chan_t *chan, const void *item, int64_t timeout_ns);

/*
 * Copies the oldest item to `*item`, waiting for one if need be. XTC_E_AGAIN on a timeout.
 * XTC_E_CLOSED once the channel is closed and empty.
 */
XTC_API int xtc_chan_recv(xtc_chan_t *chan, void *item, int64_t timeout_ns);

/*
 * Says that nothing more will be sent. Items that are queued still arrive. It never waits, and
 * gives XTC_E_CLOSED the second time.
 */
XTC_API int xtc_chan_close(xtc_chan_t *chan);

/* How many items are queued, not counting those of waiting senders. 0 if it has been destroyed. */
XTC_API size_t xtc_chan_len(xtc_chan_t *chan);

/*
 * Closes the channel, gives each item that is left to `drop`, and frees it. Anyone may do so at any
 * time; those who are waiting get XTC_E_CLOSED. NULL and a second destroy do nothing.
 */
XTC_API void xtc_chan_destroy(xtc_chan_t *chan);

#ifdef __cplusplus
}
#endif

#endif
