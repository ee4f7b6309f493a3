#ifndef XTC_PLATFORMS_OS_MEMORY_FILE_H
#define XTC_PLATFORMS_OS_MEMORY_FILE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* An empty file that needs no directory, close-on-exec. -1 sets errno. */
int xtc__os_memory_file(void);

XTC_END_DECLS

#endif
