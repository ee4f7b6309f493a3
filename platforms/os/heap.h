/* Getting malloc to give free memory back to the system. */
#ifndef XTC_PLATFORMS_OS_HEAP_H
#define XTC_PLATFORMS_OS_HEAP_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* free(), for one small block of many. The next trim may depend on it, and then finishes the job.
 */
void xtc__heap_free_before_trim(void *memory);

void xtc__heap_trim(void);

XTC_END_DECLS

#endif
