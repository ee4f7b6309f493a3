#include "xtc/sched/wheel/wheel.h"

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

/*
 * Returns a tick's *step* on a level: the number of its bucket, before that is wrapped round to the
 * level's length.
 */
static inline uint64_t wheel_step(uint64_t tick, unsigned level) {
    return tick >> level * XTC__WHEEL_LEVEL_BITS;
}

static inline unsigned wheel_bucket(uint64_t step, unsigned level) {
    return level * XTC__WHEEL_LEVEL_BUCKETS + (unsigned)(step % XTC__WHEEL_LEVEL_BUCKETS);
}

/*
 * Puts a node on the level that suits its deadline, but no higher than `max_level`. Returns the
 * `bucket_earliest_ns` of its bucket.
 */
static inline int64_t wheel_place(struct xtc__wheel *wheel, struct xtc__wheel_node *node,
                                  unsigned max_level) {
    uint64_t own_tick = (uint64_t)node->deadline_ns >> XTC__WHEEL_TICK_BITS;
    uint64_t tick = own_tick > wheel->tick ? own_tick : wheel->tick;
    unsigned by_distance =
        (63 - (unsigned)__builtin_clzll((tick - wheel->tick) | 1)) / XTC__WHEEL_LEVEL_BITS;
    unsigned level = by_distance < max_level ? by_distance : max_level;
    uint64_t step = wheel_step(tick, level);
    unsigned bucket = wheel_bucket(step, level);
    int64_t *earliest_ns = &wheel->bucket_earliest_ns[bucket];

    if (wheel->buckets[bucket] == NULL) {
        wheel->occupied[level] |= UINT64_C(1) << step % XTC__WHEEL_LEVEL_BUCKETS;
        wheel->n_joined[bucket] = 1;
        *earliest_ns = node->deadline_ns;
    } else if (node->deadline_ns != INT64_MAX && /* that means never, and must wake nobody */
               ++wheel->n_joined[bucket] == XTC__WHEEL_LARGE_BUCKET && level != 0) {
        *earliest_ns =
            (int64_t)((step - 1) << (level * XTC__WHEEL_LEVEL_BITS + XTC__WHEEL_TICK_BITS));
    } else if (node->deadline_ns < *earliest_ns) {
        *earliest_ns = node->deadline_ns;
    }
    xtc__wheel_link(&wheel->buckets[bucket], node);
    return *earliest_ns;
}

void xtc__wheel_insert(struct xtc__wheel *wheel, struct xtc__wheel_node *node,
                       int64_t deadline_ns) {
    int64_t earliest_ns;

    node->deadline_ns = deadline_ns;
    node->order = wheel->n_inserted++;
    earliest_ns = wheel_place(wheel, node, XTC__WHEEL_LEVELS);
    if (earliest_ns < XTC_LOAD(&wheel->earliest_ns, RELAXED)) {
        XTC_STORE(&wheel->earliest_ns, earliest_ns, RELAXED);
    }
}

