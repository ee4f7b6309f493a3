/* Starting TLS on a stream, and asking what its handshake has settled. */
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "xtc/adapters/common.h"
#include "xtc/adapters/tls/tls.h"

enum { STREAM_NAME_MAX = 253 }; /* of DNS */

/*
 * Copies a name without the brackets of an IPv6 address or the final dot of a full host name.
 * Returns false if it is neither. To OpenSSL a dot in front would stand for any subdomain.
 */
static bool stream_tidy_name(const char *given, char name[STREAM_NAME_MAX + 1]) {
    size_t len = given != NULL ? strlen(given) : 0;

    if (len > 2 && given[0] == '[' && given[len - 1] == ']') {
        given++;
        len -= 2;
    } else if (len > 1 && given[len - 1] == '.') {
        len--;
    }
    if (len == 0 || len > STREAM_NAME_MAX || given[0] == '.') {
        return false;
    }
    memcpy(name, given, len);
    name[len] = '\0';
    return true;
}

/* An address is checked against the certificate's addresses, and is not sent (RFC 6066). */
static bool stream_expect_name(SSL *ssl, char *name) {
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) == 1 ||
           (SSL_set1_host(ssl, name) == 1 && SSL_set_tlsext_host_name(ssl, name) == 1);
}

static struct xtc__tls_connection *stream_make_client(xtc_tls_t *tls, char *name,
                                                      const char *server) {
    struct xtc__tls_connection *connection;
    SSL_SESSION *session;

    if ((connection = xtc__tls_connection_make(xtc__tls_config_of(tls), server)) == NULL) {
        return NULL;
    }
    SSL_set_connect_state(connection->ssl);
    if ((session = xtc__tls_sessions_take(&connection->config->sessions, server)) != NULL) {
        if (!xtc__tls_session_has_expired(session)) {
            (void)SSL_set_session(connection->ssl, session);
        }
        SSL_SESSION_free(session);
    }
    if (!stream_expect_name(connection->ssl, name)) {
        ERR_clear_error();
        xtc__tls_layer.destroy(connection);
        return NULL;
    }
    return connection;
}

/* Makes sure that a caller who ignores the result sends nothing in the clear. */
static int stream_refuse(xtc_stream_t stream, int code, const char *cause) {
    (void)xtc_stream_shutdown(stream);
    return xtc_set_last_error(code, 0, "xtc_tls_start", "%s", cause);
}

/* Takes over the connection. */
static int stream_shake_hands(xtc_stream_t stream, struct xtc__tls_connection *connection,
                              int64_t timeout_ns) {
    const char *earlier_label = xtc_wait_label("a TLS handshake");
    int rc = xtc_layer_start("xtc_tls_start", stream, &xtc__tls_layer, connection, timeout_ns);

    (void)xtc_wait_label(earlier_label);
    return rc;
}

static int stream_start_server(xtc_stream_t stream, xtc_tls_t *tls, int64_t timeout_ns) {
    struct xtc__tls_connection *connection = xtc__tls_connection_make(xtc__tls_config_of(tls), "");

    if (connection == NULL) {
        return stream_refuse(stream, XTC_E_NOMEM, "out of memory");
    }
    SSL_set_accept_state(connection->ssl);
    return stream_shake_hands(stream, connection, timeout_ns);
}

static void stream_unref_config(void *config) {
    xtc__tls_config_unref(config);
}

static int stream_start_client(xtc_stream_t stream, xtc_tls_t *tls, char *name,
                               int64_t timeout_ns) {
    char server[STREAM_NAME_MAX + sizeof ":65535"];
    struct xtc__tls_connection *connection;
    struct xtc__tls_config *config;
    struct xtc__adapter_guard guard;
    xtc_net_addr_t peer;
    int port = 0, rc;

    if (xtc_net_peer_addr(xtc_stream_fd(stream), &peer) == XTC_OK) {
        (void)xtc_net_addr_port(&peer, &port);
    }
    (void)snprintf(server, sizeof server, "%s:%u", name, (uint16_t)port);
    if ((connection = stream_make_client(tls, name, server)) == NULL) {
        return stream_refuse(stream, XTC_E_NOMEM, "out of memory");
    }
    /* Both the connection and `tls` may be gone after the handshake. */
    config = connection->config;
    (void)atomic_fetch_add(&config->n_refs, 1);
    guard = xtc__adapter_guard(stream_unref_config, config);
    rc = stream_shake_hands(stream, connection, timeout_ns);
    if (rc != XTC_OK && rc != XTC_E_AGAIN) { /* the session may be what the server fails on */
        xtc__tls_sessions_drop(&config->sessions, server);
    }
    xtc__adapter_unguard(&guard, true);
    return rc;
}

