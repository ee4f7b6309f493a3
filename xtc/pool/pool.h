/*
 * A pool. Each item that is open, or being opened, has a record and takes up one of `max` places.
 * A record is in the list of idle items, or in the hash table of those that are out, or belongs to
 * a get that is opening it or has just been handed it.
 *
 * Whoever frees an item or a place hands it straight to the first waiter, so gets wait only while
 * there is neither. The pool has a reference for its handle, each place, each get and its *keeper*,
 * the process that closes idle items.
 */
#ifndef XTC_POOL_POOL_H
#define XTC_POOL_POOL_H

#include <xtc_pool.h>

#include "xtc/lock/waitq.h"
#include "xtc/proc/tie.h"

/* The verdicts of a get that has waited. */
enum { XTC__POOL_HAS_ITEM = 1, XTC__POOL_HAS_PLACE, XTC__POOL_DESTROYED };

/* The pool's lock protects these fields. */
struct xtc__pooled {
    struct xtc__list link;           /* in `idle` or `out` */
    struct xtc__pooled *same_bucket; /* while it is out */
    struct xtc__tie tie;             /* to its holder, or its opener */
    struct xtc_pool *pool;
    void *item;
    int64_t idle_since_ns;
    int64_t lent_ns; /* for the history: when it was last lent, or 0 */
    bool is_open;
};

/* A get that waits. */
struct xtc__pool_getter {
    struct xtc__sleeper sleeper;
    struct xtc__pooled *handed; /* with XTC__POOL_HAS_ITEM */
};

/* The queue's lock protects the fields from `idle` to `keeper`, and the buckets. The rest never
 * change. */
struct xtc_pool {
    struct xtc__waitq queue;
    struct xtc__list idle; /* the longest idle first */
    struct xtc__list out;
    size_t n_places;
    bool is_destroyed;
    bool has_keeper;
    bool keeper_is_closing; /* also read atomically */
    xtc_pid_t keeper;

    xtc_pool_opts_t opts; /* its name points to `name` */
    char name[XTC_PROC_NAME_MAX + 1];
    size_t n_buckets; /* a power of two */
    struct xtc__pooled *buckets[];
};

void xtc__pool_unref(void *pool);

/* Frees a place, whose reference passes to a waiter or is dropped. The caller holds no lock. */
void xtc__pool_leave_place(struct xtc_pool *pool);

/* These close an item that is in no list and has no holder. The second also frees its place. */
void xtc__pool_free_item(struct xtc__pooled *pooled);
void xtc__pool_close_item(struct xtc__pooled *pooled);

/* Unlinks and returns the item that has been idle longest, if it has expired. It needs the lock. */
struct xtc__pooled *xtc__pool_take_expired(struct xtc_pool *pool);

/* Starts the keeper. The caller has set `has_keeper` and taken its reference, and holds no lock. */
void xtc__pool_start_keeper(struct xtc_pool *pool);

#endif
