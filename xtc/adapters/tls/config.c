/* Making an SSL_CTX from the options and the files. */
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "xtc/adapters/tls/tls.h"

/* What a server accepts in TLS 1.2. Those of 1.3 are all forward-secret and authenticated too. */
#define CONFIG_SERVER_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

/* Of the issuers' names that a server sends. Peers limit a message's size, Java's to 32 KiB. */
enum { CONFIG_ISSUERS_MAX = 16 << 10 };

/*
 * OpenSSL's exit handler would free its state while loops still use it. Only the process's first
 * call of OpenSSL can decline that, so this runs before main() and a program's own constructors.
 * OPENSSL_init_ssl() would also load the configuration, which a program may want to choose.
 */
__attribute__((constructor(101))) static void config_decline_exit_handler(void) {
    (void)OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

void xtc__tls_config_unref(struct xtc__tls_config *config) {
    if (config == NULL || atomic_fetch_sub(&config->n_refs, 1) != 1) {
        return;
    }
    SSL_CTX_free(config->context);
    xtc__tls_sessions_free(&config->sessions);
    for (size_t i = 0; i < config->n_identities; i++) {
        xtc__tls_free_identity(&config->identities[i]);
    }
    free(config->alpn);
    free(config);
}

/* ---- OpenSSL's calls during a handshake ---- */

static int config_choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *out_len,
                                  const unsigned char *offered, unsigned offered_len, void *arg) {
    const struct xtc__tls_config *config = arg;
    unsigned char *chosen = NULL;

    (void)ssl;
    if (SSL_select_next_proto(&chosen, out_len, config->alpn, config->alpn_len, offered,
                              offered_len) != OPENSSL_NPN_NEGOTIATED) {
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    *out = chosen;
    return SSL_TLSEXT_ERR_OK;
}

/* Unless a server acknowledges the name, a resumed TLS 1.2 session does not remember it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's */
static int config_accept_name(SSL *ssl, int *alert, void *arg) {
    (void)ssl;
    (void)alert;
    (void)arg;
    return SSL_TLSEXT_ERR_OK;
}

static int config_choose_identity(SSL *ssl, void *arg) {
    const struct xtc__tls_config *config = arg;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);

    for (size_t i = 0; name != NULL && i < config->n_identities; i++) {
        const struct xtc__tls_identity *each = &config->identities[i];

        if (X509_check_host(each->cert, name, 0, 0, NULL) == 1) {
            SSL_certs_clear(ssl);
            return SSL_use_cert_and_key(ssl, each->cert, each->key, each->chain, 1);
        }
    }
    return 1;
}

