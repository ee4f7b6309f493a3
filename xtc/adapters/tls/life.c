/* Creating, reloading and destroying an xtc_tls_t. */
#include <string.h>
#include <xtc_blocking.h>

#include "xtc/adapters/common.h"
#include "xtc/adapters/tls/tls.h"

static void life_free_text(const char *text) {
    free((void *)(uintptr_t)text);
}

void xtc_tls_destroy(xtc_tls_t *tls) {
    if (tls == NULL || atomic_fetch_sub(&tls->n_refs, 1) != 1) {
        return;
    }
    xtc__tls_config_unref(tls->config);
    life_free_text(tls->opts.ca_file);
    life_free_text(tls->opts.alpn);
    for (size_t i = 0; i < tls->n_certs; i++) {
        life_free_text(tls->certs[i].cert_file);
        life_free_text(tls->certs[i].key_file);
    }
    (void)pthread_mutex_destroy(&tls->loading);
    (void)pthread_mutex_destroy(&tls->lock);
    free(tls);
}

static void life_destroy(void *tls) {
    xtc_tls_destroy(tls);
}

struct xtc__tls_config *xtc__tls_config_of(struct xtc_tls *tls) {
    struct xtc__tls_config *config;

    (void)pthread_mutex_lock(&tls->lock);
    config = tls->config;
    (void)atomic_fetch_add(&config->n_refs, 1);
    (void)pthread_mutex_unlock(&tls->lock);
    return config;
}

/* ---- Loading ---- */

struct life_load {
    struct xtc_tls *tls;
    struct xtc__tls_problem problem;
};

/* It runs on the blocking pool: parsing the system's certificates alone takes tens of milliseconds.
 */
static int life_replace_config(void *arg) {
    struct life_load *load = arg;
    struct xtc__tls_config *loaded, *earlier;

    (void)pthread_mutex_lock(&load->tls->loading);
    if ((loaded = xtc__tls_config_load(load->tls, &load->problem)) != NULL) {
        (void)pthread_mutex_lock(&load->tls->lock);
        earlier = load->tls->config;
        load->tls->config = loaded;
        (void)pthread_mutex_unlock(&load->tls->lock);
        xtc__tls_config_unref(earlier);
    }
    (void)pthread_mutex_unlock(&load->tls->loading);
    return 0;
}

static int life_load(const char *call, struct xtc_tls *tls) {
    struct life_load load = {.tls = tls};
    int rc = xtc_blocking_run(life_replace_config, &load, NULL);

    if (rc != XTC_OK) {
        return xtc__adapter_blame(call);
    }
    return load.problem.code == XTC_OK ? XTC_OK
                                       : xtc_set_last_error(load.problem.code, load.problem.errnum,
                                                            call, "%s", load.problem.text);
}

int xtc_tls_reload(xtc_tls_t *tls) {
    return tls != NULL ? life_load(__func__, tls)
                       : xtc_set_last_error(XTC_E_INVAL, 0, __func__, "`tls` is NULL");
}

/* ---- Creating ---- */

static int life_retain_for_server(struct xtc_tls *tls) {
    if (!tls->is_server) {
        return xtc_set_last_error(XTC_E_INVAL, 0, "xtc_serve",
                                  "the `tls` option is not from xtc_tls_server_create()");
    }
    (void)atomic_fetch_add(&tls->n_refs, 1);
    return XTC_OK;
}

static int life_accept(struct xtc_tls *tls, xtc_stream_t stream) {
    return xtc_tls_start(stream, tls, NULL, XTC_FOREVER);
}

