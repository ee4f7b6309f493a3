/*
 * TLS as a stream's layer. OpenSSL reads and writes through a BIO that leads to the layer's input
 * and output, so it never touches the socket, or has to wait for room. A handshake may still read
 * files on the loop's thread, as OpenSSL looks for an issuer in the system's trust directory.
 *
 * OpenSSL's error queue belongs to the thread. No function here waits, each starts with an empty
 * queue, and each empties it after a failure. So an error cannot reach another fiber.
 */
#include <openssl/err.h>
#include <string.h>

#include "xtc/adapters/tls/tls.h"

enum { LAYER_DEFERRED_MAX = 128 << 10 };

/* ---- The BIO ---- */

static int layer_bio_read(BIO *bio, char *buf, size_t cap, size_t *n) {
    struct xtc__tls_connection *connection = BIO_get_data(bio);
    xtc_layer_io_t *io = connection->io;

    BIO_clear_retry_flags(bio);
    if ((*n = io->n_input < cap ? io->n_input : cap) == 0) {
        BIO_set_retry_read(bio); /* also at the end of the input, which layer_explain() sees to */
        return 0;
    }
    memcpy(buf, io->input, *n);
    io->input += *n;
    io->n_input -= *n;
    connection->has_received = true;
    return 1;
}

static int layer_bio_write(BIO *bio, const char *buf, size_t len, size_t *n) {
    struct xtc__tls_connection *connection = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    connection->lacks_memory = xtc_layer_emit(connection->io, buf, len) != XTC_OK;
    *n = connection->lacks_memory ? 0 : len;
    return !connection->lacks_memory;
}

static long layer_bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* It is made once, and never freed. Returns NULL if there is no memory. */
static const BIO_METHOD *layer_bio_method(void) {
    static BIO_METHOD *_Atomic shared;
    BIO_METHOD *method = atomic_load(&shared);
    BIO_METHOD *none = NULL;

    if (method == NULL &&
        (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "libxtc")) != NULL) {
        (void)BIO_meth_set_read_ex(method, layer_bio_read);
        (void)BIO_meth_set_write_ex(method, layer_bio_write);
        (void)BIO_meth_set_ctrl(method, layer_bio_control);
        if (!atomic_compare_exchange_strong(&shared, &none, method)) {
            BIO_meth_free(method);
        }
    }
    return atomic_load(&shared);
}

/* ---- Failures ---- */

static int layer_fail(xtc_layer_io_t *io, int code, const char *cause, const char *detail) {
    (void)snprintf(io->cause, XTC_LAYER_CAUSE_MAX, "%s%s", cause, detail);
    ERR_clear_error();
    return code;
}

static int layer_explain_end(const struct xtc__tls_connection *connection) {
    if (!connection->has_received) {
        return layer_fail(connection->io, XTC_E_CLOSED, "the peer closed before the handshake", "");
    }
    return layer_fail(connection->io, XTC_E_IO, "the peer closed ",
                      SSL_is_init_finished(connection->ssl)
                          ? "without TLS's close_notify, so its data may have been cut short"
                          : "during the handshake");
}

static int layer_explain_refusal(const struct xtc__tls_connection *connection) {
    unsigned long error = ERR_peek_last_error();
    int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    const char *words = xtc__tls_reason();
    const char *alert = strstr(words, "alert ");
    xtc_layer_io_t *io = connection->io;

    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        (void)snprintf(io->cause, XTC_LAYER_CAUSE_MAX, "%s (verifying %.100s)",
                       X509_verify_cert_error_string(SSL_get_verify_result(connection->ssl)),
                       SSL_is_server(connection->ssl) ? "the client" : connection->server);
        ERR_clear_error();
        return XTC_E_IO;
    }
    if (reason >= SSL_AD_REASON_OFFSET && alert != NULL) {
        return layer_fail(io, XTC_E_IO, "the peer refused: ", alert + strlen("alert "));
    }
    if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST) {
        return layer_fail(io, XTC_E_IO, "the peer does not speak TLS: ", words);
    }
    return layer_fail(io, XTC_E_IO, "TLS failed: ", words);
}

/* Turns the failed `result` of an SSL_ function into that of the layer's. */
static int layer_explain(const struct xtc__tls_connection *connection, int result) {
    if (connection->lacks_memory) {
        return layer_fail(connection->io, XTC_E_NOMEM, "there was no memory for TLS's output", "");
    }
    switch (SSL_get_error(connection->ssl, result)) {
    case SSL_ERROR_WANT_READ:
        return connection->io->has_ended ? layer_explain_end(connection) : XTC_E_AGAIN;
    case SSL_ERROR_ZERO_RETURN:
        return layer_explain_end(connection);
    default:
        return layer_explain_refusal(connection);
    }
}

/* ---- The layer's functions ---- */

static struct xtc__tls_connection *layer_enter(void *state, xtc_layer_io_t *io) {
    struct xtc__tls_connection *connection = state;

    connection->io = io;
    if (ERR_peek_error() != 0) { /* other code on this thread left it there */
        ERR_clear_error();
    }
    return connection;
}

