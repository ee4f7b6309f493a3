#include "platforms/os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void xtc__os_name_thread(const char *name) {
    (void)pthread_setname_np(name);
}

int xtc__os_thread_id(void) {
    uint64_t id = 0;

    (void)pthread_threadid_np(NULL, &id);
    return (int)(id & INT32_MAX);
}

void xtc__os_thread_stack(pthread_t thread, uintptr_t *bottom, uintptr_t *top) {
    *top = (uintptr_t)pthread_get_stackaddr_np(thread);
    *bottom = *top - pthread_get_stacksize_np(thread);
}

int xtc__os_peer(int fd, uint32_t *uid, int *pid) {
    socklen_t bytes = sizeof *pid;
    gid_t group;

    if (getsockopt(fd, SOL_LOCAL, LOCAL_PEERPID, pid, &bytes) != 0) {
        *pid = 0;
    }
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
