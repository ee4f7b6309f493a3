/*
 * Slabs: allocators for objects of one size (<xtc_slab.h>).
 *
 * A slab gets its memory in chunks. A chunk is aligned to its size and holds nothing but objects.
 * Its record is kept separately, in a hash table keyed by address, and has a bit for each object
 * that is in use. So a free touches no memory through the caller's pointer until it knows that the
 * pointer is a live object of this slab.
 *
 * A chunk is on the slab's `partial` list, on its `empty` list, or on its `trimmed` list if it is
 * empty and its pages have gone back to the system. A full chunk is on no list. Objects come from
 * partial chunks first, which lets the other chunks become empty.
 *
 * One lock protects a slab, and is held even while the slab grows. So two threads never map a chunk
 * each, and no thread fails at the memory cap while another is mapping a chunk that would serve
 * both.
 */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_slab.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/os/pages.h"
#include "probes/probes.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/mem/block.h"
#include "xtc/mem/trim.h"

enum {
    SLAB_ALIGN_MIN = 16,
    SLAB_ALIGN_MAX = 2 << 20,
    SLAB_BYTES_MAX = 1 << 30, /* the largest object, and the largest chunk */
    SLAB_DEFAULT_CHUNK_BYTES = 64 << 10,
    SLAB_FIRST_BUCKET_BITS = 3,
};

/* Marks the end of a chunk's free list. Each freed object begins with the index of the next. */
#define SLAB_NO_OBJECT UINT32_MAX

struct slab_chunk {
    struct xtc__list node;
    struct slab_chunk *next_in_bucket;
    char *memory;
    uint32_t first_free;
    uint32_t n_in_use; /* if the free list is empty, this is also the index of the next object */
    uint64_t in_use[];
};

struct xtc_slab {
    /* These three are set at creation and never changed. */
    uint32_t object_bytes;
    uint32_t chunk_bytes;
    uint32_t objects_per_chunk;

    xtc__spinlock_t lock; /* protects the fields from `partial` to `n_failed` */
    struct xtc__list partial;
    struct xtc__list empty;
    struct xtc__list trimmed;
    struct slab_chunk **buckets;
    unsigned bucket_bits;
    uint64_t n_chunks;
    uint64_t n_allocs;
    uint64_t n_frees;
    uint64_t n_failed;

    /* The lock of `slab_list` protects these two. */
    struct xtc__list all;
    uint64_t trim_round;

    char name[];
};

static struct {
    xtc__spinlock_t lock; /* if a slab's lock is needed too, this one is taken first */
    struct xtc__list slabs;
    uint64_t trim_round;
} slab_list = {.slabs = XTC_LIST_INIT(slab_list.slabs)};

static void slab_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&slab_list.lock, XTC__RANK_POOL);
    }
    XTC_LIST_EACH(node, &slab_list.slabs) {
        xtc_slab_t *slab = XTC_CONTAINER_OF(node, xtc_slab_t, all);

        if (phase == XTC__FORK_PREPARE) {
            xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
        } else {
            xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
        }
    }
    if (phase != XTC__FORK_PREPARE) {
        xtc__spin_unlock(&slab_list.lock, XTC__RANK_POOL);
    }
}

/* ---- The table of chunks ---- */

/*
 * Returns the bucket for an address, by Fibonacci hashing. The offset within the chunk is shifted
 * out first, since adjacent chunks would otherwise cluster.
 */
static inline struct slab_chunk **slab_bucket(const xtc_slab_t *slab, const void *address) {
    uint64_t number = (uintptr_t)address >> __builtin_ctz(slab->chunk_bytes);

    return &slab->buckets[number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - slab->bucket_bits)];
}

/*
 * Returns the hash-chain link that points to the chunk containing `address`. The link holds NULL if
 * no chunk of this slab contains it.
 */
