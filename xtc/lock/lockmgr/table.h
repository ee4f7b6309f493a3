/*
 * A partition's hash table of objects, and its spare holds and objects. Nothing is allocated while
 * the partition is locked, so a request first makes sure that the spares it needs are there. The
 * partition's lock must be held for each function here, unless its comment says otherwise.
 */
#ifndef XTC_LOCK_LOCKMGR_TABLE_H
#define XTC_LOCK_LOCKMGR_TABLE_H

#include <string.h>

#include "xtc/lock/lockmgr/manager.h"

enum {
    XTC__LM_SPARES_MAX = XTC_CAPACITY(32, 2),
    XTC__LM_SPARE_NAME_MAX = 256, /* an object with more room than this is freed, not kept */
    /*
     * Two different names of the same size, up to this many bytes, never have the same hash. So
     * such a name is neither stored nor compared.
     */
    XTC__LM_SHORT_NAME = 8,
};

struct xtc__lm_name {
    const void *bytes;
    size_t size;
    uint64_t hash;
};

/* Mixes the bits of a word. No two inputs give the same result, which short names rely on. */
static inline uint64_t xtc__lm_mix(uint64_t word) {
    word *= UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 32;
}

/* Hashes a name, whose `size` must not be 0. It needs no lock. */
static inline struct xtc__lm_name xtc__lm_name_of(const void *bytes, size_t size) {
    const unsigned char *at = (const unsigned char *)bytes;
    uint64_t hash = size, word;

    if (XTC_LIKELY(size == sizeof word)) {
        memcpy(&word, at, sizeof word);
    } else if (size > sizeof word) {
        for (size_t done = 0; done + sizeof word < size; done += sizeof word) {
            memcpy(&word, at + done, sizeof word);
            hash = xtc__lm_mix(hash ^ word);
        }
        memcpy(&word, at + size - sizeof word, sizeof word);
    } else if (size >= sizeof(uint32_t)) {
        uint32_t head, tail;

        memcpy(&head, at, sizeof head);
        memcpy(&tail, at + size - sizeof tail, sizeof tail);
        word = (uint64_t)head << 32 | tail;
    } else {
        word = (uint64_t)at[0] << 16 | (uint64_t)at[size / 2] << 8 | at[size - 1];
    }
    return (struct xtc__lm_name){bytes, size, xtc__lm_mix(xtc__lm_mix(hash ^ word))};
}

/* This needs no lock. */
static inline struct xtc__lm_partition *xtc__lm_partition_of(xtc_lockmgr_t *mgr, uint64_t hash) {
    return mgr->routes[hash >> (64 - XTC__LM_ROUTE_BITS)];
}

static inline void xtc__lm_chain_push(struct xtc__lm_chain **first, struct xtc__lm_chain *record) {
    record->next = *first;
    *first = record;
}

static inline void *xtc__lm_spare_take(struct xtc__lm_spares *spares) {
    struct xtc__lm_chain *record = spares->first;

    spares->first = record->next;
    spares->count--;
    return record;
}

static inline void xtc__lm_spare_give(struct xtc__lm_spares *spares, struct xtc__lm_chain *record,
                                      struct xtc__lm_deferred *deferred) {
    if (XTC_LIKELY(spares->count < XTC__LM_SPARES_MAX)) {
        xtc__lm_chain_push(&spares->first, record);
        spares->count++;
    } else {
        xtc__lm_chain_push(&deferred->garbage, record);
    }
}

static inline struct xtc__lm_chain **xtc__lm_bucket(struct xtc__lm_partition *partition,
                                                    uint64_t hash) {
    return &partition->buckets[hash & (partition->n_buckets - 1)];
}

static inline struct xtc__lm_object *xtc__lm_object_find(struct xtc__lm_partition *partition,
                                                         const struct xtc__lm_name *name) {
    for (struct xtc__lm_chain *at = *xtc__lm_bucket(partition, name->hash); at != NULL;
         at = at->next) {
        struct xtc__lm_object *object = (struct xtc__lm_object *)at;

        if (object->hash == name->hash && object->size == name->size &&
            (XTC_LIKELY(name->size <= XTC__LM_SHORT_NAME) ||
             memcmp(object->name, name->bytes, name->size) == 0)) {
            return object;
        }
    }
    return NULL;
}

static inline bool xtc__lm_has_spare_object(const struct xtc__lm_partition *partition,
                                            size_t size) {
    const struct xtc__lm_object *spare = (struct xtc__lm_object *)partition->spare_objects.first;

    return spare != NULL && spare->capacity >= size;
}

/*
 * Returns whether a request can go ahead without allocating. It needs a spare hold. Unless
 * `new_name_size` is 0, it also needs a spare object for a name of that size, and room in the
 * table.
 */
static inline bool xtc__lm_has_spares(const struct xtc__lm_partition *partition,
                                      size_t new_name_size) {
    return partition->spare_holds.first != NULL &&
           (new_name_size == 0 || (xtc__lm_has_spare_object(partition, new_name_size) &&
                                   partition->n_objects < partition->n_buckets));
}

/*
 * Allocates one of the things that xtc__lm_has_spares() found missing, or fails with XTC_E_NOMEM.
 * It unlocks the partition, so the caller must start its request again.
 */
int xtc__lm_restock(const char *call, struct xtc__lm_partition *partition, size_t new_name_size);

/*
 * Adds an object to the table. xtc__lm_has_spares() must be true for its name. A spare object's
 * lists and tallies are already empty.
 */
static inline struct xtc__lm_object *xtc__lm_object_add(struct xtc__lm_partition *partition,
                                                        const struct xtc__lm_name *name) {
    struct xtc__lm_object *object =
        (struct xtc__lm_object *)xtc__lm_spare_take(&partition->spare_objects);

    object->hash = name->hash;
    object->size = name->size;
    if (XTC_UNLIKELY(name->size > XTC__LM_SHORT_NAME)) {
        memcpy(object->name, name->bytes, name->size);
    }
    xtc__lm_chain_push(xtc__lm_bucket(partition, name->hash), &object->chain);
    partition->n_objects++;
    return object;
}

static inline void xtc__lm_object_remove(struct xtc__lm_partition *partition,
                                         struct xtc__lm_object *object,
                                         struct xtc__lm_deferred *deferred) {
    struct xtc__lm_chain **at = xtc__lm_bucket(partition, object->hash);

    XTC_ASSERT(xtc__list_empty(&object->holds) && xtc__list_empty(&object->waits));
    while (*at != &object->chain) {
        at = &(*at)->next;
    }
    *at = object->chain.next;
    partition->n_objects--;
    if (XTC_LIKELY(object->capacity <= XTC__LM_SPARE_NAME_MAX)) {
        xtc__lm_spare_give(&partition->spare_objects, &object->chain, deferred);
    } else {
        xtc__lm_chain_push(&deferred->garbage, &object->chain);
    }
}

/* These three functions need no lock, since no other thread can reach what they are given. */
void xtc__lm_table_init(struct xtc__lm_partition *partition, uint32_t index);
void xtc__lm_table_free(struct xtc__lm_partition *partition);
void xtc__lm_chain_free(struct xtc__lm_chain *first);

#endif
