/*
 * Noticing the libraries that a program opens with dlopen(), cheaply enough to ask at each switch.
 * Only Linux can; elsewhere there never seem to be any.
 */
#ifndef XTC_PLATFORMS_UNWIND_PLUGINS_H
#define XTC_PLATFORMS_UNWIND_PLUGINS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__PLUGINS_LISTED_MAX = 32 };

/* The plug-ins that its owner has seen. Zeroed, it has seen none. */
struct xtc__plugins {
    size_t count;
    uint64_t version;         /* stands in for the rest if they are too many to list */
    const void *last_dynamic; /* tells the last from a successor whose record has its address */
    const void *records[XTC__PLUGINS_LISTED_MAX];
};

/* A word that is NULL while no plug-in is loaded. Read it atomically; its address never changes. */
const void *const *xtc__plugins_flag(void);

/* Whether the plug-ins differ from `seen`, which it brings up to date. If not, it takes no lock. */
bool xtc__plugins_changed(struct xtc__plugins *seen);

/*
 * The address of `symbol` in the first plug-in that defines it and has thread-locals, or NULL. That
 * plug-in then stays loaded for good. It waits for a dlopen() that another thread is making.
 */
void *xtc__plugins_find_with_tls(const char *symbol);

XTC_END_DECLS

#endif
