#include "platforms/os/heap.h"

#include <stdlib.h>

#ifdef __GLIBC__

#include <malloc.h>

/*
 * malloc_trim() does not release the free space at the end of each per-thread heap, which may be 64
 * MiB. glibc releases that only when a block of 64 KiB or more is freed in that heap. So one small
 * block from each heap is kept until the trim. The trim enlarges it with realloc(), which stays in
 * the same heap, and then frees it.
 */
enum { HEAP_SIZE_BITS = 26, HEAP_SAMPLES = 64, HEAP_TRIMMING_BYTES = 64 << 10 };

static void *heap_samples[HEAP_SAMPLES]; /* atomic */

void xtc__heap_free_before_trim(void *memory) {
    size_t index = ((uintptr_t)memory >> HEAP_SIZE_BITS) % HEAP_SAMPLES;

    free(__atomic_exchange_n(&heap_samples[index], memory, __ATOMIC_ACQ_REL));
}

void xtc__heap_trim(void) {
    for (size_t i = 0; i < HEAP_SAMPLES; i++) {
        void *sample = __atomic_exchange_n(&heap_samples[i], NULL, __ATOMIC_ACQUIRE);
        /* Volatile, or the compiler may turn the two calls into one free(). */
        void *volatile enlarged = sample != NULL ? realloc(sample, HEAP_TRIMMING_BYTES) : NULL;

        free(enlarged != NULL ? enlarged : sample);
    }
    (void)malloc_trim(0);
}

#else

/* The other C libraries give memory back by themselves. */
void xtc__heap_free_before_trim(void *memory) {
    free(memory);
}

void xtc__heap_trim(void) {}

#endif
