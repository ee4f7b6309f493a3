/* Simulated descriptors, and the watches on them. Their numbers lie far above any real one. */
#ifndef XTC_SIM_FDS_H
#define XTC_SIM_FDS_H

#include "platforms/poller/poller.h"
#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

struct xtc__sim_fd;

struct xtc__sim_fd_ops {
    bool is_socket;
    /* The XTC__READY_ bits that are true now. */
    uint32_t (*readiness)(const struct xtc__sim_fd *fd);
    /* Its number is gone, and so are its watches. The owner may keep the record for longer. */
    void (*close)(struct xtc__sim *sim, struct xtc__sim_fd *fd);
    /* For the report of a deadlock: "the socket 10.0.0.1:80", or the like. */
    void (*describe)(const struct xtc__sim_fd *fd, char *text, size_t cap);
};

/* Embedded in a socket or an open file. */
struct xtc__sim_fd {
    const struct xtc__sim_fd_ops *ops; /* NULL while it has no number */
    struct xtc__list waiters;
    uint64_t serial; /* counts from 1 in the order of opening; trace this, not the number */
};

/* Gives it the lowest free number. Returns that, or -EMFILE. */
int xtc__sim_fd_open(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                     const struct xtc__sim_fd_ops *ops);

/* Call it whenever the readiness may have grown. Harmless for one that has no number. */
void xtc__sim_fd_changed(struct xtc__sim *sim, struct xtc__sim_fd *fd);

/* ---- For the poller and the table of system calls ---- */

struct xtc__sim_watch {
    struct xtc__list link;
    uint32_t interest;
    /* The watch is over and unlinked. `ready` is 0 after a close. As for an event's `fire`. */
    void (*answer)(struct xtc__sim *sim, struct xtc__sim_watch *watch, uint32_t ready);
};

bool xtc__sim_fd_is_real(int number);

/* NULL if it is not open in this simulation. */
struct xtc__sim_fd *xtc__sim_fd_find(const struct xtc__sim *sim, int number);

int xtc__sim_fd_close(struct xtc__sim *sim, int number); /* 0 or -EBADF */

/* Closes those that are left. */
void xtc__sim_fds_free(struct xtc__sim *sim);

XTC_END_DECLS

#endif
