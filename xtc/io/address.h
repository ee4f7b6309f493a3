/* Addresses: from text, by the resolver if need be, and back to text. */
#ifndef XTC_IO_ADDRESS_H
#define XTC_IO_ADDRESS_H

#include <xtc_net.h>

#include "xtc/io/request.h"

XTC_BEGIN_DECLS

/* More than this many addresses of one name are left out. */
enum { XTC__ADDRESSES_MAX = 32 };

struct xtc__addresses {
    int count;
    struct xtc__address items[];
};

/*
 * The addresses of a host in `domain`, which may be AF_UNSPEC, or the address of a path in AF_UNIX.
 * A NULL host is the wildcard. Release `*out` with xtc_free(). It waits only for a name. Every
 * failure is complete, so it may act on a kill.
 */
int xtc__addresses_find(const char *call, int domain, const char *host, int port,
                        int64_t deadline_ns, struct xtc__addresses **out);

/* Whether a connection to `target` arrives at `local`, an IP address of the same family. */
bool xtc__address_reaches(const struct xtc__address *target, const struct xtc__address *local);

/* As xtc_net_addr_format(), into XTC_NET_ADDR_TEXT_MAX bytes. */
void xtc__address_text(const struct xtc__address *address, char *text);

XTC_END_DECLS

#endif