static inline struct slab_chunk **slab_find(const xtc_slab_t *slab, const void *address) {
    struct slab_chunk **link = slab_bucket(slab, address);

    while (*link != NULL && (uintptr_t)address - (uintptr_t)(*link)->memory >= slab->chunk_bytes) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

static void slab_insert(xtc_slab_t *slab, struct slab_chunk *chunk) {
    struct slab_chunk **bucket = slab_bucket(slab, chunk->memory);

    chunk->next_in_bucket = *bucket;
    *bucket = chunk;
}

/* Doubles the hash table. If there is no memory, the old table stays and its chains get longer. */
static void slab_double_buckets(xtc_slab_t *slab) {
    size_t n_old = (size_t)1 << slab->bucket_bits;
    struct slab_chunk **old = slab->buckets;
    struct slab_chunk **doubled = calloc(2 * n_old, sizeof *doubled);

    if (doubled == NULL) {
        return;
    }
    slab->buckets = doubled;
    slab->bucket_bits++;
    for (size_t i = 0; i < n_old; i++) {
        for (struct slab_chunk *chunk = old[i], *next; chunk != NULL; chunk = next) {
            next = chunk->next_in_bucket;
            slab_insert(slab, chunk);
        }
    }
    free(old);
}

/* ---- Chunks ---- */

/*
 * Adds an empty chunk. The caller holds the slab's lock. On failure it returns false, and sets
 * `*errnum` to the system's error, or to 0 if the memory cap was the cause.
 */
static bool slab_grow(xtc_slab_t *slab, int *errnum) {
    size_t n_words = (slab->objects_per_chunk + 63) / 64;
    struct slab_chunk *chunk;
    char *memory;

    if (!xtc__mem_charge_shared(slab->chunk_bytes, true)) {
        *errnum = 0;
        return false;
    }
    chunk = calloc(1, sizeof *chunk + n_words * sizeof *chunk->in_use);
    memory = chunk != NULL ? xtc__pages_map_aligned(slab->chunk_bytes) : NULL;
    if (memory == NULL) {
        *errnum = errno != 0 ? errno : ENOMEM;
        free(chunk);
        xtc__mem_uncharge(NULL, slab->chunk_bytes);
        return false;
    }
    xtc__san_keep_reachable(memory, slab->chunk_bytes);
    xtc__san_poison(memory, slab->chunk_bytes);
    chunk->memory = memory;
    chunk->first_free = SLAB_NO_OBJECT;
    if (++slab->n_chunks >> slab->bucket_bits != 0) {
        slab_double_buckets(slab);
    }
    slab_insert(slab, chunk);
    xtc__list_append(&slab->empty, &chunk->node);
    return true;
}

/* Frees a list of chunks, linked through `next_in_bucket`, that the slab will not use again. */
static void slab_release(const xtc_slab_t *slab, struct slab_chunk *chunk) {
    while (chunk != NULL) {
        struct slab_chunk *next = chunk->next_in_bucket;

        xtc__san_unpoison(chunk->memory, slab->chunk_bytes);
        xtc__san_forget_reachable(chunk->memory, slab->chunk_bytes);
        xtc__pages_unmap(chunk->memory, slab->chunk_bytes);
        xtc__mem_uncharge(NULL, slab->chunk_bytes);
        free(chunk);
        chunk = next;
    }
}

/*
 * Discards the pages of the chunk that has been empty longest. `nth` counts the calls for this slab
 * in the current trim. Returns false if there is no empty chunk, or if `nth` exceeds the number of
 * chunks. Without that limit a busy slab, which keeps emptying chunks, could prolong a trim for
 * ever.
 */
static bool slab_trim_one(xtc_slab_t *slab, uint64_t nth) {
    bool has_empty;

    xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
    has_empty = !xtc__list_empty(&slab->empty) && nth <= slab->n_chunks;
    if (has_empty) {
        struct slab_chunk *chunk = XTC_CONTAINER_OF(slab->empty.next, struct slab_chunk, node);

        xtc__pages_discard(chunk->memory, slab->chunk_bytes);
        chunk->first_free = SLAB_NO_OBJECT;
        xtc__list_remove(&chunk->node);
        xtc__list_append(&slab->trimmed, &chunk->node);
    }
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    return has_empty;
}

/*
 * Trims one chunk at a time, so that no lock is held for long. A finished slab is marked with
 * `trim_round` and moved to the end of the list. The trim ends when a marked slab comes first.
 */
void xtc__slabs_trim(void) {
    uint64_t round;

    xtc__fork_register(XTC__FORK_SLABS, slab_fork);
    xtc__spin_lock(&slab_list.lock, XTC__RANK_POOL);
    round = ++slab_list.trim_round;
    for (uint64_t n_trimmed = 0; !xtc__list_empty(&slab_list.slabs);) {
        xtc_slab_t *slab = XTC_CONTAINER_OF(slab_list.slabs.next, xtc_slab_t, all);

        if (slab->trim_round >= round) {
            break;
        }
        if (!slab_trim_one(slab, ++n_trimmed)) {
            n_trimmed = 0;
            slab->trim_round = round;
            xtc__list_remove(&slab->all);
            xtc__list_append(&slab_list.slabs, &slab->all);
        }
        xtc__spin_unlock(&slab_list.lock, XTC__RANK_POOL);
        (void)sched_yield(); /* lets a waiter take the locks before this thread does again */
        xtc__spin_lock(&slab_list.lock, XTC__RANK_POOL);
    }
    xtc__spin_unlock(&slab_list.lock, XTC__RANK_POOL);
}

/*
 * Removes the chunks of a list from the slab, adds them to `*reaped`, and returns how many there
 * were. The caller holds the slab's lock.
 */
static int slab_unlink_all(xtc_slab_t *slab, struct xtc__list *chunks, struct slab_chunk **reaped) {
    int count = 0;

    XTC_LIST_EACH(node, chunks) {
        struct slab_chunk *chunk = XTC_CONTAINER_OF(node, struct slab_chunk, node);

        *slab_find(slab, chunk->memory) = chunk->next_in_bucket;
        chunk->next_in_bucket = *reaped;
        *reaped = chunk;
        count++;
    }
    xtc__list_init(chunks);
    return count;
}

int xtc_slab_reap(xtc_slab_t *slab) {
    struct slab_chunk *reaped = NULL;
    int count;

    if (slab == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the slab is NULL");
    }
    xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
    count = slab_unlink_all(slab, &slab->empty, &reaped);
    count += slab_unlink_all(slab, &slab->trimmed, &reaped);
    slab->n_chunks -= (uint64_t)count;
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    slab_release(slab, reaped);
    return count;
}

/* ---- Objects ---- */

/* Allocates an object, or returns NULL if every chunk is full. The caller holds the slab's lock. */
static inline void *slab_take(xtc_slab_t *slab) {
    struct slab_chunk *chunk;
    uint32_t index;
    char *object;

    if (xtc__list_empty(&slab->partial)) {
        struct xtc__list *latest =
            xtc__list_empty(&slab->empty) ? slab->trimmed.prev : slab->empty.prev;

        if (XTC_UNLIKELY(latest == &slab->trimmed)) {
            return NULL;
        }
        xtc__list_remove(latest);
        xtc__list_append(&slab->partial, latest);
        if (XTC_UNLIKELY(!xtc__list_empty(&slab->empty))) {
            xtc__trim_count_reused(XTC__TRIM_SLABS, slab->chunk_bytes);
        }
    }
    chunk = XTC_CONTAINER_OF(slab->partial.prev, struct slab_chunk, node);
    index = chunk->first_free != SLAB_NO_OBJECT ? chunk->first_free : chunk->n_in_use;
    object = chunk->memory + (size_t)index * slab->object_bytes;
    xtc__san_unpoison(object, slab->object_bytes);
    if (chunk->first_free != SLAB_NO_OBJECT) {
        memcpy(&chunk->first_free, object, sizeof chunk->first_free);
    }
    chunk->in_use[index / 64] |= UINT64_C(1) << index % 64;
    if (++chunk->n_in_use == slab->objects_per_chunk) {
        xtc__list_remove(&chunk->node);
    }
    slab->n_allocs++;
    return object;
}

/*
 * Frees an object. Returns NULL, or a phrase that says why `object` cannot be freed. The caller
 * holds the slab's lock.
 *
 * It sets `*is_trimmable` if this empties a chunk while another is already empty. The first empty
 * chunk does not count towards a trim, since a single object may fill and empty it all the time.
 */
static inline const char *slab_put(xtc_slab_t *slab, void *object, bool *is_trimmable) {
    struct slab_chunk *chunk = *slab_find(slab, object);
    uint32_t offset = (uint32_t)(uintptr_t)object & (slab->chunk_bytes - 1);
    uint32_t index = offset / slab->object_bytes;
    uint64_t bit = UINT64_C(1) << index % 64;

    if (XTC_UNLIKELY(chunk == NULL)) {
        return "does not belong to";
    }
    if (XTC_UNLIKELY(offset % slab->object_bytes != 0 || index >= slab->objects_per_chunk)) {
        return "is not the start of an object of";
    }
    if (XTC_UNLIKELY((chunk->in_use[index / 64] & bit) == 0)) {
        return "is already free in";
    }
    XTC_ASSERT(chunk->n_in_use != 0);
    chunk->in_use[index / 64] &= ~bit;
    memcpy(object, &chunk->first_free, sizeof chunk->first_free);
    xtc__san_poison(object, slab->object_bytes);
    chunk->first_free = index;
    if (chunk->n_in_use == slab->objects_per_chunk) {
        xtc__list_append(&slab->partial, &chunk->node);
    }
    if (--chunk->n_in_use == 0) {
        *is_trimmable = !xtc__list_empty(&slab->empty);
        xtc__list_remove(&chunk->node);
        xtc__list_append(&slab->empty, &chunk->node);
    }
    slab->n_frees++;
    return NULL;
}

static XTC_PROBE_SITE void slab_probe_grow(const xtc_slab_t *slab) {
    XTC_PROBE(SLAB_GROW, (uintptr_t)slab, slab->chunk_bytes);
}

static void slab_fail_to_grow(const xtc_slab_t *slab, int errnum) {
    int code = xtc__mem_fail(NULL, slab->chunk_bytes, errnum);

    if (errnum != 0) {
        (void)xtc__fail_now(code, errnum, "xtc_slab_alloc",
                            "cannot get %" PRIu32 " bytes for slab \"%s\"%s", slab->chunk_bytes,
                            slab->name, xtc__pages_refusal_cause(slab->chunk_bytes));
    } else if (XTC_LOAD(&xtc__mem_cap_bytes, RELAXED) == 0) {
        (void)xtc__fail(code, "xtc_slab_alloc", "the buggify site xtc.failed_alloc refused it");
    } else {
        (void)xtc__fail_now(code, 0, "xtc_slab_alloc",
                            "%" PRIu32 " more bytes would pass the memory cap of %" PRId64
                            " bytes, in slab \"%s\"",
                            slab->chunk_bytes, XTC_LOAD(&xtc__mem_cap_bytes, RELAXED), slab->name);
    }
}

/* Grows the slab and allocates an object. The caller holds the slab's lock; this releases it. */
XTC_NOINLINE static void *slab_take_from_new_chunk(xtc_slab_t *slab) {
    int errnum = 0;
    void *object = slab_grow(slab, &errnum) ? slab_take(slab) : NULL;

    slab->n_failed += object == NULL ? 1 : 0;
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    if (object != NULL) {
        slab_probe_grow(slab);
    } else {
        slab_fail_to_grow(slab, errnum);
    }
    return object;
}

void *xtc_slab_alloc(xtc_slab_t *slab) {
    void *object;

    if (XTC_UNLIKELY(slab == NULL)) {
        (void)xtc__fail(XTC_E_INVAL, __func__, "the slab is NULL");
        return NULL;
    }
    xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
    object = slab_take(slab);
    if (XTC_UNLIKELY(object == NULL)) {
        return slab_take_from_new_chunk(slab);
    }
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    return object;
}

void xtc_slab_free(xtc_slab_t *slab, void *obj) {
    bool is_trimmable = false;
    const char *fault;

    if (XTC_UNLIKELY(obj == NULL)) {
        return;
    }
    if (XTC_UNLIKELY(slab == NULL)) {
        xtc__report("%s: the slab is NULL, so %p is not freed", __func__, obj);
        return;
    }
    xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
    fault = slab_put(slab, obj, &is_trimmable);
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    if (XTC_UNLIKELY(fault != NULL)) {
        xtc__mem_abort(__func__, obj, fault, slab->name);
    }
    if (XTC_UNLIKELY(is_trimmable)) {
        xtc__trim_count_freed(XTC__TRIM_SLABS, slab->chunk_bytes);
    }
}

/* ---- The slab as a whole ---- */

static int slab_check_options(const char *call, const xtc_slab_opts_t *opts) {
    if (opts == NULL || opts->obj_size == 0) {
        return xtc__fail(XTC_E_INVAL, call, "obj_size is required");
    }
    if ((opts->align & (opts->align - 1)) != 0) {
        return xtc__fail_with(XTC_E_INVAL, call, "align is %" PRIu64 ", not a power of two",
                              opts->align, 0);
    }
    if (opts->align > SLAB_ALIGN_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call, "align is %" PRIu64 ", above the limit of 2 MiB",
                              opts->align, 0);
    }
    if (opts->obj_size > SLAB_BYTES_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "obj_size is %" PRIu64 ", above the limit of 1 GiB", opts->obj_size,
                              0);
    }
    if (opts->chunk_size > SLAB_BYTES_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "chunk_size is %" PRIu64 ", above the limit of 1 GiB",
                              opts->chunk_size, 0);
    }
    return XTC_OK;
}

