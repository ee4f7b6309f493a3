/* The admin socket, through which the xtc command sees into the program. */
#ifndef XTC_ADMIN_H
#define XTC_ADMIN_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

XTC_API int xtc_admin_start(const char *socket_path);
XTC_API int xtc_admin_stop(void);

#ifdef __cplusplus
}
#endif

#endif