/* Returns what is wrong with the options, or NULL. */
static const char *life_check(const xtc_tls_opts_t *opts, bool is_server) {
    static const xtc_tls_opts_t zeroed;

    if (memcmp(opts->reserved, zeroed.reserved, sizeof zeroed.reserved) != 0) {
        return "the options' reserved space is not zeroed";
    }
    for (size_t i = 0; i < opts->n_more_certs; i++) {
        if (opts->more_certs == NULL || opts->more_certs[i].cert_file == NULL) {
            return "an entry of `more_certs` has no `cert_file`";
        }
    }
    if (opts->cert_file == NULL && (is_server || opts->key_file != NULL)) {
        return "`cert_file` is not set";
    }
    if (!is_server) {
        return opts->require_client_cert || opts->n_more_certs != 0
                   ? "`require_client_cert` and `more_certs` are for servers"
                   : NULL;
    }
    return opts->insecure_skip_verify ? "`insecure_skip_verify` is for clients"
           : opts->require_client_cert && opts->ca_file == NULL
               ? "`require_client_cert` needs a `ca_file`, which says whose certificates to accept"
               : NULL;
}

static const char *life_copy(const char *text, bool *lacks_memory) {
    const char *copy = text != NULL ? strdup(text) : NULL;

    *lacks_memory |= text != NULL && copy == NULL;
    return copy;
}

static struct xtc_tls *life_make(const xtc_tls_opts_t *opts, bool is_server) {
    size_t n_certs = (opts->cert_file != NULL) + opts->n_more_certs;
    struct xtc_tls *tls = calloc(1, sizeof *tls + n_certs * sizeof tls->certs[0]);
    bool lacks_memory = false;

    if (tls == NULL) {
        return NULL;
    }
    tls->hooks = (xtc_tls_hooks_t){life_retain_for_server, life_accept, xtc_tls_destroy};
    atomic_init(&tls->n_refs, 1);
    (void)pthread_mutex_init(&tls->loading, NULL);
    (void)pthread_mutex_init(&tls->lock, NULL);
    tls->is_server = is_server;
    tls->opts = *opts;
    tls->opts.ca_file = life_copy(opts->ca_file, &lacks_memory);
    tls->opts.alpn = life_copy(opts->alpn, &lacks_memory);
    tls->opts.handshake_ns =
        opts->handshake_ns != 0 ? opts->handshake_ns : XTC_TLS_DEFAULT_HANDSHAKE_NS;
    tls->n_certs = n_certs;
    for (size_t i = 0; i < n_certs; i++) {
        xtc_tls_cert_t files =
            i == 0 ? (xtc_tls_cert_t){opts->cert_file, opts->key_file} : opts->more_certs[i - 1];

        tls->certs[i] = (xtc_tls_cert_t){life_copy(files.cert_file, &lacks_memory),
                                         life_copy(files.key_file, &lacks_memory)};
    }
    if (lacks_memory) {
        xtc_tls_destroy(tls);
    }
    return lacks_memory ? NULL : tls;
}

static int life_create(const char *call, const xtc_tls_opts_t *given, bool is_server,
                       xtc_tls_t **out) {
    xtc_tls_opts_t opts = given != NULL ? *given : (xtc_tls_opts_t){0};
    const char *fault = out != NULL ? life_check(&opts, is_server) : "the output is NULL";
    struct xtc_tls *tls;
    struct xtc__adapter_guard guard;
    int rc;

    if (out != NULL) {
        *out = NULL;
    }
    if (fault != NULL) {
        return xtc_set_last_error(XTC_E_INVAL, 0, call, "%s", fault);
    }
    if ((tls = life_make(&opts, is_server)) == NULL) {
        return xtc_set_last_error(XTC_E_NOMEM, 0, call, "out of memory");
    }
    guard = xtc__adapter_guard(life_destroy, tls);
    rc = life_load(call, tls);
    xtc__adapter_unguard(&guard, rc != XTC_OK);
    *out = rc == XTC_OK ? tls : NULL;
    return rc;
}

int xtc_tls_client_create(const xtc_tls_opts_t *opts, xtc_tls_t **out) {
    return life_create(__func__, opts, false, out);
}

int xtc_tls_server_create(const xtc_tls_opts_t *opts, xtc_tls_t **out) {
    return life_create(__func__, opts, true, out);
}
