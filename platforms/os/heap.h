/* Getting malloc to give free memory back to the system. */
#ifndef XTC_PLATFORMS_OS_HEAP_H
#define XTC_PLATFORMS_OS_HEAP_H

#include "platforms/compiler.h"

/*
 * Frees a small block. Use it for one block out of each batch that is freed. The block may be kept
 * until the next xtc__heap_trim(), which needs it to reach the heap that the block came from.
 */
void xtc__heap_free_before_trim(void *memory);

/* Asks malloc to give its free memory back to the system. */
void xtc__heap_trim(void);

#endif
