#include "xtc/mem/magazine.h"

bool xtc__magazine_reload(struct xtc__magazine *magazine, struct xtc__depot *depot) {
    struct xtc__free *batch = magazine->spare;

    magazine->spare = NULL;
    if (batch == NULL) {
        xtc__spin_lock(&depot->lock, XTC__RANK_LEAF);
        batch = depot->batches;
        if (batch != NULL) {
            depot->batches = batch->next_batch;
            depot->n_batches--;
        }
        xtc__spin_unlock(&depot->lock, XTC__RANK_LEAF);
    }
    magazine->loaded = batch;
    magazine->count = batch != NULL ? batch->batch_count : 0;
    return batch != NULL;
}

struct xtc__free *xtc__magazine_unload(struct xtc__magazine *magazine, struct xtc__depot *depot,
                                       size_t max_batches) {
    struct xtc__free *batch = magazine->spare;

    magazine->spare = magazine->loaded;
    if (magazine->spare != NULL) {
        magazine->spare->batch_count = magazine->count;
    }
    magazine->loaded = NULL;
    magazine->count = 0;
    if (batch != NULL) {
        xtc__spin_lock(&depot->lock, XTC__RANK_LEAF);
        if (depot->n_batches < max_batches) {
            batch->next_batch = depot->batches;
            depot->batches = batch;
            depot->n_batches++;
            batch = NULL;
        }
        xtc__spin_unlock(&depot->lock, XTC__RANK_LEAF);
    }
    return batch;
}
