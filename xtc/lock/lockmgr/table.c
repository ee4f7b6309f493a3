#include "xtc/lock/lockmgr/table.h"

#include "xtc/mem/block.h"

enum { LM_NAME_CAPACITY_MIN = 32 };

void xtc__lm_table_init(struct xtc__lm_partition *partition, uint32_t index) {
    *partition = (struct xtc__lm_partition){
        .index = index, .n_buckets = XTC__LM_FIRST_BUCKETS, .buckets = partition->first_buckets};
    xtc__waitq_init(&partition->queue);
    xtc__list_init(&partition->waits);
}

void xtc__lm_chain_free(struct xtc__lm_chain *first) {
    for (struct xtc__lm_chain *next; first != NULL; first = next) {
        next = first->next;
        xtc_free(first);
    }
}

void xtc__lm_table_free(struct xtc__lm_partition *partition) {
    struct xtc__lm_chain *holds = partition->spare_holds.first;

    for (uint32_t i = 0; i < partition->n_buckets; i++) {
        for (struct xtc__lm_chain *at = partition->buckets[i]; at != NULL; at = at->next) {
            XTC_LIST_EACH(node, &((struct xtc__lm_object *)at)->holds) {
                xtc__lm_chain_push(&holds,
                                   &XTC_CONTAINER_OF(node, struct xtc__lm_hold, in_object)->chain);
            }
        }
        xtc__lm_chain_free(partition->buckets[i]);
    }
    xtc__lm_chain_free(holds);
    xtc__lm_chain_free(partition->spare_objects.first);
    if (partition->buckets != partition->first_buckets) {
        xtc_free((void *)partition->buckets);
    }
}

/*
 * Adds a newly allocated record to the spares, or returns XTC_E_NOMEM if it is NULL. If the spares
 * are full it replaces one, since the new record may be the only one that is large enough.
 */
static int lm_stock(struct xtc__lm_partition *partition, struct xtc__lm_spares *spares,
                    struct xtc__lm_chain *record) {
    struct xtc__lm_deferred deferred = {0};

    if (record == NULL) {
        return XTC_E_NOMEM;
    }
    xtc__waitq_lock(&partition->queue);
    if (spares->count == XTC__LM_SPARES_MAX) {
        xtc__lm_chain_push(&deferred.garbage, xtc__lm_spare_take(spares));
    }
    xtc__lm_spare_give(spares, record, &deferred);
    xtc__lm_unlock_and_run_deferred(partition, &deferred);
    return XTC_OK;
}

static struct xtc__lm_chain *lm_object_make(const char *call, size_t name_size) {
    size_t capacity = name_size > LM_NAME_CAPACITY_MIN ? name_size : LM_NAME_CAPACITY_MIN;
    struct xtc__lm_object *object = xtc__alloc(call, sizeof *object + capacity);

    if (object == NULL) {
        return NULL;
    }
    *object = (struct xtc__lm_object){.capacity = capacity};
    xtc__list_init(&object->holds);
    xtc__list_init(&object->waits);
    return &object->chain;
}

/* Doubles the number of buckets, unless another caller has changed it from `n_old` meanwhile. */
static int lm_table_grow(const char *call, struct xtc__lm_partition *partition, uint32_t n_old) {
    size_t bytes = (size_t)n_old * 2 * sizeof(struct xtc__lm_chain *);
    struct xtc__lm_chain **unused = (struct xtc__lm_chain **)xtc__alloc(call, bytes);

    if (unused == NULL) {
        return XTC_E_NOMEM;
    }
    memset((void *)unused, 0, bytes);
    xtc__waitq_lock(&partition->queue);
    if (partition->n_buckets == n_old) {
        struct xtc__lm_chain **old = partition->buckets;

        partition->buckets = unused;
        partition->n_buckets = 2 * n_old;
        for (uint32_t i = 0; i < n_old; i++) {
            for (struct xtc__lm_chain *at = old[i], *next; at != NULL; at = next) {
                next = at->next;
                xtc__lm_chain_push(xtc__lm_bucket(partition, ((struct xtc__lm_object *)at)->hash),
                                   at);
            }
        }
        unused = old != partition->first_buckets ? old : NULL;
    }
    xtc__waitq_unlock(&partition->queue);
    xtc_free((void *)unused);
    return XTC_OK;
}

int xtc__lm_restock(const char *call, struct xtc__lm_partition *partition, size_t new_name_size) {
    bool has_hold = partition->spare_holds.first != NULL;
    bool has_object = xtc__lm_has_spare_object(partition, new_name_size);
    uint32_t n_buckets = partition->n_buckets;

    xtc__waitq_unlock(&partition->queue);
    if (!has_hold) {
        return lm_stock(partition, &partition->spare_holds,
                        xtc__alloc(call, sizeof(struct xtc__lm_hold)));
    }
    if (!has_object) {
        return lm_stock(partition, &partition->spare_objects, lm_object_make(call, new_name_size));
    }
    return lm_table_grow(call, partition, n_buckets);
}
