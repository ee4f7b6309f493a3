/*
 * Addresses in the form that the simulated network keeps, and conversions to and from struct
 * sockaddr. An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d.
 */
#ifndef XTC_SIM_NET_NET_ADDRESS_H
#define XTC_SIM_NET_NET_ADDRESS_H

#include <sys/un.h>

#include "platforms/poller/syscalls.h"

/* Room for a Unix socket's path and its NUL. That is also enough for any IP address as text. */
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

/* Returns 127.0.0.1 or ::1. */
struct xtc__simnet_ip xtc__simnet_loopback(bool is_v4);

bool xtc__simnet_ip_parse(const char *text, struct xtc__simnet_ip *out);

/*
 * Converts a struct sockaddr. Returns 0, -EINVAL if it is too short, or -EAFNOSUPPORT if a socket
 * of `domain` cannot use it.
 */
int xtc__simnet_endpoint_import(int domain, const void *address, socklen_t len,
                                struct xtc__simnet_endpoint *out);

/* Converts an endpoint to the struct sockaddr that a socket of `domain` would report. */
struct xtc__address xtc__simnet_endpoint_export(int domain,
                                                const struct xtc__simnet_endpoint *endpoint);

void xtc__simnet_endpoint_format(const struct xtc__simnet_endpoint *endpoint,
                                 char text[XTC__SIMNET_PATH_BYTES]);

/* Copies the path out of a Unix address. Returns 0, or -EINVAL if there is no path. */
int xtc__simnet_path_import(const struct xtc__address *address, char path[XTC__SIMNET_PATH_BYTES]);

/* Makes a Unix address. An empty path gives the address of an unnamed socket. */
struct xtc__address xtc__simnet_path_export(const char *path);

#endif
