/* Turns host names and paths into socket addresses, and addresses back into text. */
#ifndef XTC_IO_ADDRESS_H
#define XTC_IO_ADDRESS_H

#include <xtc_net.h>

#include "xtc/io/request.h"

/* If a name has more addresses than this, the rest are ignored. */
enum { XTC__ADDRESSES_MAX = 32 };

struct xtc__addresses {
    int count;
    struct xtc__address items[];
};

/*
 * Finds the addresses of a host in `domain`, which may be AF_UNSPEC, or the address of a path if
 * `domain` is AF_UNIX. A NULL host is the wildcard address. The caller frees `*out` with
 * xtc_free().
 *
 * It waits only if it has to resolve a name. Every failure sets the last error, and a kill is acted
 * on here, so the caller must hold nothing that needs releasing.
 */
int xtc__addresses_find(const char *call, int domain, const char *host, int port,
                        int64_t deadline_ns, struct xtc__addresses **out);

/* Returns whether a connection to `target` arrives at `local`, an IP address of the same family. */
bool xtc__address_reaches(const struct xtc__address *target, const struct xtc__address *local);

/* Formats an address as xtc_net_addr_format() does. `text` has XTC_NET_ADDR_TEXT_MAX bytes. */
void xtc__address_text(const struct xtc__address *address, char *text);

#endif
