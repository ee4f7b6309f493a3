#include "xtc/io/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "xtc/blocking/pool.h"
#include "xtc/io/fd_wait.h"
#include "xtc/mem/block.h"

enum { ADDRESS_PORT_MAX = 65535, ADDRESS_NAME_MAX = 255 };

/* The room in the public struct. illumos's sockaddr_storage has more, for link-layer addresses. */
enum { ADDRESS_BYTES = sizeof((xtc_net_addr_t){0}.storage) };

_Static_assert(sizeof(struct sockaddr_in6) <= ADDRESS_BYTES &&
                   sizeof(struct sockaddr_un) <= ADDRESS_BYTES &&
                   ADDRESS_BYTES <= sizeof(struct sockaddr_storage),
               "an IP or Unix address fits the public struct, which fits the system's");

/* An address as each family sees it. A union makes each of these views legal in C. */
union address_view {
    struct sockaddr_storage storage;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* A name lookup on the pool. It may outlive a caller that gives up, so it copies the name. */
struct address_lookup {
    struct xtc__work work;
    const struct xtc__syscalls *sys;
    const char *why;
    int domain;
    char host[ADDRESS_NAME_MAX + 1];
    struct xtc__address found[XTC__ADDRESSES_MAX];
};

static int address_list(const char *call, const struct xtc__address *items, int count, int port,
                        struct xtc__addresses **out) {
    *out = xtc__alloc(call, sizeof **out + (size_t)count * sizeof *items);
    if (*out == NULL) {
        return XTC_E_NOMEM;
    }
    (*out)->count = count;
    for (int i = 0; i < count; i++) {
        union address_view view = {items[i].storage};

        if (view.storage.ss_family == AF_INET) {
            view.v4.sin_port = htons((uint16_t)port);
        } else if (view.storage.ss_family == AF_INET6) {
            view.v6.sin6_port = htons((uint16_t)port);
        }
        (*out)->items[i] = (struct xtc__address){view.storage, items[i].len};
    }
    return XTC_OK;
}

static int address_of_path(const char *call, const char *path, struct xtc__addresses **out) {
    union address_view view = {{0}};
    size_t length = path != NULL ? strlen(path) : 0;

    if (length == 0) {
        return xtc__fail(XTC_E_INVAL, call, "the path is NULL or empty");
    }
    if (length >= sizeof view.local.sun_path) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "a path of %" PRIu64 " bytes is past a socket's limit of %" PRIu64,
                              length, sizeof view.local.sun_path - 1);
    }
    view.local.sun_family = AF_UNIX;
    memcpy(view.local.sun_path, path, length + 1);
    return address_list(call, &(struct xtc__address){view.storage, sizeof view.local}, 1, 0, out);
}

/* Parses a numeric IPv4 or IPv6 address, or NULL as the wildcard. Returns false for a name. */
static bool address_parse(int domain, const char *host, struct xtc__address *out) {
    union address_view view = {{0}};

    if (host != NULL ? inet_pton(AF_INET, host, &view.v4.sin_addr) == 1 : domain != AF_INET6) {
        view.v4.sin_family = AF_INET;
        out->len = sizeof view.v4;
    } else if (host == NULL || inet_pton(AF_INET6, host, &view.v6.sin6_addr) == 1) {
        view.v6.sin6_family = AF_INET6;
        out->len = sizeof view.v6;
    } else {
        return false;
    }
    out->storage = view.storage;
    return true;
}

static int address_look_up(void *arg) {
    struct address_lookup *lookup = arg;

    return lookup->sys->resolve(lookup->host, lookup->domain, lookup->found, XTC__ADDRESSES_MAX,
                                &lookup->why);
}

/*
 * Runs the lookup and waits for it. Unless the result is XTC_OK, the lookup has been or will be
 * freed, and the caller must not touch it.
 */
