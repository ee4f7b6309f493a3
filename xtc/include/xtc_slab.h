/*
 * Slabs: caches of objects of one size, carved from chunks that count against the memory cap.
 * A slab stays usable on both sides of a fork().
 */
#ifndef XTC_SLAB_H
#define XTC_SLAB_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_slab xtc_slab_t;

typedef struct xtc_slab_opts {
    const char *name;  /* copied, for error messages */
    size_t obj_size;   /* required; at most 1 GiB */
    size_t align;      /* a power of two, at most 2 MiB; never less than 16 */
    size_t chunk_size; /* 0 is 64 KiB; at most 1 GiB; rounded up to 2^n pages that hold an object */
    uint64_t reserved[8];
} xtc_slab_opts_t;

/* clang-format off */
#define XTC_SLAB_OPTS_DEFAULT {NULL, 0, 0, 0, {0}}
/* clang-format on */

typedef struct xtc_slab_stats {
    size_t obj_size;   /* after alignment */
    size_t chunk_size; /* after rounding */
    uint64_t n_inuse;  /* objects handed out and not freed */
    uint64_t n_free;   /* objects that fit without another chunk */
    uint64_t n_chunks;
    uint64_t n_allocs; /* ever */
    uint64_t n_frees;  /* ever */
    uint64_t n_failed; /* allocations that gave NULL */
    uint64_t reserved[8];
} xtc_slab_stats_t;

XTC_API int xtc_slab_create(const xtc_slab_opts_t *opts, xtc_slab_t **out);

/* Frees the slab and every object in it. NULL does nothing. */
XTC_API void xtc_slab_destroy(xtc_slab_t *slab);

/* An object with undefined contents, or NULL. */
XTC_API void *xtc_slab_alloc(xtc_slab_t *slab);

/*
 * Returns an object to the slab that it came from, from any thread. NULL does nothing. A pointer
 * that is another slab's, inside an object, or already free aborts the program, with a line on
 * stderr.
 */
XTC_API void xtc_slab_free(xtc_slab_t *slab, void *obj);

/*
 * Frees the empty chunks, so that they no longer count against the cap. Returns how many, or a
 * negative error. After a burst their memory goes back to the system without this call too.
 */
XTC_API int xtc_slab_reap(xtc_slab_t *slab);

XTC_API int xtc_slab_stat(xtc_slab_t *slab, xtc_slab_stats_t *out);

#ifdef __cplusplus
}
#endif

#endif
