/* The executable files that the program has mapped. None of this is safe in a signal handler. */
#ifndef XTC_PLATFORMS_UNWIND_MODULES_H
#define XTC_PLATFORMS_UNWIND_MODULES_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__code_mapping {
    uintptr_t start, end;
    uint64_t offset, inode;
    const char *path;
    bool is_from_loader; /* for lack of /proc: there is no inode, and the path may be relative */
    uint8_t build_id[20];
    uint8_t build_id_size; /* 0 if it has none */
};

/* It changes whenever a library is opened or closed, and is never 0. */
uint64_t xtc__modules_version(void);

/* 0, or the errno for why they cannot be listed. */
int xtc__modules_each(void (*fn)(const struct xtc__code_mapping *mapping, void *user), void *user);

/* Whether its file has been deleted or replaced since it was mapped. */
bool xtc__modules_is_deleted(const struct xtc__code_mapping *mapping);

/*
 * Opens the file of a mapping of process `pid` (0 is this one), if the mapping's path does not lead
 * the caller to it. `*fd` is -1 if it does, or if there is no such file. Returns 0 or an errno.
 */
int xtc__modules_open_displaced(int pid, const struct xtc__code_mapping *mapping, int *fd);

/*
 * Calls `fn` with the .eh_frame_hdr of the module that has `address`, which cannot be closed
 * meanwhile. It does nothing if there is none.
 */
void xtc__modules_with_unwind_table(uintptr_t address, void (*fn)(const uint8_t *table, void *user),
                                    void *user);

XTC_END_DECLS

#endif
