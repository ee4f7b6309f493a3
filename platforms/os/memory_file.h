/* Anonymous files that exist only in memory. */
#ifndef XTC_PLATFORMS_OS_MEMORY_FILE_H
#define XTC_PLATFORMS_OS_MEMORY_FILE_H

#include "platforms/compiler.h"

/*
 * Creates an empty file that is in no directory, and returns its close-on-exec descriptor. On
 * failure it returns -1 and sets errno.
 */
int xtc__os_memory_file(void);

#endif
