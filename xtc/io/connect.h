/* The calls that make a connection or a listener, for a public call with another name. */
#ifndef XTC_IO_CONNECT_H
#define XTC_IO_CONNECT_H

#include <xtc_net.h>

/* These behave as xtc_net_connect() and xtc_net_listen(). */
int xtc__tcp_connect(const char *call, const char *host, int port, const xtc_tcp_opts_t *opts,
                     int64_t timeout_ns, int *fd);
int xtc__listen(const char *call, xtc_net_family_t family, const char *host, int port,
                const xtc_tcp_opts_t *opts, int *fd);

/* Like xtc_net_unix_dial(), but it waits while the listener's backlog is full. */
int xtc__unix_connect(const char *call, const char *path, int64_t timeout_ns, int *fd);

#endif