static SSL_TICKET_RETURN config_judge_ticket(SSL *ssl, SSL_SESSION *session,
                                             const unsigned char *key_name, size_t key_name_len,
                                             SSL_TICKET_STATUS status, void *arg) {
    (void)ssl, (void)key_name, (void)key_name_len, (void)arg;
    if ((status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW) ||
        xtc__tls_session_has_expired(session)) {
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    }
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

static int config_keep_session(SSL *ssl, SSL_SESSION *session) {
    struct xtc__tls_connection *connection = SSL_get_app_data(ssl);

    xtc__tls_sessions_add(&connection->config->sessions, connection->server, session);
    return 0; /* it has taken no reference */
}

/* ---- Loading ---- */

static bool config_refused(struct xtc__tls_problem *problem, const char *what) {
    return xtc__tls_complain(problem, XTC_E_INVAL, "OpenSSL refuses %s: %s", what,
                             xtc__tls_reason());
}

static bool config_parse_alpn(struct xtc__tls_config *config, const char *list,
                              struct xtc__tls_problem *problem) {
    static const char separators[] = ", \t\r\n";

    if ((config->alpn = malloc(strlen(list) + 1)) == NULL) {
        return xtc__tls_complain(problem, XTC_E_NOMEM, "out of memory");
    }
    for (size_t len; *(list += strspn(list, separators)) != '\0'; list += len) {
        if ((len = strcspn(list, separators)) > UINT8_MAX) {
            return xtc__tls_complain(problem, XTC_E_RANGE, "a name in `alpn` has over 255 bytes");
        }
        config->alpn[config->alpn_len] = (unsigned char)len;
        memcpy(config->alpn + config->alpn_len + 1, list, len);
        config->alpn_len += 1 + (unsigned)len;
    }
    return true;
}

/* The first is the default. The others are tried on a spare context, so a weak key fails now. */
static bool config_load_identities(struct xtc__tls_config *config, const struct xtc_tls *tls,
                                   struct xtc__tls_problem *problem) {
    for (size_t i = 0; i < tls->n_certs; i++) {
        struct xtc__tls_identity *each = &config->identities[i];
        SSL_CTX *trial = NULL;
        bool is_good;

        if (i != 0 && (trial = SSL_CTX_new(TLS_method())) == NULL) {
            return xtc__tls_complain(problem, XTC_E_NOMEM, "out of memory");
        }
        is_good = xtc__tls_read_identity(&tls->certs[i], each, problem) &&
                  (SSL_CTX_use_cert_and_key(trial != NULL ? trial : config->context, each->cert,
                                            each->key, each->chain, 1) == 1 ||
                   config_refused(problem, tls->certs[i].cert_file));
        SSL_CTX_free(trial);
        if (!is_good) {
            return false;
        }
    }
    return true;
}

/*
 * A client may withhold a certificate whose issuer is not named, as a pinned leaf's would not be.
 * With no names it sends what it has.
 */
static bool config_can_name_issuers(STACK_OF(X509) * certs) {
    int size = 0;

    for (int i = 0; i < sk_X509_num(certs); i++) {
        X509 *cert = sk_X509_value(certs, i);

        size += 2 + i2d_X509_NAME(X509_get_subject_name(cert), NULL); /* each follows its length */
        if (X509_check_ca(cert) == 0 || size > CONFIG_ISSUERS_MAX) {
            return false;
        }
    }
    return true;
}

/* A certificate that is out of date is refused however its chain ends. */
static int config_ignore_own_dates(int is_good, X509_STORE_CTX *check) {
    int error = X509_STORE_CTX_get_error(check);

    return is_good ||
           (X509_STORE_CTX_get_error_depth(check) == 0 &&
            (error == X509_V_ERR_CERT_HAS_EXPIRED || error == X509_V_ERR_CERT_NOT_YET_VALID));
}

static bool config_reaches_root(SSL_CTX *context, X509 *cert) {
    X509_STORE_CTX *check;
    bool is_good = false;

    if (X509_self_signed(cert, 0) == 1) {
        return true;
    }
    if ((check = X509_STORE_CTX_new()) != NULL &&
        X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(context), cert, NULL) == 1) {
        X509_STORE_CTX_set_verify_cb(check, config_ignore_own_dates);
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check),
                                         SSL_CTX_get_security_level(context));
        is_good = X509_verify_cert(check) == 1;
    }
    X509_STORE_CTX_free(check);
    return is_good;
}

static bool config_load_trust(SSL_CTX *context, const struct xtc_tls *tls,
                              struct xtc__tls_problem *problem) {
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    STACK_OF(X509) * certs;
    bool is_good, names_issuers;

    if (tls->opts.ca_file == NULL) {
        return tls->is_server || tls->opts.insecure_skip_verify ||
               SSL_CTX_set_default_verify_paths(context) == 1 ||
               config_refused(problem, "the system's certificates");
    }
    certs = xtc__tls_read_certs(tls->opts.ca_file, problem);
    is_good = certs != NULL;
    names_issuers = is_good && tls->is_server && config_can_name_issuers(certs);
    for (int i = 0; is_good && i < sk_X509_num(certs); i++) {
        X509 *cert = sk_X509_value(certs, i);

        is_good = (X509_STORE_add_cert(store, cert) == 1 &&
                   (!names_issuers || SSL_CTX_add_client_CA(context, cert) == 1)) ||
                  config_refused(problem, tls->opts.ca_file);
    }
    /*
     * What the file names is trusted, even without its root. The flag is set only if that needs it,
     * as it ends a chain early, and the last certificate's revocation then cannot be checked.
     */
    for (int i = 0; is_good && i < sk_X509_num(certs); i++) {
        if (!config_reaches_root(context, sk_X509_value(certs, i))) {
            (void)X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
            break;
        }
    }
    sk_X509_pop_free(certs, X509_free);
    return is_good;
}

