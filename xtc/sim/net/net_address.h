/* Addresses as the network keeps them. An IPv4 one is kept in its IPv6 form, ::ffff:a.b.c.d. */
#ifndef XTC_SIM_NET_NET_ADDRESS_H
#define XTC_SIM_NET_NET_ADDRESS_H

#include <sys/un.h>

#include "platforms/poller/syscalls.h"

XTC_BEGIN_DECLS

/* Room for a path and its NUL, and so for any address as text. */
enum { XTC__SIMNET_PATH_BYTES = sizeof(((struct sockaddr_un *)0)->sun_path) + 1 };

struct xtc__simnet_ip {
    uint8_t bytes[16];
};

struct xtc__simnet_endpoint {
    struct xtc__simnet_ip ip;
    uint16_t port;
};

bool xtc__simnet_ip_equal(const struct xtc__simnet_ip *a, const struct xtc__simnet_ip *b);
bool xtc__simnet_ip_is_v4(const struct xtc__simnet_ip *ip);
bool xtc__simnet_ip_is_wildcard(const struct xtc__simnet_ip *ip);
bool xtc__simnet_ip_is_loopback(const struct xtc__simnet_ip *ip);

/* 127.0.0.1 or ::1. */
struct xtc__simnet_ip xtc__simnet_loopback(bool is_v4);

bool xtc__simnet_ip_parse(const char *text, struct xtc__simnet_ip *out);

/* 0, -EINVAL, or -EAFNOSUPPORT if a socket of `domain` cannot take it. */
int xtc__simnet_endpoint_import(int domain, const void *address, socklen_t len,
                                struct xtc__simnet_endpoint *out);

/* As a socket of `domain` shows it. */
struct xtc__address xtc__simnet_endpoint_export(int domain,
                                                const struct xtc__simnet_endpoint *endpoint);

void xtc__simnet_endpoint_format(const struct xtc__simnet_endpoint *endpoint,
                                 char text[XTC__SIMNET_PATH_BYTES]);

/* 0 or -EINVAL. */
int xtc__simnet_path_import(const struct xtc__address *address, char path[XTC__SIMNET_PATH_BYTES]);

/* An empty path is an unnamed socket's. */
struct xtc__address xtc__simnet_path_export(const char *path);

XTC_END_DECLS

#endif
