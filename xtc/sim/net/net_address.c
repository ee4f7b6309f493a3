#include "xtc/sim/net/net_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "xtc/sim/net.h"

enum { SIMNET_V4_AT = 12, SIMNET_V4_BYTES = 4, SIMNET_LOOPBACK_NET = 127 };

static const struct xtc__simnet_ip simnet_wildcard_v4 = {{[10] = 0xff, 0xff}};
static const struct xtc__simnet_ip simnet_wildcard_v6 = {{0}};
static const struct xtc__simnet_ip simnet_loopback_v4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
static const struct xtc__simnet_ip simnet_loopback_v6 = {{[15] = 1}};

/* The kinds of address are read through a union, so as not to break the aliasing rules. */
union simnet_view {
    struct sockaddr_storage storage;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

bool xtc__simnet_ip_equal(const struct xtc__simnet_ip *a, const struct xtc__simnet_ip *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool xtc__simnet_ip_is_v4(const struct xtc__simnet_ip *ip) {
    return memcmp(ip->bytes, simnet_wildcard_v4.bytes, SIMNET_V4_AT) == 0;
}

bool xtc__simnet_ip_is_wildcard(const struct xtc__simnet_ip *ip) {
    return xtc__simnet_ip_equal(ip, &simnet_wildcard_v4) ||
           xtc__simnet_ip_equal(ip, &simnet_wildcard_v6);
}

bool xtc__simnet_ip_is_loopback(const struct xtc__simnet_ip *ip) {
    return xtc__simnet_ip_is_v4(ip) ? ip->bytes[SIMNET_V4_AT] == SIMNET_LOOPBACK_NET
                                    : xtc__simnet_ip_equal(ip, &simnet_loopback_v6);
}

struct xtc__simnet_ip xtc__simnet_loopback(bool is_v4) {
    return is_v4 ? simnet_loopback_v4 : simnet_loopback_v6;
}

bool xtc__simnet_ip_parse(const char *text, struct xtc__simnet_ip *out) {
    *out = simnet_wildcard_v4;
    return inet_pton(AF_INET, text, &out->bytes[SIMNET_V4_AT]) == 1 ||
           inet_pton(AF_INET6, text, out->bytes) == 1;
}

int xtc__simnet_endpoint_import(int domain, const void *address, socklen_t len,
                                struct xtc__simnet_endpoint *out) {
    union simnet_view view = {{0}};

    memcpy(&view, address, len < sizeof view ? len : sizeof view);
    if (view.storage.ss_family == AF_INET) {
        *out = (struct xtc__simnet_endpoint){simnet_wildcard_v4, ntohs(view.v4.sin_port)};
        memcpy(&out->ip.bytes[SIMNET_V4_AT], &view.v4.sin_addr, SIMNET_V4_BYTES);
        return len >= sizeof view.v4 ? 0 : -EINVAL;
    }
    if (view.storage.ss_family == AF_INET6 && domain == AF_INET6) {
        out->port = ntohs(view.v6.sin6_port);
        memcpy(out->ip.bytes, &view.v6.sin6_addr, sizeof out->ip.bytes);
        return len >= sizeof view.v6 ? 0 : -EINVAL;
    }
    return -EAFNOSUPPORT;
}

struct xtc__address xtc__simnet_endpoint_export(int domain,
                                                const struct xtc__simnet_endpoint *endpoint) {
    union simnet_view view = {{0}};

    if (domain == AF_INET) {
        view.v4.sin_family = AF_INET;
        view.v4.sin_port = htons(endpoint->port);
        memcpy(&view.v4.sin_addr, &endpoint->ip.bytes[SIMNET_V4_AT], SIMNET_V4_BYTES);
        return (struct xtc__address){view.storage, sizeof view.v4};
    }
    view.v6.sin6_family = AF_INET6;
    view.v6.sin6_port = htons(endpoint->port);
    memcpy(&view.v6.sin6_addr, endpoint->ip.bytes, sizeof endpoint->ip.bytes);
    return (struct xtc__address){view.storage, sizeof view.v6};
}

void xtc__simnet_endpoint_format(const struct xtc__simnet_endpoint *endpoint,
                                 char text[XTC__SIMNET_PATH_BYTES]) {
    char ip[INET6_ADDRSTRLEN] = "";

    if (xtc__simnet_ip_is_v4(&endpoint->ip)) {
        (void)inet_ntop(AF_INET, &endpoint->ip.bytes[SIMNET_V4_AT], ip, sizeof ip);
        (void)snprintf(text, XTC__SIMNET_PATH_BYTES, "%s:%d", ip, endpoint->port);
    } else {
        (void)inet_ntop(AF_INET6, endpoint->ip.bytes, ip, sizeof ip);
        (void)snprintf(text, XTC__SIMNET_PATH_BYTES, "[%s]:%d", ip, endpoint->port);
    }
}

int xtc__simnet_path_import(const struct xtc__address *address, char path[XTC__SIMNET_PATH_BYTES]) {
    const union simnet_view view = {address->storage};

    memcpy(path, view.local.sun_path, sizeof view.local.sun_path);
    path[sizeof view.local.sun_path] = '\0';
    return view.storage.ss_family == AF_UNIX && path[0] != '\0' ? 0 : -EINVAL;
}

struct xtc__address xtc__simnet_path_export(const char *path) {
    union simnet_view view = {{0}};
    size_t length = strnlen(path, sizeof view.local.sun_path);

    view.local.sun_family = AF_UNIX;
    memcpy(view.local.sun_path, path, length);
    length += length != 0; /* Linux counts the NUL */
    return (struct xtc__address){view.storage,
                                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)};
}

int xtc__sim_net_resolve(const char *host, int domain, struct xtc__address *out, int cap,
                         const char **why) {
    int count = 0;

    if (strcasecmp(host, "localhost") != 0) {
        *why = "in a simulation the only name is \"localhost\"";
        return 0;
    }
    if (domain != AF_INET6 && count < cap) {
        out[count++] = xtc__simnet_endpoint_export(
            AF_INET, &(struct xtc__simnet_endpoint){simnet_loopback_v4, 0});
    }
    if (domain != AF_INET && count < cap) {
        out[count++] = xtc__simnet_endpoint_export(
            AF_INET6, &(struct xtc__simnet_endpoint){simnet_loopback_v6, 0});
    }
    return count;
}