static bool config_set_up_client(struct xtc__tls_config *config, const xtc_tls_opts_t *opts) {
    SSL_CTX *context = config->context;

    SSL_CTX_set_verify(context, opts->insecure_skip_verify ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                       NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, config_keep_session);
    /* This one returns 0 on success. */
    return SSL_CTX_set_alpn_protos(context, config->alpn, config->alpn_len) == 0;
}

/* A server keeps no sessions. Its clients do, as tickets. */
static bool config_set_up_server(struct xtc__tls_config *config, const xtc_tls_opts_t *opts) {
    static const unsigned char id[] = "libxtc"; /* without one, a client with a certificate fails */
    SSL_CTX *context = config->context;
    int demand = opts->require_client_cert ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;

    SSL_CTX_set_verify(context, opts->ca_file != NULL ? SSL_VERIFY_PEER | demand : SSL_VERIFY_NONE,
                       NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_tlsext_servername_callback(context, config_accept_name);
    if (config->alpn_len != 0) {
        SSL_CTX_set_alpn_select_cb(context, config_choose_protocol, config);
    }
    if (config->n_identities > 1) {
        SSL_CTX_set_cert_cb(context, config_choose_identity, config);
    }
    return SSL_CTX_set_session_id_context(context, id, sizeof id) == 1 &&
           SSL_CTX_set_session_ticket_cb(context, NULL, config_judge_ticket, NULL) == 1 &&
           SSL_CTX_set_cipher_list(context, CONFIG_SERVER_CIPHERS) == 1;
}

static bool config_set_up(struct xtc__tls_config *config, const struct xtc_tls *tls) {
    SSL_CTX *context = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());

    if ((config->context = context) == NULL) {
        return false;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* The system's configuration may have asked for a later version, and that stands. */
    return (SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1) &&
           (tls->is_server ? config_set_up_server : config_set_up_client)(config, &tls->opts);
}

struct xtc__tls_config *xtc__tls_config_load(const struct xtc_tls *tls,
                                             struct xtc__tls_problem *problem) {
    const xtc_tls_opts_t *opts = &tls->opts;
    struct xtc__tls_config *config =
        calloc(1, sizeof *config + tls->n_certs * sizeof config->identities[0]);
    bool is_good;

    if (config == NULL) {
        (void)xtc__tls_complain(problem, XTC_E_NOMEM, "out of memory");
        return NULL;
    }
    atomic_init(&config->n_refs, 1);
    config->n_identities = tls->n_certs;
    (void)pthread_mutex_init(&config->sessions.lock, NULL);
    ERR_clear_error();
    is_good = (opts->alpn == NULL || config_parse_alpn(config, opts->alpn, problem)) &&
              (config_set_up(config, tls) || config_refused(problem, "the settings")) &&
              config_load_identities(config, tls, problem) &&
              config_load_trust(config->context, tls, problem);
    ERR_clear_error();
    is_good = is_good && (opts->configure == NULL || opts->configure(config->context, opts->user) ||
                          config_refused(problem, "what `configure` set"));
    ERR_clear_error();
    if (!is_good) {
        xtc__tls_config_unref(config);
    }
    return is_good ? config : NULL;
}
