/* POSIX has shm_open(), but does not promise that such a file can be written with write(). */
#include "platforms/os/memory_file.h"

#include <errno.h>

int xtc__os_memory_file(void) {
    errno = ENOSYS;
    return -1;
}