static int address_await(const char *call, struct address_lookup *lookup, const char *host,
                         int64_t deadline_ns) {
    struct xtc__task *task;
    int rc;

    lookup->work = (struct xtc__work){.fn = address_look_up, .arg = lookup, .discard = xtc_free};
    if (!xtc__waiter_init(&lookup->work.waiter)) {
        xtc_free(lookup);
        (void)xtc__fail_cannot_wait(call);
        return XTC_E_INVAL;
    }
    task = lookup->work.waiter.task;
    if (task == NULL && deadline_ns == XTC_NEVER) {
        lookup->work.result = address_look_up(lookup);
        return XTC_OK;
    }
    rc = xtc__work_run(call, &lookup->work, deadline_ns);
    if (rc == XTC_E_AGAIN) {
        (void)xtc__fail_now(rc, 0, call, "timed out resolving \"%s\"", host);
    } else if (rc == XTC_E_ABORTED) {
        rc = xtc__abort_deliver(call, task);
    }
    return rc;
}

static int address_resolve(const char *call, int domain, const char *host, int port,
                           int64_t deadline_ns, struct xtc__addresses **out) {
    size_t length = strnlen(host, ADDRESS_NAME_MAX + 1);
    struct address_lookup *lookup;
    int count;
    int rc;

    if (length == 0 || length > ADDRESS_NAME_MAX) {
        return xtc__fail_with(XTC_E_INVAL, call, "a host's name has 1 to %" PRIu64 " bytes",
                              ADDRESS_NAME_MAX, 0);
    }
    if ((lookup = xtc__alloc(call, sizeof *lookup)) == NULL) {
        return XTC_E_NOMEM;
    }
    lookup->sys = xtc__this_syscalls();
    lookup->why = "it has no address";
    lookup->domain = domain;
    memcpy(lookup->host, host, length + 1);
    if ((rc = address_await(call, lookup, host, deadline_ns)) != XTC_OK) {
        return rc;
    }
    count = lookup->work.result;
    if (count > 0) {
        rc = address_list(call, lookup->found, count, port, out);
    } else {
        rc = xtc__fail_now(count == 0 ? XTC_E_NOTFOUND : xtc__code_of_errno(-count), -count, call,
                           "resolve \"%s\": %s", host, lookup->why);
    }
    xtc_free(lookup);
    return rc;
}

int xtc__addresses_find(const char *call, int domain, const char *host, int port,
                        int64_t deadline_ns, struct xtc__addresses **out) {
    struct xtc__address number;

    *out = NULL;
    if (domain == AF_UNIX) {
        return address_of_path(call, host, out);
    }
    if (port < 0 || port > ADDRESS_PORT_MAX) {
        return xtc__fail_with(XTC_E_INVAL, call, "the port %" PRId64 " is not from 0 to %" PRIu64,
                              (uint64_t)(int64_t)port, ADDRESS_PORT_MAX);
    }
    if (!address_parse(domain, host, &number)) {
        return address_resolve(call, domain, host, port, deadline_ns, out);
    }
    if (domain != AF_UNSPEC && domain != number.storage.ss_family) {
        return xtc__fail_now(XTC_E_INVAL, 0, call, "%s is not an %s address", host,
                             domain == AF_INET ? "IPv4" : "IPv6");
    }
    return address_list(call, &number, 1, port, out);
}

static void address_export(const struct xtc__address *address, xtc_net_addr_t *out) {
    *out = (xtc_net_addr_t){.len = address->len};
    memcpy(out->storage, &address->storage, ADDRESS_BYTES);
}

static union address_view address_import(const xtc_net_addr_t *addr) {
    union address_view view = {{0}};

    memcpy(&view, addr->storage, addr->len < ADDRESS_BYTES ? addr->len : ADDRESS_BYTES);
    return view;
}

int xtc_net_resolve(const char *host, int port, xtc_net_addr_t *out, size_t cap, size_t *n,
                    int64_t timeout_ns) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__addresses *found = NULL;
    int rc;

    if (host == NULL || out == NULL || cap == 0 || n == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the host or an output is NULL or empty");
    }
    *n = 0;
    if (task != NULL && (rc = xtc__checkpoint(__func__, task)) != XTC_OK) {
        return rc;
    }
    rc = xtc__addresses_find(__func__, AF_UNSPEC, host, port, xtc__deadline_after(timeout_ns),
                             &found);
    for (; found != NULL && *n < cap && *n < (size_t)found->count; ++*n) {
        address_export(&found->items[*n], &out[*n]);
    }
    xtc_free(found);
    return rc;
}

