#include "xtc/sched/wheel.h"

#include <string.h>

#include "xtc/base/check.h"

void xtc__wheel_init(struct xtc__wheel *wheel) {
    memset(wheel->occupied, 0, sizeof wheel->occupied);
    memset(wheel->buckets, 0, sizeof wheel->buckets);
    wheel->tick = 0;
    wheel->n_inserted = 0;
    wheel->due = NULL;
    XTC_STORE(&wheel->earliest_ns, INT64_MAX, RELAXED);
}

XTC_INLINE void wheel_place(struct xtc__wheel *wheel, struct xtc__wheel_node *node) {
    uint64_t own_tick = (uint64_t)node->deadline_ns >> XTC__WHEEL_TICK_BITS;
    uint64_t tick = own_tick > wheel->tick ? own_tick : wheel->tick;
    unsigned top_bit = 63 - (unsigned)__builtin_clzll((tick ^ wheel->tick) | 1);
    unsigned level = top_bit / XTC__WHEEL_DIGIT_BITS;
    unsigned digit = (unsigned)(tick >> level * XTC__WHEEL_DIGIT_BITS) % XTC__WHEEL_DIGITS;
    unsigned bucket = level * XTC__WHEEL_DIGITS + digit;

    if (wheel->buckets[bucket] == NULL || node->deadline_ns < wheel->bucket_earliest_ns[bucket]) {
        wheel->bucket_earliest_ns[bucket] = node->deadline_ns;
    }
    wheel->occupied[level] |= UINT64_C(1) << digit;
    xtc__wheel_link(&wheel->buckets[bucket], node);
}

void xtc__wheel_insert(struct xtc__wheel *wheel, struct xtc__wheel_node *node,
                       int64_t deadline_ns) {
    node->deadline_ns = deadline_ns;
    node->order = wheel->n_inserted++;
    wheel_place(wheel, node);
    if (deadline_ns < XTC_LOAD(&wheel->earliest_ns, RELAXED)) {
        XTC_STORE(&wheel->earliest_ns, deadline_ns, RELAXED);
    }
}

void xtc__wheel_remove(struct xtc__wheel *wheel, struct xtc__wheel_node *node) {
    size_t bucket = ((uintptr_t)node->link - (uintptr_t)wheel->buckets) / sizeof(void *);

    *node->link = node->next;
    if (node->next != NULL) {
        node->next->link = node->link;
    } else if (bucket < XTC__WHEEL_BUCKETS) {
        wheel->occupied[bucket / XTC__WHEEL_DIGITS] &= ~(UINT64_C(1) << bucket % XTC__WHEEL_DIGITS);
    }
    node->link = NULL;
}

static struct xtc__wheel_node *wheel_merge(struct xtc__wheel_node *a, struct xtc__wheel_node *b) {
    struct xtc__wheel_node *head = NULL;
    struct xtc__wheel_node **end = &head;

    while (a != NULL && b != NULL) {
        bool a_first = a->deadline_ns != b->deadline_ns ? a->deadline_ns < b->deadline_ns
                                                        : a->order < b->order;
        struct xtc__wheel_node **first = a_first ? &a : &b;

        *end = *first;
        end = &(*first)->next;
        *first = *end;
    }
    *end = a != NULL ? a : b;
    return head;
}

/* A bottom-up merge sort: runs[i] is empty or holds 2^i nodes. */
struct wheel_sorter {
    unsigned n_runs;
    struct xtc__wheel_node *runs[64];
};

static void wheel_sorter_add(struct wheel_sorter *sorter, struct xtc__wheel_node *node) {
    unsigned i = 0;

    node->next = NULL;
    for (; i < sorter->n_runs && sorter->runs[i] != NULL; i++) {
        node = wheel_merge(sorter->runs[i], node);
        sorter->runs[i] = NULL;
    }
    sorter->runs[i] = node;
    sorter->n_runs += i == sorter->n_runs;
}

static void wheel_sorter_finish(struct wheel_sorter *sorter, struct xtc__wheel_node **head) {
    for (unsigned i = 0; i < sorter->n_runs; i++) {
        *head = wheel_merge(sorter->runs[i], *head);
    }
    for (struct xtc__wheel_node **link = head; *link != NULL; link = &(*link)->next) {
        (*link)->link = link;
    }
}

/* The buckets of `level` that start at or before `tick`, which is not before `from`. */
static uint64_t wheel_reached(uint64_t from, uint64_t tick, unsigned level) {
    unsigned shift = level * XTC__WHEEL_DIGIT_BITS;

    if ((from ^ tick) >> shift >= XTC__WHEEL_DIGITS) {
        return UINT64_MAX;
    }
    return UINT64_MAX >> (XTC__WHEEL_DIGITS - 1 - (tick >> shift) % XTC__WHEEL_DIGITS);
}

static int64_t wheel_earliest(const struct xtc__wheel *wheel) {
    for (unsigned level = 0; level < XTC__WHEEL_LEVELS; level++) {
        if (wheel->occupied[level] != 0) {
            unsigned digit = (unsigned)__builtin_ctzll(wheel->occupied[level]);

            return wheel->bucket_earliest_ns[level * XTC__WHEEL_DIGITS + digit];
        }
    }
    return INT64_MAX;
}

void xtc__wheel_advance(struct xtc__wheel *wheel, int64_t now_ns) {
    uint64_t from = wheel->tick;
    uint64_t now_tick = (uint64_t)now_ns >> XTC__WHEEL_TICK_BITS;
    struct wheel_sorter sorter;

    XTC_ASSERT(wheel->due == NULL);
    sorter.n_runs = 0;
    wheel->tick = now_tick > from ? now_tick : from;
    /* A node that is not due yet only moves down, to a bucket that this pass has dealt with. */
    for (unsigned level = 0; level < XTC__WHEEL_LEVELS; level++) {
        uint64_t reached = wheel->occupied[level] & wheel_reached(from, wheel->tick, level);

        wheel->occupied[level] &= ~reached;
        for (; reached != 0; reached &= reached - 1) {
            unsigned bucket = level * XTC__WHEEL_DIGITS + (unsigned)__builtin_ctzll(reached);
            struct xtc__wheel_node *next = wheel->buckets[bucket];

            wheel->buckets[bucket] = NULL;
            while (next != NULL) {
                struct xtc__wheel_node *node = next;

                next = node->next;
                if (node->deadline_ns <= now_ns) {
                    wheel_sorter_add(&sorter, node);
                } else {
                    wheel_place(wheel, node);
                }
            }
        }
    }
    wheel_sorter_finish(&sorter, &wheel->due);
    XTC_STORE(&wheel->earliest_ns, wheel_earliest(wheel), RELAXED);
}

void xtc__wheel_each(struct xtc__wheel *wheel, void (*visit)(struct xtc__wheel_node *, void *),
                     void *user) {
    for (unsigned bucket = 0; bucket < XTC__WHEEL_BUCKETS; bucket++) {
        struct xtc__wheel_node *next = wheel->buckets[bucket];

        while (next != NULL) {
            struct xtc__wheel_node *node = next;

            next = node->next;
            visit(node, user);
        }
    }
}
