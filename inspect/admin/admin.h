#ifndef XTC_INSPECT_ADMIN_ADMIN_H
#define XTC_INSPECT_ADMIN_ADMIN_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Does what XTC_ADMIN asks for, or goes on from before a fork. A mistake is reported. */
void xtc__admin_start_from_environment(void);

XTC_END_DECLS

#endif
