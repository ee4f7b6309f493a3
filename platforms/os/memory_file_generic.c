/*
 * A stub for systems other than Linux. POSIX has shm_open(), but does not promise that write()
 * works on such a file.
 */
#include "platforms/os/memory_file.h"

#include <errno.h>

int xtc__os_memory_file(void) {
    errno = ENOSYS;
    return -1;
}
