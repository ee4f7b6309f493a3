#include "platforms/os.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

void xtc__os_name_thread(const char *name) {
    (void)pthread_setname_np(pthread_self(), name);
}

int xtc__os_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

uint32_t xtc__os_current_cpu(void) {
    int cpu = sched_getcpu();

    return cpu > 0 ? (uint32_t)cpu : 0;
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

/* Since Linux 6.12, a thread with a shorter time slice preempts one with a longer. */
void xtc__os_wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = 100000};

    if (sched_getscheduler(0) == SCHED_OTHER) {
        (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

/* A main thread that has ended is still counted, as a zombie. */
int xtc__os_n_threads_after_main(void) {
    FILE *status = fopen("/proc/self/status", "re");
    bool has_ended = false;
    long n_threads = 0;
    char line[128];

    while (status != NULL && fgets(line, sizeof line, status) != NULL) {
        has_ended = has_ended || strncmp(line, "State:\tZ", 8) == 0;
        n_threads = strncmp(line, "Threads:", 8) == 0 ? strtol(line + 8, NULL, 10) : n_threads;
    }
    if (status != NULL) {
        (void)fclose(status);
    }
    return has_ended ? (int)n_threads - 1 : -1;
}

/* The file reads "running", or else a system call and its arguments, and then the two registers. */
bool xtc__os_thread_is_blocked_at(int thread_id, uintptr_t *pc, uintptr_t *sp) {
    char line[256], *last = NULL;
    FILE *file;

    (void)snprintf(line, sizeof line, "/proc/self/task/%d/syscall", thread_id);
    if ((file = fopen(line, "re")) == NULL) {
        return false;
    }
    if (fgets(line, sizeof line, file) != NULL && (last = strrchr(line, ' ')) != NULL) {
        *pc = strtoull(last, NULL, 16);
        *last = '\0';
        last = strrchr(line, ' ');
        *sp = last != NULL ? strtoull(last, NULL, 16) : 0;
    }
    (void)fclose(file);
    return last != NULL;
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

const char *xtc__os_setting(const char *name) {
    const char *value = secure_getenv(name);

    return value != NULL && value[0] != '\0' ? value : NULL;
}

int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns) {
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};
    int result = ppoll(fds, count, timeout_ns >= 0 ? &timeout : NULL, NULL);

    return result < 0 ? -errno : result;
}

int xtc__doorbell_open(struct xtc__doorbell *doorbell) {
    doorbell->in = doorbell->out = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return doorbell->in < 0 ? errno : 0;
}

void xtc__doorbell_ring(const struct xtc__doorbell *doorbell) {
    int saved_errno = errno;

    (void)eventfd_write(doorbell->out, 1);
    errno = saved_errno;
}

void xtc__doorbell_clear(const struct xtc__doorbell *doorbell) {
    eventfd_t count;

    (void)eventfd_read(doorbell->in, &count);
}

void xtc__doorbell_close(const struct xtc__doorbell *doorbell) {
    (void)close(doorbell->in);
}
