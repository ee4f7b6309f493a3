#include "platforms/os/os.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

void xtc__os_name_thread(const char *name) {
    (void)pthread_setname_np(pthread_self(), name);
}

int xtc__os_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

void xtc__os_thread_stack(pthread_t thread, uintptr_t *bottom, uintptr_t *top) {
    pthread_attr_t attributes;
    void *address = NULL;
    size_t bytes = 0;

    if (pthread_getattr_np(thread, &attributes) == 0) {
        (void)pthread_attr_getstack(&attributes, &address, &bytes);
        (void)pthread_attr_destroy(&attributes);
    }
    *bottom = (uintptr_t)address;
    *top = *bottom + bytes;
}

int xtc__os_peer(int fd, uint32_t *uid, int *pid) {
    struct ucred peer;
    socklen_t bytes = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0) {
        return errno;
    }
    *uid = peer.uid;
    *pid = peer.pid;
    return 0;
}

bool xtc__os_is_set_id(void) {
    return getauxval(AT_SECURE) != 0;
}

const char *xtc__os_setting(const char *name) {
    const char *value = secure_getenv(name);

    return value != NULL && value[0] != '\0' ? value : NULL;
}

const char *xtc__program_name(void) {
    return program_invocation_short_name;
}
