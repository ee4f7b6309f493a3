/*
 * Detecting plug-ins, the libraries that a program opens with dlopen(), cheaply enough to check at
 * every fiber switch. This works only on Linux. Elsewhere no plug-in is ever reported.
 */
#ifndef XTC_PLATFORMS_UNWIND_PLUGINS_H
#define XTC_PLATFORMS_UNWIND_PLUGINS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__PLUGINS_LISTED_MAX = 32 };

/* A record of the plug-ins that were loaded at the last check. A zeroed one records none. */
struct xtc__plugins {
    size_t count;
    uint64_t version; /* xtc__modules_version(); used if there are too many to list */
    /*
     * The last plug-in's dynamic section. It distinguishes that plug-in from a later one whose
     * loader record reuses the same address.
     */
    const void *last_dynamic;
    const void *records[XTC__PLUGINS_LISTED_MAX];
};

/*
 * Returns the address of a pointer that is NULL while no plug-in is loaded. The address never
 * changes. Read the pointer atomically.
 */
const void *const *xtc__plugins_flag(void);

/*
 * Returns whether the loaded plug-ins differ from `seen`, and updates `seen`. If they do not, it
 * takes no lock, unless they are too many to list or a sanitizer is in use.
 */
bool xtc__plugins_changed(struct xtc__plugins *seen);

/*
 * Returns the address of `symbol` in the first plug-in that defines it and has thread-locals, or
 * NULL. That plug-in is then never unloaded. This waits if another thread is in dlopen().
 */
void *xtc__plugins_find_with_tls(const char *symbol);

XTC_END_DECLS

#endif