static int layer_handshake(void *state, xtc_layer_io_t *io) {
    struct xtc__tls_connection *connection = layer_enter(state, io);
    int result = SSL_do_handshake(connection->ssl);

    if (result != 1) {
        return layer_explain(connection, result);
    }
    /* With an anonymous cipher, OpenSSL has nothing to verify and calls that a success. */
    if (!SSL_is_server(connection->ssl) &&
        SSL_get_verify_mode(connection->ssl) != SSL_VERIFY_NONE &&
        SSL_get0_peer_certificate(connection->ssl) == NULL) {
        return layer_fail(io, XTC_E_IO, "the server showed no certificate, with the cipher ",
                          SSL_get_cipher_name(connection->ssl));
    }
    return XTC_OK;
}

/*
 * OpenSSL encrypts nothing while it has read only a part of a handshake message, such as a long
 * session ticket. Text that is written meanwhile is kept, and sent by the read that gets the rest.
 */
static int layer_defer(struct xtc__tls_connection *connection, const void *buf, size_t len) {
    if (connection->deferred == NULL && (connection->deferred = BIO_new(BIO_s_mem())) == NULL) {
        return layer_fail(connection->io, XTC_E_NOMEM, "there was no memory for TLS's output", "");
    }
    return BIO_ctrl_pending(connection->deferred) + len <= LAYER_DEFERRED_MAX &&
                   BIO_write(connection->deferred, buf, (int)len) == (int)len
               ? XTC_OK
               : layer_fail(connection->io, XTC_E_IO, "TLS failed: ",
                            "the peer stopped in the middle of a handshake message");
}

static int layer_encode(void *state, xtc_layer_io_t *io, const void *buf, size_t len) {
    struct xtc__tls_connection *connection = layer_enter(state, io);
    size_t n = 0;
    int rc;

    if (SSL_in_init(connection->ssl)) {
        return layer_defer(connection, buf, len);
    }
    rc = SSL_write_ex(connection->ssl, buf, len, &n) == 1 ? XTC_OK : layer_explain(connection, 0);
    return rc != XTC_E_AGAIN ? rc : layer_fail(io, XTC_E_IO, "TLS failed: ", "a write needs input");
}

static int layer_encode_deferred(struct xtc__tls_connection *connection) {
    char *text = NULL;
    long len = BIO_get_mem_data(connection->deferred, &text);
    int rc = layer_encode(connection, connection->io, text, (size_t)len);

    BIO_free(connection->deferred);
    connection->deferred = NULL;
    return rc;
}

static int layer_decode(void *state, xtc_layer_io_t *io, void *buf, size_t cap, size_t *n) {
    struct xtc__tls_connection *connection = state;
    int rc = XTC_OK;

    if (io->n_input == 0 && !io->has_ended && !SSL_has_pending(connection->ssl)) {
        return XTC_E_AGAIN;
    }
    if (SSL_read_ex(layer_enter(state, io)->ssl, buf, cap, n) != 1) {
        *n = 0;
        rc = SSL_get_error(connection->ssl, 0) == SSL_ERROR_ZERO_RETURN
                 ? XTC_OK
                 : layer_explain(connection, 0);
    }
    if (connection->deferred != NULL && !SSL_in_init(connection->ssl) &&
        (rc == XTC_OK || rc == XTC_E_AGAIN)) {
        int written = layer_encode_deferred(connection);

        return written != XTC_OK ? written : rc;
    }
    return rc;
}

static int layer_finish(void *state, xtc_layer_io_t *io) {
    if (((struct xtc__tls_connection *)state)->deferred != NULL) {
        return layer_fail(io, XTC_E_IO, "TLS failed: ",
                          "a write is unsent, as half of a handshake message has yet to be read");
    }
    if (SSL_shutdown(layer_enter(state, io)->ssl) < 0) {
        return layer_fail(io, XTC_E_IO, "TLS's close_notify was not sent: ", xtc__tls_reason());
    }
    return XTC_OK;
}

static void layer_destroy(void *state) {
    struct xtc__tls_connection *connection = state;

    SSL_free(connection->ssl);
    BIO_free(connection->deferred);
    xtc__tls_config_unref(connection->config);
    free(connection);
}

const xtc_layer_ops_t xtc__tls_layer = {.handshake = layer_handshake,
                                        .decode = layer_decode,
                                        .encode = layer_encode,
                                        .finish = layer_finish,
                                        .destroy = layer_destroy};

struct xtc__tls_connection *xtc__tls_connection_make(struct xtc__tls_config *config,
                                                     const char *server) {
    struct xtc__tls_connection *connection = calloc(1, sizeof *connection + strlen(server) + 1);
    const BIO_METHOD *method = layer_bio_method();
    BIO *bio;

    if (connection == NULL) {
        xtc__tls_config_unref(config);
        return NULL;
    }
    connection->config = config;
    memcpy(connection->server, server, strlen(server) + 1);
    if (method == NULL || (connection->ssl = SSL_new(config->context)) == NULL ||
        SSL_set_app_data(connection->ssl, connection) != 1 || (bio = BIO_new(method)) == NULL) {
        ERR_clear_error();
        layer_destroy(connection);
        return NULL;
    }
    BIO_set_data(bio, connection);
    BIO_set_init(bio, 1);
    SSL_set_bio(connection->ssl, bio, bio);
    return connection;
}
