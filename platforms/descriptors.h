/* Calls on descriptors that Linux does better than POSIX. New descriptors are close-on-exec. */
#ifndef XTC_PLATFORMS_DESCRIPTORS_H
#define XTC_PLATFORMS_DESCRIPTORS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct pollfd;

/* These three are as socket(), accept() and fsync(): -1 sets errno. No socket blocks. */
int xtc__os_socket(int domain, int type);
int xtc__os_accept(int listener);
int xtc__os_sync(int fd, bool data_only);

/* After ENOTCONN: whether a connect was still under way, for which Linux gives EAGAIN. */
bool xtc__os_was_connecting(int fd);

/* poll() in nanoseconds. Returns its count or a negative errno. */
int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns);

/* A descriptor, `in`, that any thread can make readable. */
struct xtc__doorbell {
    int in, out;
};

int xtc__doorbell_open(struct xtc__doorbell *doorbell);        /* 0 or an errno */
void xtc__doorbell_ring(const struct xtc__doorbell *doorbell); /* errno is kept */
void xtc__doorbell_clear(const struct xtc__doorbell *doorbell);
void xtc__doorbell_close(const struct xtc__doorbell *doorbell);

XTC_END_DECLS

#endif
