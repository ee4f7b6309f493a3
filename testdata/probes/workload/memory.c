/* Allocations that fail, and a slab that grows. */
#include "testdata/probes/workload/stage.h"

enum { CHUNK_BYTES = 1 << 18, OBJECT_BYTES = 1 << 12 };

static void play_failures(void) {
    scene("allocations");
    xtc_free(xtc_malloc(100));
    REQUIRE(xtc_malloc((size_t)1 << 62) == NULL);
    OK(xtc_mem_set_cap(1));
    REQUIRE(xtc_malloc(5000000) == NULL);
    OK(xtc_mem_set_cap(0));
}

static void play_slab(void) {
    const xtc_slab_opts_t opts = {.obj_size = OBJECT_BYTES, .chunk_size = CHUNK_BYTES};
    xtc_slab_t *slab = NULL;
    xtc_slab_stats_t stats;

    scene("slab_grows");
    OK(xtc_slab_create(&opts, &slab));
    KNOW("slab", slab);
    do {
        REQUIRE(xtc_slab_alloc(slab) != NULL);
        OK(xtc_slab_stat(slab, &stats));
    } while (stats.n_chunks < 2);

    scene("slab_hits");
    for (int i = 0; i < 1000; i++) {
        void *object = xtc_slab_alloc(slab);

        REQUIRE(object != NULL);
        xtc_slab_free(slab, object);
    }
    xtc_slab_destroy(slab);
}

void play_memory(void) {
    play_failures();
    play_slab();
}
