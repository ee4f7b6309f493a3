/* The steps of making a socket, which socket.c shares with connect.c. */
#ifndef XTC_IO_SOCKET_H
#define XTC_IO_SOCKET_H

#include "xtc/io/address.h"

enum xtc__socket_role { XTC__SOCKET_LISTENER, XTC__SOCKET_CLIENT, XTC__SOCKET_DATAGRAMS };

/* Describes a socket that is to be made. */
struct xtc__socket_plan {
    const char *call;
    const struct xtc__syscalls *sys;
    enum xtc__socket_role role;
    xtc_tcp_opts_t opts;
    const struct xtc__address *address;
};

/*
 * Checks a call's arguments, and fills in the plan's `sys` and `opts`. The caller must have set
 * `call` and `role`.
 */
int xtc__socket_plan_init(struct xtc__socket_plan *plan, const char *host,
                          const xtc_tcp_opts_t *opts, int *fd);

/* Makes the socket, and binds it to the plan's address or starts to connect it there. */
int xtc__socket_make(const struct xtc__socket_plan *plan, int *out);

/*
 * Sets the last error for the system call `what`, which failed with `errnum` on the plan's address.
 * Returns its code.
 */
int xtc__socket_fail(const struct xtc__socket_plan *plan, const char *what, int errnum);

#endif