/*
 * Works out the sizes of an object and a chunk. A chunk is aligned to its size, which is at least
 * the objects' alignment, so the objects in it are aligned too.
 */
static void slab_set_sizes(xtc_slab_t *slab, const xtc_slab_opts_t *opts) {
    size_t align = opts->align > SLAB_ALIGN_MIN ? opts->align : SLAB_ALIGN_MIN;
    size_t object_bytes = (opts->obj_size + align - 1) & ~(align - 1);
    size_t wanted = opts->chunk_size != 0 ? opts->chunk_size : SLAB_DEFAULT_CHUNK_BYTES;
    size_t chunk_bytes = xtc__page_size();

    while (chunk_bytes < wanted || chunk_bytes < object_bytes) {
        chunk_bytes *= 2;
    }
    slab->object_bytes = (uint32_t)object_bytes;
    slab->chunk_bytes = (uint32_t)chunk_bytes;
    slab->objects_per_chunk = (uint32_t)(chunk_bytes / object_bytes);
}

int xtc_slab_create(const xtc_slab_opts_t *opts, xtc_slab_t **out) {
    const char *name;
    xtc_slab_t *slab;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    rc = slab_check_options(__func__, opts);
    if (rc != XTC_OK) {
        return rc;
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(__func__);
    }
    name = opts->name != NULL ? opts->name : "";
    slab = xtc__alloc(__func__, sizeof *slab + strlen(name) + 1);
    if (slab == NULL) {
        return XTC_E_NOMEM;
    }
    memset(slab, 0, sizeof *slab);
    memcpy(slab->name, name, strlen(name) + 1);
    slab->bucket_bits = SLAB_FIRST_BUCKET_BITS;
    slab->buckets = calloc(1, sizeof *slab->buckets << SLAB_FIRST_BUCKET_BITS);
    if (slab->buckets == NULL) {
        xtc_free(slab);
        return xtc__mem_fail(__func__, sizeof *slab->buckets << SLAB_FIRST_BUCKET_BITS, ENOMEM);
    }
    slab_set_sizes(slab, opts);
    xtc__list_init(&slab->partial);
    xtc__list_init(&slab->empty);
    xtc__list_init(&slab->trimmed);

    xtc__fork_register(XTC__FORK_SLABS, slab_fork);
    xtc__spin_lock(&slab_list.lock, XTC__RANK_POOL);
    xtc__list_append(&slab_list.slabs, &slab->all);
    xtc__spin_unlock(&slab_list.lock, XTC__RANK_POOL);
    *out = slab;
    return XTC_OK;
}