void xtc__wheel_remove(struct xtc__wheel *wheel, struct xtc__wheel_node *node) {
    size_t bucket = ((uintptr_t)node->link - (uintptr_t)wheel->buckets) / sizeof(void *);

    XTC_ASSERT(node->link != NULL && *node->link == node);
    *node->link = node->next;
    if (node->next != NULL) {
        node->next->link = node->link;
    } else if (bucket < XTC__WHEEL_BUCKETS) {
        wheel->occupied[bucket / XTC__WHEEL_LEVEL_BUCKETS] &=
            ~(UINT64_C(1) << bucket % XTC__WHEEL_LEVEL_BUCKETS);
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

/* Returns a level's bitmap of occupied buckets, rotated so that the bucket of `step` is bit 0. */
static uint64_t wheel_occupied_from(const struct xtc__wheel *wheel, unsigned level, uint64_t step) {
    uint64_t occupied = wheel->occupied[level];

    return occupied >> step % XTC__WHEEL_LEVEL_BUCKETS | occupied
                                                             << -step % XTC__WHEEL_LEVEL_BUCKETS;
}

/*
 * Empties those buckets of a level that the wheel has reached since the tick `from`. Expired nodes
 * go to `due`, and the others are placed again.
 */
static void wheel_pass(struct xtc__wheel *wheel, unsigned level, uint64_t from, int64_t now_ns,
                       struct wheel_sorter *due) {
    uint64_t first = wheel_step(from, level);
    uint64_t n_steps = wheel_step(wheel->tick, level) - first + 1;
    uint64_t reached =
        wheel_occupied_from(wheel, level, first) &
        (n_steps < XTC__WHEEL_LEVEL_BUCKETS ? (UINT64_C(1) << n_steps) - 1 : UINT64_MAX);

    for (; reached != 0; reached &= reached - 1) {
        unsigned bucket = wheel_bucket(first + (unsigned)__builtin_ctzll(reached), level);
        struct xtc__wheel_node *next = wheel->buckets[bucket];

        wheel->buckets[bucket] = NULL;
        wheel->occupied[level] &= ~(UINT64_C(1) << bucket % XTC__WHEEL_LEVEL_BUCKETS);
        while (next != NULL) {
            struct xtc__wheel_node *node = next;

            next = node->next;
            if (node->deadline_ns <= now_ns) {
                wheel_sorter_add(due, node);
            } else {
                (void)wheel_place(wheel, node, level);
            }
        }
    }
}

/*
 * Moves a few nodes of a level's next bucket down a level, if it is a large one. Only a large
 * bucket can have a `bucket_earliest_ns` that has passed before the wheel reaches it.
 */
static void wheel_move_large_bucket(struct xtc__wheel *wheel, unsigned level, int64_t now_ns) {
    unsigned bucket = wheel_bucket(wheel_step(wheel->tick, level) + 1, level);

    for (int n_moved = 0; n_moved < XTC__WHEEL_LARGE_BUCKET && wheel->buckets[bucket] != NULL &&
                          wheel->bucket_earliest_ns[bucket] <= now_ns;
         n_moved++) {
        struct xtc__wheel_node *node = wheel->buckets[bucket];

        xtc__wheel_remove(wheel, node);
        (void)wheel_place(wheel, node, level - 1);
    }
}

/*
 * Returns the earliest time on a level. That belongs to its first occupied bucket, or to the bucket
 * after it if that is large and so starts to move early.
 */
static int64_t wheel_earliest(const struct xtc__wheel *wheel, unsigned level) {
    uint64_t step = wheel_step(wheel->tick, level);
    uint64_t first = step + (unsigned)__builtin_ctzll(wheel_occupied_from(wheel, level, step));
    int64_t earliest_ns = wheel->bucket_earliest_ns[wheel_bucket(first, level)];
    unsigned second = wheel_bucket(first + 1, level);

    return wheel->buckets[second] != NULL && wheel->bucket_earliest_ns[second] < earliest_ns
               ? wheel->bucket_earliest_ns[second]
               : earliest_ns;
}

void xtc__wheel_advance(struct xtc__wheel *wheel, int64_t now_ns) {
    uint64_t from = wheel->tick;
    uint64_t now_tick = (uint64_t)now_ns >> XTC__WHEEL_TICK_BITS;
    int64_t earliest_ns = INT64_MAX;
    unsigned n_levels = 0;
    struct wheel_sorter due;

    XTC_ASSERT(wheel->due == NULL);
    due.n_runs = 0;
    wheel->tick = now_tick > from ? now_tick : from;
    /* A node that is not due yet only moves down, to a bucket that this pass has dealt with. */
    for (unsigned level = 0; level < XTC__WHEEL_LEVELS; level++) {
        if (wheel->occupied[level] != 0) {
            wheel_pass(wheel, level, from, now_ns, &due);
            if (level != 0) {
                wheel_move_large_bucket(wheel, level, now_ns);
            }
            n_levels = level + 1;
        }
    }
    wheel_sorter_finish(&due, &wheel->due);
    for (unsigned level = 0; level < n_levels; level++) {
        int64_t level_ns = wheel->occupied[level] != 0 ? wheel_earliest(wheel, level) : INT64_MAX;

        earliest_ns = level_ns < earliest_ns ? level_ns : earliest_ns;
    }
    XTC_STORE(&wheel->earliest_ns, earliest_ns, RELAXED);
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
