#include "platforms/os/resident.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/*
 * This is weak because before glibc 2.34 it is in libdl. A program that does not link libdl cannot
 * call dlclose() either.
 */
#pragma weak dlsym

static int resident_find_own_path(struct dl_phdr_info *module, size_t size, void *path) {
    uintptr_t offset = (uintptr_t)resident_find_own_path - module->dlpi_addr;

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD &&
            offset - module->dlpi_phdr[i].p_vaddr < module->dlpi_phdr[i].p_memsz) {
            *(const char **)path = module->dlpi_name;
            return 1;
        }
    }
    return 0;
}

void xtc__stay_resident(void) {
    void *(*open_module)(const char *path, int flags);
    const char *path = "";
    void *symbol;

    (void)dl_iterate_phdr(resident_find_own_path, (void *)&path);
    if (path[0] == '\0' || dlsym == NULL) { /* the main program's path is empty */
        return;
    }
    /* Naming dlopen() in the code would make glibc warn at each static link. */
    symbol = dlsym(RTLD_DEFAULT, "dlopen");
    if (symbol != NULL) {
        memcpy((void *)&open_module, (const void *)&symbol, sizeof open_module);
        (void)open_module(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}
