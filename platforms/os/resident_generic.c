#include "platforms/os/resident.h"

#include <dlfcn.h>

void xtc__stay_resident(void) {
    static const char inside = 0;
    Dl_info module;

    /*
     * dlopen() fails if this code is in the main program. The error is cleared, so that the
     * program's own dlerror() does not see it.
     */
    if (dladdr((void *)(uintptr_t)&inside, &module) != 0 &&
        dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == NULL) {
        (void)dlerror();
    }
}
