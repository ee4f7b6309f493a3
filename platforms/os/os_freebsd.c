#include "platforms/os/os.h"

#include <errno.h>
#include <pthread_np.h>
#include <stdlib.h>
#include <unistd.h>

void xtc__os_name_thread(const char *name) {
    pthread_set_name_np(pthread_self(), name);
}

int xtc__os_thread_id(void) {
    return pthread_getthreadid_np();
}

void xtc__os_thread_stack(pthread_t thread, uintptr_t *bottom, uintptr_t *top) {
    pthread_attr_t attributes;
    void *address = NULL;
    size_t bytes = 0;

    if (pthread_attr_init(&attributes) == 0) {
        if (pthread_attr_get_np(thread, &attributes) == 0) {
            (void)pthread_attr_getstack(&attributes, &address, &bytes);
        }
        (void)pthread_attr_destroy(&attributes);
    }
    *bottom = (uintptr_t)address;
    *top = *bottom + bytes;
}

int xtc__os_peer(int fd, uint32_t *uid, int *pid) {
    gid_t group;

    *pid = 0;
    return getpeereid(fd, uid, &group) == 0 ? 0 : errno;
}

bool xtc__os_is_set_id(void) {
    return issetugid() != 0;
}

const char *xtc__os_setting(const char *name) {
    const char *value = issetugid() ? NULL : getenv(name);

    return value != NULL && value[0] != '\0' ? value : NULL;
}

const char *xtc__program_name(void) {
    return getprogname();
}
