#include "platforms/os/memory_file.h"

#include <sys/mman.h>

#include "platforms/os/descriptors.h"

int xtc__os_memory_file(void) {
    return xtc__os_above_stdio(memfd_create("xtc", MFD_CLOEXEC));
}
