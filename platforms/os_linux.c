#include "platforms/os.h"

#include <pthread.h>

void xtc__os_name_thread(const char *name) {
    (void)pthread_setname_np(pthread_self(), name);
}
