/*
 * Giving memory back to the system after a burst of use.
 *
 * Each kind of memory counts the bytes that it has freed and not reused. When the sum reaches a
 * threshold, a background thread starts. It trims once the sum has stayed that high for a second,
 * and ends when the sum is below the threshold again. So no loop is delayed by a trim, a program
 * that has no bursts has no such thread, and an idle program uses no CPU.
 *
 * What a thread keeps in its own cache is bounded, and is not trimmed.
 */
#ifndef XTC_MEM_TRIM_H
#define XTC_MEM_TRIM_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum xtc__trim_kind { XTC__TRIM_HEAP, XTC__TRIM_STACKS, XTC__TRIM_SLABS, XTC__TRIM_KINDS };

/* Whether the calling thread can count on a trim to follow a burst of its frees. */
bool xtc__trim_is_reliable(void);

/* Counts bytes that have been freed. It may start the thread, so the caller must hold no lock. */
void xtc__trim_count_freed(enum xtc__trim_kind kind, size_t bytes);

/* Counts freed bytes that are in use again. The caller may hold a lock. */
void xtc__trim_count_reused(enum xtc__trim_kind kind, size_t bytes);

/*
 * Each of these gives the free memory of one kind back to the system. Other threads may go on
 * allocating meanwhile. The caller must hold no lock.
 */
void xtc__blocks_trim(void);
void xtc__stack_pool_trim(void);
void xtc__slabs_trim(void);

XTC_END_DECLS

#endif
