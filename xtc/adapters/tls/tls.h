/*
 * An xtc_tls_t has its options and a *configuration*, which is what one reading of the files gave.
 * A reload replaces the configuration. Each connection keeps a reference to the one it began with.
 */
#ifndef XTC_ADAPTERS_TLS_TLS_H
#define XTC_ADAPTERS_TLS_TLS_H

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <xtc_adapter.h>
#include <xtc_tls.h>

enum { XTC__TLS_SESSIONS_MAX = 256 };

/* Why the loading of files failed. The pool's thread cannot set the caller's last error. */
struct xtc__tls_problem {
    int code, errnum;
    char text[256];
};

struct xtc__tls_identity {
    X509 *cert;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* The sessions that a client can resume. When it is full, the oldest entry is replaced. */
struct xtc__tls_sessions {
    pthread_mutex_t lock;
    size_t n_added;
    struct {
        char *server; /* its name and port */
        SSL_SESSION *session;
    } entries[XTC__TLS_SESSIONS_MAX];
};

/* Only `n_refs` and `sessions` change after it is loaded. */
struct xtc__tls_config {
    atomic_int n_refs;
    SSL_CTX *context;
    unsigned char *alpn; /* each name follows a byte with its length */
    unsigned alpn_len;
    struct xtc__tls_sessions sessions;
    size_t n_identities;
    struct xtc__tls_identity identities[];
};

struct xtc_tls {
    xtc_tls_hooks_t hooks; /* first, for xtc_serve() */
    atomic_int n_refs;
    pthread_mutex_t loading; /* makes reloads take turns, so that the latest files win */
    pthread_mutex_t lock;    /* protects the next field; the others never change */
    struct xtc__tls_config *config;
    bool is_server;
    xtc_tls_opts_t opts; /* its `ca_file` and `alpn` are copies; `certs` replaces the other texts */
    size_t n_certs;
    xtc_tls_cert_t certs[];
};

/* ---- pem.c. Each returns false or NULL after it has filled in the problem. ---- */

bool xtc__tls_complain(struct xtc__tls_problem *problem, int code, const char *format, ...)
    XTC_FORMAT(3, 4);

/* OpenSSL's words for the thread's latest error. */
const char *xtc__tls_reason(void);

STACK_OF(X509) * xtc__tls_read_certs(const char *path, struct xtc__tls_problem *problem);

/* Free the identity after a failure too. */
bool xtc__tls_read_identity(const xtc_tls_cert_t *files, struct xtc__tls_identity *identity,
                            struct xtc__tls_problem *problem);
void xtc__tls_free_identity(struct xtc__tls_identity *identity);

/* ---- config.c ---- */

/* It blocks. The result has one reference, or is NULL. */
struct xtc__tls_config *xtc__tls_config_load(const struct xtc_tls *tls,
                                             struct xtc__tls_problem *problem);
void xtc__tls_config_unref(struct xtc__tls_config *config);

/* ---- life.c ---- */

/* Returns a reference to the present configuration. */
struct xtc__tls_config *xtc__tls_config_of(struct xtc_tls *tls);

/* ---- sessions.c ---- */

/* A resumption shows no certificate, and renews its ticket. So it could outlast the certificate. */
bool xtc__tls_session_has_expired(SSL_SESSION *session);

/* Keeps a copy, if there is memory for one. */
void xtc__tls_sessions_add(struct xtc__tls_sessions *sessions, const char *server,
                           SSL_SESSION *session);

/* Returns a session for the caller to free, or NULL. */
SSL_SESSION *xtc__tls_sessions_take(struct xtc__tls_sessions *sessions, const char *server);
void xtc__tls_sessions_drop(struct xtc__tls_sessions *sessions, const char *server);
void xtc__tls_sessions_free(struct xtc__tls_sessions *sessions);

/* ---- layer.c ---- */

/* The state of a stream's layer. It is the application data of `ssl`. */
struct xtc__tls_connection {
    SSL *ssl;
    struct xtc__tls_config *config;
    xtc_layer_io_t *io; /* during a function of the layer */
    BIO *deferred;      /* text that could not be encrypted yet, or NULL */
    bool has_received;
    bool lacks_memory;
    char server[]; /* a client's: the server's name and port; else empty */
};

extern const xtc_layer_ops_t xtc__tls_layer;

/* Takes over the reference to `config`. Returns NULL if there is no memory. */
struct xtc__tls_connection *xtc__tls_connection_make(struct xtc__tls_config *config,
                                                     const char *server);

#endif
