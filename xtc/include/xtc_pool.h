/*
 * Pools: a bounded set of items that are costly to open, such as connections to a database.
 *
 * An item is open from the first get that needs it. The process that gets it is its *holder* until
 * the put. If a holder ends first, the item is closed, since its state is unknown: so nobody gets a
 * connection on which the reply to another's query is still to come.
 */
#ifndef XTC_POOL_H
#define XTC_POOL_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_pool xtc_pool_t;

#define XTC_POOL_DEFAULT_MAX 16

typedef struct xtc_pool_opts {
    /* Copied, and shown by every tool. */
    const char *name;
    /* How many items may be open at once. 0 is XTC_POOL_DEFAULT_MAX. */
    size_t max;
    /* An item that nobody has wanted for this long is closed. 0 is never. */
    int64_t idle_ns;
    /*
     * Makes an item, and returns XTC_OK or the error for the get. It runs in the caller of the get,
     * and may wait. Its waits fail once the get's timeout has passed, or the caller is killed.
     * Streams, programs and other pools' items that it takes lose their owner once it succeeds, so
     * they last until `close`.
     */
    int (*open)(void *user, void **item);
    /*
     * If set, a get asks it before it reuses an item, and after a result of 0 opens a new one in
     * its place. Use it to find a connection that the other side has closed. It must not wait.
     */
    int (*is_usable)(void *user, void *item);
    /*
     * Releases an item. It may be NULL, may run on any thread, and must not wait. It may call
     * xtc_stream_close() and xtc_cmd_destroy().
     */
    void (*close)(void *user, void *item);
    void *user;
    uint64_t reserved[8];
} xtc_pool_opts_t;

/* It opens nothing yet. On failure `*out` is NULL. */
XTC_API int xtc_pool_create(const xtc_pool_opts_t *opts, xtc_pool_t **out);

/*
 * Takes the item that was put last, or opens one, or waits for one; first come, first served.
 * XTC_E_AGAIN on a timeout, and XTC_E_CLOSED if the pool is destroyed meanwhile. On failure `*item`
 * is NULL.
 */
XTC_API int xtc_pool_get(xtc_pool_t *pool, void **item, int64_t timeout_ns);

/*
 * These give an item back, from anywhere. A put keeps it for the next get. A discard closes it, and
 * is right after any failure that may have left it in the middle of an exchange. Neither waits.
 * XTC_E_INVAL if the item is not out.
 */
XTC_API int xtc_pool_put(xtc_pool_t *pool, void *item);
XTC_API int xtc_pool_discard(xtc_pool_t *pool, void *item);

/*
 * Closes the idle items, and fails the gets that are waiting. Items that are out may still be given
 * back, and are closed then; no other call on the pool may begin. So `user` must last until
 * those items are back and those gets have returned. NULL does nothing.
 */
XTC_API void xtc_pool_destroy(xtc_pool_t *pool);

#ifdef __cplusplus
}
#endif

#endif
