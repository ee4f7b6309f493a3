/* Making sockets: listeners, connections and UDP. */
#include "xtc/io/socket.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "xtc/io/connect.h"
#include "xtc/io/fd_wait.h"

enum { SOCKET_PAUSE_MAX_NS = 20000000 };

XTC_COLD int xtc__socket_fail(const struct xtc__socket_plan *plan, const char *what, int errnum) {
    char text[XTC_NET_ADDR_TEXT_MAX];

    xtc__address_text(plan->address, text);
    /* For TCP, EAGAIN means that the local ports are used up. */
    if (errnum == EAGAIN && plan->address->storage.ss_family != AF_UNIX) {
        errnum = EADDRNOTAVAIL;
    }
    return xtc__fail_now(xtc__code_of_errno(errnum), errnum, plan->call, "%s %s", what, text);
}

static int socket_set_options(const struct xtc__socket_plan *plan, int fd) {
    const xtc_tcp_opts_t *opts = &plan->opts;
    int domain = plan->address->storage.ss_family;
    bool is_tcp = plan->role != XTC__SOCKET_DATAGRAMS;
    bool binds = plan->role != XTC__SOCKET_CLIENT;
    const struct {
        bool applies;
        int level, name, value;
        const char *what;
    } options[] = {
        {is_tcp && opts->nodelay >= 0, IPPROTO_TCP, TCP_NODELAY, 1, "TCP_NODELAY for"},
        {is_tcp && opts->keepalive > 0, SOL_SOCKET, SO_KEEPALIVE, 1, "SO_KEEPALIVE for"},
        {binds && opts->reuseaddr >= !is_tcp, SOL_SOCKET, SO_REUSEADDR, 1, "SO_REUSEADDR for"},
        {binds && opts->reuseport > 0, SOL_SOCKET, XTC_SO_REUSEPORT, 1,
         XTC_SO_REUSEPORT != XTC__SO_MISSING ? "SO_REUSEPORT for"
                                             : "SO_REUSEPORT, which this system lacks, for"},
        {binds && domain == AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY, opts->v6only > 0,
         "IPV6_V6ONLY for"},
    };

    for (size_t i = 0; domain != AF_UNIX && i < sizeof options / sizeof options[0]; i++) {
        int result = options[i].applies ? plan->sys->set_option(fd, options[i].level,
                                                                options[i].name, options[i].value)
                                        : 0;

        if (result < 0) {
            return xtc__socket_fail(plan, options[i].what, -result);
        }
    }
    return XTC_OK;
}

/*
 * Replaces a Unix socket file that was left by a listener which has gone, and binds `fd` there.
 * Only a refused connection proves that the listener has gone. Returns 0 or a negative errno.
 */
static int socket_replace_stale(const struct xtc__socket_plan *plan, int fd) {
    char path[XTC_NET_ADDR_TEXT_MAX];
    bool is_stale;
    int probe;

    xtc__address_text(plan->address, path);
    if (!plan->sys->is_socket_file(path)) {
        return -EADDRINUSE;
    }
    if ((probe = plan->sys->socket(AF_UNIX, SOCK_STREAM)) < 0) {
        return probe;
    }
    is_stale = plan->sys->connect(probe, plan->address) == -ECONNREFUSED;
    (void)plan->sys->close(probe);
    return is_stale && plan->sys->unlink(path) == 0 ? plan->sys->bind(fd, plan->address)
                                                    : -EADDRINUSE;
}

/*
 * Starts to connect. When nothing listens on a local port, the kernel may choose that very port for
 * the client, and TCP then connects the socket to itself. This reports that as a refused
 * connection, as it would be from any other port.
 */
