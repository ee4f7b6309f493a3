/*
 * A hierarchical timer wheel, with constant-time insertion and removal, and exact deadlines. It has
 * no lock and no clock of its own.
 *
 * Time is cut into ticks. Each level is a circular array of buckets that starts at the wheel's
 * current tick, and its buckets are 32 times as wide as those of the level below. Each bucket
 * remembers its earliest deadline, which lets a loop sleep straight to a timer instead of waking
 * each time that the timer would move down a level.
 *
 * Sorting a large bucket all at once, when its time has come, would make its first timers late. So
 * a large bucket starts to move down one bucket's width early, a few nodes at a time. There is room
 * for that because each level spans two buckets of the level above.
 */
#ifndef XTC_SCHED_WHEEL_WHEEL_H
#define XTC_SCHED_WHEEL_WHEEL_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum {
    XTC__WHEEL_TICK_BITS = 10, /* about a microsecond */
    XTC__WHEEL_LEVEL_BITS = 5,
    XTC__WHEEL_LEVEL_BUCKETS = 2 << XTC__WHEEL_LEVEL_BITS,
    XTC__WHEEL_LEVELS = 11, /* enough, with the tick's bits, for any 64-bit time */
    XTC__WHEEL_BUCKETS = XTC__WHEEL_LEVELS * XTC__WHEEL_LEVEL_BUCKETS,
    /* A bucket is large once this many nodes have joined it. It moves down as many at a time. */
    XTC__WHEEL_LARGE_BUCKET = XTC_CAPACITY(32, 4),
};

struct xtc__wheel_node {
    struct xtc__wheel_node *next;
    struct xtc__wheel_node **link; /* what points at this node; NULL when it is in no list */
    int64_t deadline_ns;
    uint64_t order; /* the order of insertion, which breaks ties */
};

struct xtc__wheel {
    int64_t earliest_ns; /* an advance has nothing to do before this; may be read atomically */
    uint64_t tick;
    uint64_t n_inserted;
    struct xtc__wheel_node *due; /* the expired nodes, sorted; they can still be removed */
    uint64_t occupied[XTC__WHEEL_LEVELS];
    struct xtc__wheel_node *buckets[XTC__WHEEL_BUCKETS];
    /*
     * `bucket_earliest_ns` and `n_joined` are reset when a node joins an empty bucket. Removing a
     * node changes neither.
     */
    int64_t bucket_earliest_ns[XTC__WHEEL_BUCKETS]; /* for a large bucket, when it may move down */
    uint8_t n_joined[XTC__WHEEL_BUCKETS];           /* modulo 256 */
};

/* Puts a node at the front of a list, from which xtc__wheel_remove() can take it. */
static inline void xtc__wheel_link(struct xtc__wheel_node **at, struct xtc__wheel_node *node) {
    node->next = *at;
    node->link = at;
    if (node->next != NULL) {
        node->next->link = &node->next;
    }
    *at = node;
}

void xtc__wheel_init(struct xtc__wheel *wheel);

/* Adds a node to the wheel. `deadline_ns` must not be negative. */
void xtc__wheel_insert(struct xtc__wheel *wheel, struct xtc__wheel_node *node, int64_t deadline_ns);
void xtc__wheel_remove(struct xtc__wheel *wheel, struct xtc__wheel_node *node);

/*
 * Moves every node with a deadline up to `now_ns` to `due`, which must be empty. While a large
 * bucket is moving down, `earliest_ns` stays at or before `now_ns`, so that the caller advances
 * again soon.
 */
void xtc__wheel_advance(struct xtc__wheel *wheel, int64_t now_ns);

/* Calls `visit` on each node that is in a bucket. `visit` may remove the node that it is given. */
void xtc__wheel_each(struct xtc__wheel *wheel, void (*visit)(struct xtc__wheel_node *, void *),
                     void *user);

XTC_END_DECLS

#endif
