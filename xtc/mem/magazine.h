/*
 * Free lists that a thread uses with no atomics, and trades with other threads a batch at a time.
 *
 * A magazine holds up to two batches, so a thread that hovers at a batch's edge does not go to the
 * depot at every step. A free object's first three words are ours.
 */
#ifndef XTC_MEM_MAGAZINE_H
#define XTC_MEM_MAGAZINE_H

#include "xtc/base/spinlock.h"

XTC_BEGIN_DECLS

struct __attribute__((may_alias)) xtc__free {
    struct xtc__free *next;
    struct xtc__free *next_batch; /* in the first of a batch, as is the count */
    size_t batch_count;
};

/* One thread's. */
struct xtc__magazine {
    struct xtc__free *loaded;
    struct xtc__free *spare; /* a whole batch, or NULL */
    size_t count;            /* of `loaded` */
};

struct xtc__depot {
    xtc__spinlock_t lock; /* over the rest */
    size_t n_batches;
    struct xtc__free *batches;
};

/* NULL if the magazine needs a reload. */
static inline void *xtc__magazine_pop(struct xtc__magazine *magazine) {
    struct xtc__free *object = magazine->loaded;

    if (XTC_LIKELY(object != NULL)) {
        magazine->loaded = object->next;
        magazine->count--;
    }
    return object;
}

static inline void xtc__magazine_push(struct xtc__magazine *magazine, void *memory) {
    struct xtc__free *object = (struct xtc__free *)memory;
    struct xtc__free *next = magazine->loaded;

    magazine->count++;
    magazine->loaded = object;
    object->next = next;
}

/* Fills an empty magazine from its spare or from the depot. False if both are empty too. */
bool xtc__magazine_reload(struct xtc__magazine *magazine, struct xtc__depot *depot);

/*
 * Makes the loaded objects the spare, and gives the old spare to the depot. If the depot has
 * `max_batches` already, the caller gets that list instead. Twice in a row empties the magazine.
 */
struct xtc__free *xtc__magazine_unload(struct xtc__magazine *magazine, struct xtc__depot *depot,
                                       size_t max_batches);

XTC_END_DECLS

#endif
