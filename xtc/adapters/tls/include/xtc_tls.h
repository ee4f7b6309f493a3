/*
 * TLS 1.2 and 1.3 on streams, through OpenSSL. Link with xtc-tls.
 *
 * After xtc_tls_start(), all calls of <xtc_stream.h> on that stream carry TLS, with these changes:
 *  - A peer that closes without TLS's closing message may have been cut off by an attacker. So the
 *    read after its last byte gives XTC_E_IO, and not the end of the stream.
 *  - A close and a shutdown send that message, as does an owner that returns. One that is killed or
 *    fails does not. If the socket is full, a shutdown or a close waits up to 5 seconds.
 *  - If the stream has been written to, and nothing has been read since the handshake, a close
 * waits for the peer's, or for a second of silence. A late session ticket would otherwise reset the
 *    connection, and lose what is still unsent. So a client that only writes should close its
 *    stream: neither its end nor another process's close ever waits.
 *  - A write that times out waiting for room counts as cut off half way.
 *  - After a failure of TLS itself, which is XTC_E_IO, every read and write fails in the same way.
 *
 * Sessions are resumed without any setting. A client remembers one for each of 256 servers.
 */
#ifndef XTC_TLS_H
#define XTC_TLS_H

#include <xtc_stream.h>

#ifdef __cplusplus
extern "C" {
/* g++ -Wshadow objects to a function that is named as its struct is. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#endif

/* The settings and certificates of one side. Any number of streams and threads may share it. */
typedef struct xtc_tls xtc_tls_t;

/* OpenSSL's SSL_CTX and X509. */
struct ssl_ctx_st;
struct x509_st;

#define XTC_TLS_DEFAULT_HANDSHAKE_NS (10 * XTC_SEC)

typedef struct xtc_tls_cert {
    const char *cert_file;
    const char *key_file;
} xtc_tls_cert_t;

/* All text is copied. Files are PEM. */
typedef struct xtc_tls_opts {
    /* This side's certificate, and the chain that goes with it. A client needs none. */
    const char *cert_file;
    /* Its key, which may not be encrypted. NULL if that is in `cert_file`. */
    const char *key_file;
    /*
     * The certificates to trust. For a client, NULL is the system's. A server that has this file
     * asks each client for a certificate, and refuses one that does not verify.
     */
    const char *ca_file;
    /*
     * Application protocols, the preferred first, such as "h2,http/1.1". A server refuses a client
     * that offers only others.
     */
    const char *alpn;
    /* Not 0: a server also refuses a client that has no certificate. It needs `ca_file`. */
    int require_client_cert;
    /* Not 0: a client accepts any certificate, so anyone on the way can read and forge its data. */
    int insecure_skip_verify;
    /* A server uses the first certificate that is for the name which the client asks for (SNI). */
    const xtc_tls_cert_t *more_certs;
    size_t n_more_certs;
    /* The limit of a server's handshakes, and of any whose timeout is XTC_FOREVER. 0 is 10 seconds.
     */
    int64_t handshake_ns;
    /*
     * For OpenSSL's other settings, such as ciphers or revocation lists. If set, it is called on
     * the blocking pool at the create and at each reload, after all else. It returns 1, or 0 to
     * fail.
     */
    int (*configure)(struct ssl_ctx_st *context, void *user);
    void *user;
    uint64_t reserved[8];
} xtc_tls_opts_t;

/*
 * Each reads its files on the blocking pool. XTC_E_NOTFOUND or XTC_E_IO if one cannot be read, and
 * XTC_E_INVAL if its contents will not do. A client's `opts` may be NULL. On failure `*out` is
 * NULL. A server's is for the `tls` option of xtc_serve(), or for xtc_tls_start().
 */
XTC_API int xtc_tls_client_create(const xtc_tls_opts_t *opts, xtc_tls_t **out);
XTC_API int xtc_tls_server_create(const xtc_tls_opts_t *opts, xtc_tls_t **out);

/*
 * Does the handshake on a connected socket's stream, which may have carried plain text so far. A
 * client verifies the server's chain, and that it is for `peer_name`, a host name or an IP address.
 * A server passes NULL.
 *
 * XTC_E_IO if either side refuses the other, and xtc_last_error() says why. In TLS 1.3 a client
 * learns that its own certificate was refused only at its first read. XTC_E_CLOSED if the peer
 * closes without sending a byte. After any failure the stream is only good for its close.
 */
XTC_API int xtc_tls_start(xtc_stream_t stream, xtc_tls_t *tls, const char *peer_name,
                          int64_t timeout_ns);

/*
 * Reads the files again, for the handshakes from now on. Open connections go on. Earlier sessions
 * cannot be resumed, since a server also makes a new key for them. A failure changes nothing.
 */
XTC_API int xtc_tls_reload(xtc_tls_t *tls);

/* Streams and servers that use it go on. NULL does nothing. */
XTC_API void xtc_tls_destroy(xtc_tls_t *tls);

/* What a handshake has settled. A text is empty if there is none. */
typedef struct xtc_tls_info {
    const char *version; /* "TLSv1.2" or "TLSv1.3" */
    const char *cipher;
    int is_resumed;
    char alpn[256];
    char server_name[256];      /* the name that the client asked for */
    char peer_common_name[256]; /* of the peer's certificate */
    uint64_t reserved[8];
} xtc_tls_info_t;

/* XTC_E_NOTFOUND if the stream does not speak TLS. */
XTC_API int xtc_tls_info(xtc_stream_t stream, xtc_tls_info_t *out);

/* Gives the peer's certificate, to release with X509_free(), or NULL if it has shown none. */
XTC_API int xtc_tls_peer_cert(xtc_stream_t stream, struct x509_st **out);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
