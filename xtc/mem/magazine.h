/*
 * Magazines and depots. A magazine is one thread's free list, which it uses with no atomic
 * operations. A depot is a locked store through which threads exchange free objects, a batch at a
 * time.
 *
 * A magazine holds up to two batches, so a thread that alternates between allocating and freeing at
 * the edge of a batch does not go to the depot each time. The first three words of a free object
 * are overwritten with a struct xtc__free.
 */
#ifndef XTC_MEM_MAGAZINE_H
#define XTC_MEM_MAGAZINE_H

#include "xtc/base/spinlock.h"

XTC_BEGIN_DECLS

struct __attribute__((may_alias)) xtc__free {
    struct xtc__free *next;
    /* These two are set only in the first object of a batch. */
    struct xtc__free *next_batch;
    size_t batch_count;
};

/* Only one thread uses a given magazine. */
struct xtc__magazine {
    struct xtc__free *loaded;
    struct xtc__free *spare; /* a whole batch, or NULL */
    size_t count;            /* how many objects are in `loaded` */
};

struct XTC_CACHE_ALIGNED xtc__depot {
    xtc__spinlock_t lock; /* protects the other fields */
    size_t n_batches;
    struct xtc__free *batches;
};

/* Takes a free object. Returns NULL if none is loaded; then call xtc__magazine_reload(). */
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

/*
 * Loads an empty magazine with its spare batch, or else with a batch from the depot. Returns false
 * if neither has one.
 */
bool xtc__magazine_reload(struct xtc__magazine *magazine, struct xtc__depot *depot);

/*
 * Makes the loaded objects the spare batch, and moves the old spare batch to the depot. If the
 * depot already has `max_batches`, the old batch is returned for the caller to free. Otherwise the
 * result is NULL. Calling it twice in a row empties the magazine.
 */
struct xtc__free *xtc__magazine_unload(struct xtc__magazine *magazine, struct xtc__depot *depot,
                                       size_t max_batches);

XTC_END_DECLS

#endif
