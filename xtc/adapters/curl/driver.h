/*
 * A *driver* is a multi handle that runs one transfer at a time, and what libcurl has asked it to
 * wait for. Connections belong to the multi handle, so idle drivers are kept in a pool.
 */
#ifndef XTC_ADAPTERS_CURL_DRIVER_H
#define XTC_ADAPTERS_CURL_DRIVER_H

#include <xtc_curl.h>
#include <xtc_select.h>

enum { XTC__CURL_SOCKETS_MAX = 32 }; /* a transfer uses a handful at most */

struct xtc__curl_driver {
    CURLM *multi;
    xtc_pool_t *pool;      /* the one to give it back to */
    int64_t due_ns;        /* when libcurl's timer fires; INT64_MAX if it has none */
    uint32_t new_interest; /* of the socket that was added last; the transfer clears it */
    size_t n_sockets;
    curl_socket_t sockets[XTC__CURL_SOCKETS_MAX];
    xtc_case_t cases[XTC__CURL_SOCKETS_MAX];
};

/* Takes the driver that was used last, or makes one. Give it back to its `pool`. */
int xtc__curl_driver_get(struct xtc__curl_driver **out);

#endif
