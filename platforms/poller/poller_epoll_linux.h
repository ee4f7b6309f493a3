/* The parts of the epoll backend that the io_uring backend builds on. */
#ifndef XTC_PLATFORMS_POLLER_POLLER_EPOLL_LINUX_H
#define XTC_PLATFORMS_POLLER_POLLER_EPOLL_LINUX_H

#include <sys/epoll.h>

#include "platforms/poller/poller.h"

enum { XTC__EPOLLER_BATCH = 256 };

/* An epoll poller. The functions of xtc__epoll_ops work on any structure that begins with one. */
struct xtc__epoller {
    struct xtc__poller poller;
    int fd;
    bool always_registers; /* every request registers its descriptor again, so none is audited */
    /* Lists of descriptors that are to be registered again, linked by xtc__polled_fd.recheck. */
    struct xtc__list contended; /* due at the next wait: an event left exclusive requests waiting */
    struct xtc__list aged;      /* due at `next_audit_ns`: requests rely on an old registration */
    struct xtc__list young;     /* like `aged`, but due one audit later */
    int64_t next_audit_ns;
    struct epoll_event events[XTC__EPOLLER_BATCH];
};

/* Like xtc__poller_make(), but it also creates the epoll descriptor. */
int xtc__epoller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                      const char **what);

/*
 * The first of these makes wait() return when the doorbell is signalled, and the second makes it
 * return while `fd` is readable. Both return 0 or an errno.
 */
int xtc__epoller_add_doorbell(struct xtc__epoller *self);
int xtc__epoller_wake_for(struct xtc__epoller *self, int fd);

/*
 * Registers the descriptors in `contended` again, so that epoll reports those that are still ready.
 * A backend that does not sleep in epoll must call this before it sleeps. It may finish requests.
 */
void xtc__epoller_recheck_contended(struct xtc__epoller *self);

#endif
