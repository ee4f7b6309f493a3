/* The sessions that a client can resume. */
#include <string.h>
#include <strings.h>

#include "xtc/adapters/tls/tls.h"

/* Returns XTC__TLS_SESSIONS_MAX if the server has no entry. The caller holds the lock. */
static size_t sessions_find(const struct xtc__tls_sessions *sessions, const char *server) {
    size_t at = 0;

    while (at < XTC__TLS_SESSIONS_MAX && (sessions->entries[at].server == NULL ||
                                          strcasecmp(sessions->entries[at].server, server) != 0)) {
        at++;
    }
    return at;
}

bool xtc__tls_session_has_expired(SSL_SESSION *session) {
    const X509 *peer = SSL_SESSION_get0_peer(session);

    return peer != NULL && X509_cmp_current_time(X509_get0_notAfter(peer)) <= 0;
}

/* It keeps a copy, because OpenSSL spoils the session of a connection that ends abruptly. */
void xtc__tls_sessions_add(struct xtc__tls_sessions *sessions, const char *server,
                           SSL_SESSION *session) {
    size_t at;

    (void)pthread_mutex_lock(&sessions->lock);
    if ((at = sessions_find(sessions, server)) == XTC__TLS_SESSIONS_MAX) {
        at = sessions->n_added++ % XTC__TLS_SESSIONS_MAX;
        free(sessions->entries[at].server);
        sessions->entries[at].server = strdup(server);
    }
    SSL_SESSION_free(sessions->entries[at].session);
    sessions->entries[at].session = SSL_SESSION_dup(session);
    (void)pthread_mutex_unlock(&sessions->lock);
}

/* A TLS 1.3 ticket is for one use (RFC 8446, C.4), and the server then sends another. */
SSL_SESSION *xtc__tls_sessions_take(struct xtc__tls_sessions *sessions, const char *server) {
    SSL_SESSION *session = NULL;
    size_t at;

    (void)pthread_mutex_lock(&sessions->lock);
    if ((at = sessions_find(sessions, server)) != XTC__TLS_SESSIONS_MAX &&
        (session = sessions->entries[at].session) != NULL) {
        sessions->entries[at].session = SSL_SESSION_get_protocol_version(session) < TLS1_3_VERSION
                                            ? SSL_SESSION_dup(session)
                                            : NULL;
    }
    (void)pthread_mutex_unlock(&sessions->lock);
    return session;
}

void xtc__tls_sessions_drop(struct xtc__tls_sessions *sessions, const char *server) {
    size_t at;

    (void)pthread_mutex_lock(&sessions->lock);
    if ((at = sessions_find(sessions, server)) != XTC__TLS_SESSIONS_MAX) {
        SSL_SESSION_free(sessions->entries[at].session);
        sessions->entries[at].session = NULL;
    }
    (void)pthread_mutex_unlock(&sessions->lock);
}

void xtc__tls_sessions_free(struct xtc__tls_sessions *sessions) {
    for (size_t at = 0; at < XTC__TLS_SESSIONS_MAX; at++) {
        free(sessions->entries[at].server);
        SSL_SESSION_free(sessions->entries[at].session);
    }
    (void)pthread_mutex_destroy(&sessions->lock);
}
