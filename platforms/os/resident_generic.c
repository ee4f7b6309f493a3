#include "platforms/os/resident.h"

#include <dlfcn.h>

void xtc__stay_resident(void) {
    static const char inside = 0;
    Dl_info module;

    /* This fails for the program itself, which leaves an error that is not the program's. */
    if (dladdr((void *)(uintptr_t)&inside, &module) != 0 &&
        dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == NULL) {
        (void)dlerror();
    }
}
