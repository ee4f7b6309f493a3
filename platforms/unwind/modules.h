/*
 * Modules: the executable files that the program has mapped. Nothing here is safe in a signal
 * handler.
 */
#ifndef XTC_PLATFORMS_UNWIND_MODULES_H
#define XTC_PLATFORMS_UNWIND_MODULES_H

#include "platforms/compiler.h"

struct xtc__code_mapping {
    uintptr_t start, end;
    uint64_t offset, inode;
    const char *path;
    /* Set if /proc was unavailable. There is then no inode, and the path may be relative. */
    bool is_from_loader;
    uint8_t build_id[20];
    uint8_t build_id_size; /* 0 if it has none */
};

/* Returns a number, never 0, that changes whenever a library is loaded or unloaded. */
uint64_t xtc__modules_version(void);

/* Calls `fn` for each mapping of code. Returns 0, or an errno if they cannot be listed. */
int xtc__modules_each(void (*fn)(const struct xtc__code_mapping *mapping, void *user), void *user);

/* Whether the mapping's file has been deleted or replaced since it was mapped. */
bool xtc__modules_is_deleted(const struct xtc__code_mapping *mapping);

/*
 * Opens the file of a mapping of process `pid` (0 means this process) when the caller cannot reach
 * it by the mapping's path, as when it is deleted or in a container. `*fd` is -1 if the path does
 * lead to the file, or if the mapping has no file. Returns 0 or an errno.
 */
int xtc__modules_open_displaced(int pid, const struct xtc__code_mapping *mapping, int *fd);

/* A module's .eh_frame_hdr section, and the segment that holds it. Nothing outside may be read. */
struct xtc__unwind_table {
    const uint8_t *header;
    uintptr_t start, end;
    uintptr_t code_end; /* of the segment that holds the address which was asked about */
};

typedef void (*xtc__unwind_table_fn)(const struct xtc__unwind_table *table, void *user);

/*
 * Calls `fn` with the table of the module that contains `address`. The module cannot be unloaded
 * during the call. If it has no table, `fn` is not called.
 */
void xtc__modules_with_unwind_table(uintptr_t address, xtc__unwind_table_fn fn, void *user);

#endif