static int socket_start_connect(const struct xtc__socket_plan *plan, int fd) {
    struct xtc__address local;
    int result = plan->sys->connect(fd, plan->address);

    if (result != 0 && result != -EINPROGRESS && result != -EINTR) {
        return xtc__socket_fail(plan, "connect", -result);
    }
    if (plan->address->storage.ss_family != AF_UNIX &&
        plan->sys->get_address(fd, false, &local) == 0 &&
        xtc__address_reaches(plan->address, &local)) {
        /*
         * Make the close reset the connection. Otherwise TIME_WAIT would keep a server from using
         * the port for a minute.
         */
        (void)plan->sys->set_option(fd, SOL_SOCKET, SO_LINGER, 0);
        return xtc__socket_fail(plan, "connect", ECONNREFUSED);
    }
    return XTC_OK;
}

static int socket_attach(const struct xtc__socket_plan *plan, int fd) {
    int result;

    if (plan->role == XTC__SOCKET_CLIENT) {
        return socket_start_connect(plan, fd);
    }
    result = plan->sys->bind(fd, plan->address);
    if (result == -EADDRINUSE && plan->address->storage.ss_family == AF_UNIX) {
        result = socket_replace_stale(plan, fd);
    }
    if (result < 0) {
        return xtc__socket_fail(plan, "bind", -result);
    }
    if (plan->role == XTC__SOCKET_LISTENER) {
        result = plan->sys->listen(fd, plan->opts.backlog != 0 ? plan->opts.backlog : INT_MAX);
    }
    return result < 0 ? xtc__socket_fail(plan, "listen", -result) : XTC_OK;
}

int xtc__socket_make(const struct xtc__socket_plan *plan, int *out) {
    int domain = plan->address->storage.ss_family;
    bool is_stream = plan->role != XTC__SOCKET_DATAGRAMS;
    int fd = plan->sys->socket(domain, is_stream ? SOCK_STREAM : SOCK_DGRAM);
    int rc;

    if (fd < 0) {
        return xtc__socket_fail(plan, "socket for", -fd);
    }
    if ((rc = socket_set_options(plan, fd)) != XTC_OK || (rc = socket_attach(plan, fd)) != XTC_OK) {
        (void)plan->sys->close(fd);
        return rc;
    }
    rc = xtc__fd_adopt(plan->call, fd,
                       (is_stream && domain != AF_UNIX ? XTC__FD_TCP : 0) |
                           (plan->role == XTC__SOCKET_LISTENER ? XTC__FD_LISTENER : 0));
    *out = rc == XTC_OK ? fd : -1;
    return rc;
}

int xtc__socket_plan_init(struct xtc__socket_plan *plan, const char *host,
                          const xtc_tcp_opts_t *opts, int *fd) {
    xtc__runtime_enter();
    if (fd == NULL) {
        return xtc__fail(XTC_E_INVAL, plan->call, "the output is NULL");
    }
    *fd = -1;
    plan->sys = xtc__this_syscalls();
    plan->opts = opts != NULL ? *opts : (xtc_tcp_opts_t){0};
    if (!XTC_RESERVED_IS_ZEROED(&plan->opts)) {
        return xtc__fail_reserved(plan->call);
    }
    if (plan->opts.backlog < 0) {
        return xtc__fail(XTC_E_INVAL, plan->call, "the backlog is negative");
    }
    if (host == NULL && plan->role == XTC__SOCKET_CLIENT) {
        return xtc__fail(XTC_E_INVAL, plan->call, "the host or path is NULL");
    }
    return XTC_OK;
}

static int socket_open(const char *call, enum xtc__socket_role role, xtc_net_family_t family,
                       const char *host, int port, const xtc_tcp_opts_t *opts, int *fd) {
    static const int domains[] = {
        [XTC_NET_INET] = AF_INET, [XTC_NET_INET6] = AF_INET6, [XTC_NET_UNIX] = AF_UNIX};
    struct xtc__socket_plan plan = {.call = call, .role = role};
    struct xtc__addresses *found = NULL;
    int rc = xtc__socket_plan_init(&plan, host, opts, fd);

    if (rc != XTC_OK) {
        return rc;
    }
    if ((unsigned)family > XTC_NET_UNIX) {
        return xtc__fail_with(XTC_E_INVAL, call, "%" PRId64 " is no XTC_NET_ family",
                              (uint64_t)(int64_t)(int)family, 0);
    }
    rc = xtc__addresses_find(call, domains[family], host, port, XTC_NEVER, &found);
    if (rc == XTC_OK) {
        plan.address = found->items;
        rc = xtc__socket_make(&plan, fd);
    }
    xtc_free(found);
    return rc;
}

