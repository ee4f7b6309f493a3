/* Where the admin socket lies. */
#ifndef XTC_INSPECT_ADMIN_PLACE_H
#define XTC_INSPECT_ADMIN_PLACE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* What every system's sockaddr_un has room for. */
enum { XTC__PLACE_PATH_MAX = 100 };

/* The absolute path for `given`, which may be NULL. Errors are `call`'s, here and below. */
int xtc__place_choose(const char *call, const char *given, char path[XTC__PLACE_PATH_MAX + 1]);

/* Listens there, in a directory that is private. Returns a non-blocking descriptor, or an error. */
int xtc__place_listen(const char *call, const char *path);

XTC_END_DECLS

#endif
