/*
 * A hierarchical timer wheel: constant-time insert and remove, and exact deadlines. It has no lock
 * and no clock of its own.
 *
 * Time is cut into ticks. Each level is a ring of buckets that starts at the wheel's tick, and its
 * buckets are 32 times as wide as those of the level below. Each remembers its earliest deadline,
 * which lets a loop sleep straight to a timer instead of waking at every level on the way down.
 *
 * Sorting a crowded bucket when its time has come would make its first timers late. A ring is two
 * buckets of the next level long, so a crowd moves down one bucket early, a few nodes at a time.
 */
#ifndef XTC_SCHED_WHEEL_WHEEL_H
#define XTC_SCHED_WHEEL_WHEEL_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum {
    XTC__WHEEL_TICK_BITS = 10, /* about a microsecond */
    XTC__WHEEL_LEVEL_BITS = 5,
    XTC__WHEEL_LEVEL_BUCKETS = 2 << XTC__WHEEL_LEVEL_BITS,
    XTC__WHEEL_LEVELS = 11, /* with the tick, all 64 bits */
    XTC__WHEEL_BUCKETS = XTC__WHEEL_LEVELS * XTC__WHEEL_LEVEL_BUCKETS,
    XTC__WHEEL_LARGE_BUCKET = XTC_CAPACITY(32, 4), /* also how many of one move at a time */
};

struct xtc__wheel_node {
    struct xtc__wheel_node *next;
    struct xtc__wheel_node **link; /* what points at this node; NULL when it is out */
    int64_t deadline_ns;
    uint64_t order; /* of insertion, to break ties */
};

struct xtc__wheel {
    int64_t earliest_ns; /* atomic, for peeking: an advance has nothing to do before this */
    uint64_t tick;
    uint64_t n_inserted;
    struct xtc__wheel_node *due; /* sorted; these can still be removed */
    uint64_t occupied[XTC__WHEEL_LEVELS];
    struct xtc__wheel_node *buckets[XTC__WHEEL_BUCKETS];
    /* These two start anew when a node joins an empty bucket. A removal changes neither. */
    int64_t bucket_earliest_ns[XTC__WHEEL_BUCKETS]; /* for a crowd, when it may move down */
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

/* `deadline_ns` is not negative. */
void xtc__wheel_insert(struct xtc__wheel *wheel, struct xtc__wheel_node *node, int64_t deadline_ns);
void xtc__wheel_remove(struct xtc__wheel *wheel, struct xtc__wheel_node *node);

/*
 * Moves every node with a deadline up to `now_ns` to `due`, which must be empty. While a crowd is
 * moving, `earliest_ns` stays at or before `now_ns`.
 */
void xtc__wheel_advance(struct xtc__wheel *wheel, int64_t now_ns);

/* Calls `visit` on each node in a bucket. It may remove that node. */
void xtc__wheel_each(struct xtc__wheel *wheel, void (*visit)(struct xtc__wheel_node *, void *),
                     void *user);

XTC_END_DECLS

#endif
