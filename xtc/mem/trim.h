/*
 * Giving memory back to the system after a burst.
 *
 * Each kind of memory counts the bytes that it has freed and not used again. When the sum reaches
 * a threshold, a thread starts. It trims once the sum has stayed that high for a second, and ends
 * when there is nothing left to wait for. So no loop is held up by a trim, a program that has no
 * bursts has no such thread, and an idle one uses no CPU.
 *
 * What a thread keeps in its own cache is bounded, and is not trimmed.
 */
#ifndef XTC_MEM_TRIM_H
#define XTC_MEM_TRIM_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum xtc__trim_kind { XTC__TRIM_HEAP, XTC__TRIM_STACKS, XTC__TRIM_SLABS, XTC__TRIM_KINDS };

/* It may start the thread, so no lock may be held. */
void xtc__trim_count_freed(enum xtc__trim_kind kind, size_t bytes);

void xtc__trim_count_reused(enum xtc__trim_kind kind, size_t bytes);

/* Each gives back what is free of its kind, while other threads go on. No lock may be held. */
void xtc__blocks_trim(void);
void xtc__stack_pool_trim(void);
void xtc__slabs_trim(void);

XTC_END_DECLS

#endif
