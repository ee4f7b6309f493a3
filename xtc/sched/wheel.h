/*
 * A hierarchical timer wheel: constant-time insert and remove, and exact deadlines. It has no lock
 * and no clock of its own.
 *
 * Time is cut into ticks, and a tick number into base-64 digits. A node's level is the highest
 * digit in which its tick differs from the wheel's, and its bucket is that digit. So all of one
 * level comes before all of the next. Each bucket remembers its earliest deadline, which lets a
 * loop sleep straight to a timer instead of waking at every level on the way down.
 */
#ifndef XTC_SCHED_WHEEL_H
#define XTC_SCHED_WHEEL_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum {
    XTC__WHEEL_TICK_BITS = 10, /* about a microsecond */
    XTC__WHEEL_DIGIT_BITS = 6,
    XTC__WHEEL_DIGITS = 1 << XTC__WHEEL_DIGIT_BITS,
    XTC__WHEEL_LEVELS = 9, /* with the tick, all 64 bits */
    XTC__WHEEL_BUCKETS = XTC__WHEEL_LEVELS * XTC__WHEEL_DIGITS,
};

struct xtc__wheel_node {
    struct xtc__wheel_node *next;
    struct xtc__wheel_node **link; /* what points at this node; NULL when it is out */
    int64_t deadline_ns;
    uint64_t order; /* of insertion, to break ties */
};

struct xtc__wheel {
    int64_t earliest_ns; /* atomic, for peeking: no node in a bucket is due before this */
    uint64_t tick;
    uint64_t n_inserted;
    struct xtc__wheel_node *due; /* sorted; these can still be removed */
    uint64_t occupied[XTC__WHEEL_LEVELS];
    struct xtc__wheel_node *buckets[XTC__WHEEL_BUCKETS];
    int64_t bucket_earliest_ns[XTC__WHEEL_BUCKETS]; /* a removal does not raise it */
};

/* Puts a node at the front of a list, from which xtc__wheel_remove() can take it. */
XTC_INLINE void xtc__wheel_link(struct xtc__wheel_node **at, struct xtc__wheel_node *node) {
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

/* Moves every node with a deadline up to `now_ns` to `due`, which must be empty. */
void xtc__wheel_advance(struct xtc__wheel *wheel, int64_t now_ns);

/* Calls `visit` on each node in a bucket. It may remove that node. */
void xtc__wheel_each(struct xtc__wheel *wheel, void (*visit)(struct xtc__wheel_node *, void *),
                     void *user);

XTC_END_DECLS

#endif
