/* Small calls that each system spells its own way. */
#ifndef XTC_PLATFORMS_OS_H
#define XTC_PLATFORMS_OS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Names the calling thread for ps, top and debuggers. At most 15 bytes. */
void xtc__os_name_thread(const char *name);

XTC_END_DECLS

#endif
