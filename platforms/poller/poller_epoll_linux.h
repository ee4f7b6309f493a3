/* The parts of the epoll backend that the io_uring backend builds on. */
#ifndef XTC_PLATFORMS_POLLER_POLLER_EPOLL_LINUX_H
#define XTC_PLATFORMS_POLLER_POLLER_EPOLL_LINUX_H

#include <sys/epoll.h>

#include "platforms/poller/poller.h"

XTC_BEGIN_DECLS

enum { XTC__EPOLLER_BATCH = 256 };

/* The functions of xtc__epoll_ops work on any poller that starts with this. */
struct xtc__epoller {
    struct xtc__poller poller;
    int fd;
    bool always_registers; /* no watch relies on an earlier registration */
    /* Descriptors to be registered again, through xtc__polled_fd.recheck. */
    struct xtc__list contended; /* at the next wait: an event has left exclusive watches */
    struct xtc__list aged;      /* at `next_audit_ns`: their watches rely on an old registration */
    struct xtc__list young;     /* the same, one audit later */
    int64_t next_audit_ns;
    struct epoll_event events[XTC__EPOLLER_BATCH];
};

/* As xtc__poller_make(). */
int xtc__epoller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                      const char **what);

/* These have wait() return when the doorbell rings, or while `fd` is readable. 0 or an errno. */
int xtc__epoller_hear_doorbell(struct xtc__epoller *self);
int xtc__epoller_wake_for(struct xtc__epoller *self, int fd);

/* For a backend that sleeps elsewhere, before it does. It may finish watches. */
void xtc__epoller_recheck_contended(struct xtc__epoller *self);

XTC_END_DECLS

#endif