/* Returns the address's port, or -1 if it is not an IP address. */
static int address_port(const union address_view *view) {
    switch (view->storage.ss_family) {
    case AF_INET:
        return ntohs(view->v4.sin_port);
    case AF_INET6:
        return ntohs(view->v6.sin6_port);
    default:
        return -1;
    }
}

/* A connection to a wildcard address goes to this machine, so that matches any local address. */
bool xtc__address_reaches(const struct xtc__address *target, const struct xtc__address *local) {
    static const uint8_t mapped_wildcard[16] = {[10] = 0xff, [11] = 0xff}; /* ::ffff:0.0.0.0 */
    const union address_view to = {target->storage};
    const union address_view own = {local->storage};
    const struct in6_addr *to6 = &to.v6.sin6_addr;

    if (address_port(&to) != address_port(&own)) {
        return false;
    }
    if (to.storage.ss_family == AF_INET) {
        return to.v4.sin_addr.s_addr == own.v4.sin_addr.s_addr ||
               to.v4.sin_addr.s_addr == htonl(INADDR_ANY);
    }
    return memcmp(to6, &own.v6.sin6_addr, sizeof *to6) == 0 ||
           memcmp(to6, &in6addr_any, sizeof *to6) == 0 ||
           memcmp(to6, mapped_wildcard, sizeof *to6) == 0;
}

static int address_format(const union address_view *view, char *text, size_t cap) {
    char host[INET6_ADDRSTRLEN] = "";

    switch (view->storage.ss_family) {
    case AF_INET:
        (void)inet_ntop(AF_INET, &view->v4.sin_addr, host, sizeof host);
        return snprintf(text, cap, "%s:%d", host, address_port(view));
    case AF_INET6:
        (void)inet_ntop(AF_INET6, &view->v6.sin6_addr, host, sizeof host);
        return snprintf(text, cap, "[%s]:%d", host, address_port(view));
    default:
        return snprintf(text, cap, "%.*s", (int)sizeof view->local.sun_path,
                        view->local.sun_path[0] != '\0' ? view->local.sun_path : "unnamed");
    }
}

void xtc__address_text(const struct xtc__address *address, char *text) {
    (void)address_format(&(union address_view){address->storage}, text, XTC_NET_ADDR_TEXT_MAX);
}

int xtc_net_addr_format(const xtc_net_addr_t *addr, char *buf, size_t cap) {
    union address_view view;
    int length;

    if (addr == NULL || buf == NULL || cap == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the address or the buffer is NULL or empty");
    }
    view = address_import(addr);
    length = address_format(&view, buf, cap);
    if ((size_t)length >= cap) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "an address of %" PRIu64 " bytes does not fit a buffer of %" PRIu64,
                              (uint64_t)length, cap);
    }
    return XTC_OK;
}

static int address_give_port(const char *call, const xtc_net_addr_t *addr, int *port) {
    union address_view view;

    if (addr == NULL || port == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the address or the output is NULL");
    }
    view = address_import(addr);
    *port = address_port(&view);
    return *port >= 0 ? XTC_OK : xtc__fail(XTC_E_INVAL, call, "only an IP address has a port");
}

int xtc_net_addr_port(const xtc_net_addr_t *addr, int *port) {
    return address_give_port(__func__, addr, port);
}

static int address_of_socket(const char *call, int fd, bool of_peer, xtc_net_addr_t *out) {
    struct xtc__fd_use use = {.call = call, .sys = xtc__this_syscalls(), .fd = fd};
    struct xtc__address address;
    int result;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the output is NULL");
    }
    *out = (xtc_net_addr_t){0};
    result = use.sys->get_address(fd, of_peer, &address);
    if (result < 0) {
        return xtc__fd_fail(&use, of_peer ? "getpeername" : "getsockname", -result);
    }
    address_export(&address, out);
    return XTC_OK;
}

int xtc_net_local_addr(int fd, xtc_net_addr_t *out) {
    return address_of_socket(__func__, fd, false, out);
}

int xtc_net_peer_addr(int fd, xtc_net_addr_t *out) {
    return address_of_socket(__func__, fd, true, out);
}

int xtc_net_local_port(int fd, int *port) {
    xtc_net_addr_t addr;
    int rc = address_of_socket(__func__, fd, false, &addr);

    return rc != XTC_OK ? rc : address_give_port(__func__, &addr, port);
}
