/*
 * Stubs for systems other than Linux. POSIX cannot list a program's modules, so stacks are walked
 * by frame pointers alone.
 */
#include "platforms/unwind/modules.h"

#include <errno.h>

uint64_t xtc__modules_version(void) {
    return 1;
}

int xtc__modules_each(void (*fn)(const struct xtc__code_mapping *mapping, void *user), void *user) {
    (void)fn, (void)user;
    return ENOSYS;
}

void xtc__modules_with_unwind_table(uintptr_t address, xtc__unwind_table_fn fn, void *user) {
    (void)address, (void)fn, (void)user;
}

bool xtc__modules_is_deleted(const struct xtc__code_mapping *mapping) {
    (void)mapping;
    return false;
}

int xtc__modules_open_displaced(int pid, const struct xtc__code_mapping *mapping, int *fd) {
    (void)pid, (void)mapping;
    *fd = -1;
    return ENOSYS;
}
