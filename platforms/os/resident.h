/* Keeping the library's code in memory. */
#ifndef XTC_PLATFORMS_OS_RESIDENT_H
#define XTC_PLATFORMS_OS_RESIDENT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Makes dlclose() leave the shared object that this code is linked into, if it is in one. */
void xtc__stay_resident(void);

XTC_END_DECLS

#endif