void xtc_slab_destroy(xtc_slab_t *slab) {
    if (slab == NULL) {
        return;
    }
    xtc__spin_lock(&slab_list.lock, XTC__RANK_POOL);
    xtc__list_remove(&slab->all);
    xtc__spin_unlock(&slab_list.lock, XTC__RANK_POOL);
    for (size_t i = 0; i < (size_t)1 << slab->bucket_bits; i++) {
        slab_release(slab, slab->buckets[i]);
    }
    free(slab->buckets);
    xtc_free(slab);
}

int xtc_slab_stat(xtc_slab_t *slab, xtc_slab_stats_t *out) {
    if (slab == NULL || out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the slab or the output is NULL");
    }
    *out = (xtc_slab_stats_t){.obj_size = slab->object_bytes, .chunk_size = slab->chunk_bytes};
    xtc__spin_lock(&slab->lock, XTC__RANK_POOL);
    out->n_chunks = slab->n_chunks;
    out->n_allocs = slab->n_allocs;
    out->n_frees = slab->n_frees;
    out->n_failed = slab->n_failed;
    xtc__spin_unlock(&slab->lock, XTC__RANK_POOL);
    out->n_inuse = out->n_allocs - out->n_frees;
    out->n_free = out->n_chunks * slab->objects_per_chunk - out->n_inuse;
    return XTC_OK;
}