int xtc__listen(const char *call, xtc_net_family_t family, const char *host, int port,
                const xtc_tcp_opts_t *opts, int *fd) {
    return socket_open(call, XTC__SOCKET_LISTENER, family, host, port, opts, fd);
}

/* Nothing signals room in a Unix listener's backlog, so it tries again after each pause. */
int xtc__unix_connect(const char *call, const char *path, int64_t timeout_ns, int *fd) {
    struct xtc__fd_call pause = {.use = {.call = call, .fd = -1}};
    int rc = xtc__fd_call_prepare(&pause, call, timeout_ns);

    while (rc == XTC_OK) {
        rc = socket_open(call, XTC__SOCKET_CLIENT, XTC_NET_UNIX, path, 0, NULL, fd);
        if (rc != XTC_E_AGAIN) {
            return rc;
        }
        if ((rc = xtc__fd_pause(&pause, SOCKET_PAUSE_MAX_NS)) == XTC_E_ABORTED) {
            return xtc__fd_call_end(&pause, rc);
        }
    }
    return rc;
}

int xtc_net_listen(xtc_net_family_t family, const char *host, int port, const xtc_tcp_opts_t *opts,
                   int *fd) {
    return socket_open(__func__, XTC__SOCKET_LISTENER, family, host, port, opts, fd);
}

int xtc_net_dial(xtc_net_family_t family, const char *host, int port, const xtc_tcp_opts_t *opts,
                 int *fd) {
    return socket_open(__func__, XTC__SOCKET_CLIENT, family, host, port, opts, fd);
}

int xtc_net_udp_open(xtc_net_family_t family, const char *host, int port,
                     const xtc_tcp_opts_t *opts, int *fd) {
    return socket_open(__func__, XTC__SOCKET_DATAGRAMS, family, host, port, opts, fd);
}

int xtc_net_unix_listen(const char *path, int *fd) {
    return socket_open(__func__, XTC__SOCKET_LISTENER, XTC_NET_UNIX, path, 0, NULL, fd);
}

int xtc_net_unix_dial(const char *path, int *fd) {
    return socket_open(__func__, XTC__SOCKET_CLIENT, XTC_NET_UNIX, path, 0, NULL, fd);
}

int xtc_net_setnonblock(int fd) {
    struct xtc__fd_use use = {.call = __func__, .sys = xtc__this_syscalls(), .fd = fd};
    int result = use.sys->set_nonblocking(fd);

    return result < 0 ? xtc__fd_fail(&use, "fcntl", -result) : XTC_OK;
}

int xtc_net_shutdown(int fd, uint32_t directions) {
    struct xtc__fd_use use;
    int result = xtc__check_interest(__func__, &directions);
    int how = directions == XTC_IO_READABLE ? SHUT_RD : SHUT_WR;
    bool is_datagram;

    if (result != XTC_OK || (result = xtc__fd_use_begin(&use, __func__, fd)) != XTC_OK) {
        return result;
    }
    if (!xtc__fd_use_pin(&use)) {
        return xtc__fd_fail_closed(&use);
    }
    /* A datagram socket that was shut down would be readable for ever, with nothing to read. */
    is_datagram = use.sys->get_type(fd) == SOCK_DGRAM;
    how = directions == (XTC_IO_READABLE | XTC_IO_WRITABLE) ? SHUT_RDWR : how;
    result = is_datagram ? 0 : use.sys->shutdown(fd, how);
    xtc__fd_use_unpin(&use);
    if (is_datagram) {
        return xtc__fail(XTC_E_INVAL, __func__, "a UDP socket has no stream to end; close it");
    }
    return result < 0 ? xtc__fd_fail(&use, "shutdown", -result) : XTC_OK;
}
