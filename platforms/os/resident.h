/* Keeping the library's code from being unloaded. */
#ifndef XTC_PLATFORMS_OS_RESIDENT_H
#define XTC_PLATFORMS_OS_RESIDENT_H

#include "platforms/compiler.h"

/* If this code is linked into a shared object, stops dlclose() from ever unloading that object. */
void xtc__stay_resident(void);

#endif