int xtc_tls_start(xtc_stream_t stream, xtc_tls_t *tls, const char *peer_name, int64_t timeout_ns) {
    char name[STREAM_NAME_MAX + 1];

    if (tls == NULL) {
        return stream_refuse(stream, XTC_E_INVAL, "`tls` is NULL");
    }
    if (tls->is_server ? peer_name != NULL : !stream_tidy_name(peer_name, name)) {
        return stream_refuse(stream, XTC_E_INVAL,
                             tls->is_server
                                 ? "a server takes no `peer_name`; see xtc_tls_info()"
                                 : "`peer_name` must be the server's host name or IP address");
    }
    timeout_ns = timeout_ns != XTC_FOREVER ? timeout_ns : tls->opts.handshake_ns;
    return tls->is_server ? stream_start_server(stream, tls, timeout_ns)
                          : stream_start_client(stream, tls, name, timeout_ns);
}

/* A text that does not fit or holds a NUL is left out, since a part of it could mislead. */
static void stream_copy_text(char *out, size_t cap, const void *text, size_t len) {
    if (text != NULL && len < cap && memchr(text, '\0', len) == NULL) {
        memcpy(out, text, len);
    }
}

static void stream_copy_common_name(char *out, size_t cap, X509 *cert) {
    X509_NAME *subject = X509_get_subject_name(cert);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    unsigned char *text = NULL;
    int len =
        at >= 0
            ? ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)))
            : -1;

    stream_copy_text(out, cap, text, (size_t)len);
    OPENSSL_free(text);
}

static void stream_read_info(void *state, void *arg) {
    const SSL *ssl = ((struct xtc__tls_connection *)state)->ssl;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    X509 *cert = SSL_get0_peer_certificate(ssl);
    xtc_tls_info_t *out = arg;
    const unsigned char *alpn = NULL;
    unsigned alpn_len = 0;

    out->version = SSL_get_version(ssl);
    out->cipher = SSL_get_cipher_name(ssl);
    out->is_resumed = SSL_session_reused(ssl);
    SSL_get0_alpn_selected(ssl, &alpn, &alpn_len);
    stream_copy_text(out->alpn, sizeof out->alpn, alpn, alpn_len);
    stream_copy_text(out->server_name, sizeof out->server_name, name,
                     name != NULL ? strlen(name) : 0);
    if (cert != NULL) {
        stream_copy_common_name(out->peer_common_name, sizeof out->peer_common_name, cert);
    }
}

int xtc_tls_info(xtc_stream_t stream, xtc_tls_info_t *out) {
    if (out == NULL) {
        return xtc_set_last_error(XTC_E_INVAL, 0, __func__, "the output is NULL");
    }
    *out = (xtc_tls_info_t){.version = "", .cipher = ""};
    return xtc_layer_visit(__func__, stream, &xtc__tls_layer, stream_read_info, out);
}

static void stream_read_cert(void *state, void *out) {
    *(X509 **)out = SSL_get1_peer_certificate(((struct xtc__tls_connection *)state)->ssl);
}

int xtc_tls_peer_cert(xtc_stream_t stream, X509 **out) {
    if (out == NULL) {
        return xtc_set_last_error(XTC_E_INVAL, 0, __func__, "the output is NULL");
    }
    *out = NULL;
    return xtc_layer_visit(__func__, stream, &xtc__tls_layer, stream_read_cert, out);
}
