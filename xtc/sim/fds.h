/*
 * Simulated descriptors, and the waiters that wait for them to become ready. Their numbers lie far
 * above those of real descriptors, so the two cannot be confused.
 */
#ifndef XTC_SIM_FDS_H
#define XTC_SIM_FDS_H

#include "platforms/poller/poller.h"
#include "xtc/sim/simulation.h"

struct xtc__sim_fd;

struct xtc__sim_fd_ops {
    bool is_socket;
    /* Returns the XTC__READY_ bits that are true now. */
    uint32_t (*readiness)(const struct xtc__sim_fd *fd);
    /*
     * Called at a close, once the number has been freed and every waiter has been answered. The
     * owner may keep the record for longer.
     */
    void (*close)(struct xtc__sim *sim, struct xtc__sim_fd *fd);
    /* Names the descriptor for the report of a deadlock, such as "the socket 10.0.0.1:80". */
    void (*describe)(const struct xtc__sim_fd *fd, char *text, size_t cap);
};

/* Embedded in a socket or an open file. */
struct xtc__sim_fd {
    const struct xtc__sim_fd_ops *ops; /* NULL while it has no number */
    struct xtc__list waiters;
    /* Counts from 1 in the order of opening. Trace this, since the number differs between runs. */
    uint64_t serial;
};

/* Gives `fd` the lowest free number. Returns that number, or -EMFILE. */
int xtc__sim_fd_open(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                     const struct xtc__sim_fd_ops *ops);

/*
 * Answers the waiters for which `fd` is now ready. The owner must call this whenever `fd` may have
 * become ready for something more. It does nothing if `fd` has no number.
 */
void xtc__sim_fd_changed(struct xtc__sim *sim, struct xtc__sim_fd *fd);

/* ---- For the poller and the table of system calls ---- */

/* One wait for a descriptor to become ready. It is linked into the descriptor's `waiters`. */
struct xtc__sim_fd_waiter {
    struct xtc__list link;
    uint32_t interest; /* XTC__READY_ bits */
    /*
     * Called when the wait is over, with the waiter already unlinked. `ready` is 0 if the
     * descriptor was closed. Like an event's `fire`, it must not wait or call the runtime.
     */
    void (*answer)(struct xtc__sim *sim, struct xtc__sim_fd_waiter *waiter, uint32_t ready);
};

bool xtc__sim_fd_is_real(int number);

/* Returns NULL if `number` is not open in this simulation. */
struct xtc__sim_fd *xtc__sim_fd_find(const struct xtc__sim *sim, int number);

int xtc__sim_fd_close(struct xtc__sim *sim, int number); /* 0 or -EBADF */

/* Closes every descriptor that is still open, and frees the table. */
void xtc__sim_fds_free(struct xtc__sim *sim);

#endif
