#include "platforms/os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <ucred.h>
#include <unistd.h>

void xtc__os_name_thread(const char *name) {
    (void)pthread_setname_np(pthread_self(), name);
}

/* On illumos, a pthread_t is the kernel's id of the thread (its LWP). */
int xtc__os_thread_id(void) {
    return (int)pthread_self();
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
    ucred_t *peer = NULL;

    if (getpeerucred(fd, &peer) != 0) {
        return errno;
    }
    *uid = ucred_geteuid(peer);
    *pid = ucred_getpid(peer) > 0 ? ucred_getpid(peer) : 0;
    ucred_free(peer);
    return 0;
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
