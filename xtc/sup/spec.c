/* Checks and copies a supervisor's options and its children's specs, and makes and frees both. */
#include <string.h>
#include <xtc_serve.h>
#include <xtc_svr.h>

#include "xtc/mem/block.h"
#include "xtc/sup/sup.h"

#define SPEC_DEFAULT_SHUTDOWN_NS (5 * XTC_SEC)

static const xtc_sup_opts_t spec_default_opts = XTC_SUP_OPTS_DEFAULT;

static int spec_check_name(const char *call, const char *name) {
    if (name != NULL && strnlen(name, XTC_PROC_NAME_MAX + 1) > XTC_PROC_NAME_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call, "a name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    return XTC_OK;
}

static int spec_check_child(const char *call, const xtc_child_spec_t *spec) {
    const struct xtc_supervisor *nested = spec->arg;

    if (spec->fn == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "a child's function is NULL");
    }
    if ((unsigned)spec->policy > XTC_RESTART_TEMPORARY) {
        return xtc__fail(XTC_E_INVAL, call, "a child's policy is not an XTC_RESTART_ value");
    }
    if (!XTC_RESERVED_IS_ZEROED(spec)) {
        return xtc__fail(XTC_E_INVAL, call, "a child's reserved space is not zeroed");
    }
    if (spec->fn == xtc_sup_main && (nested == NULL || !nested->nested)) {
        return xtc__fail(XTC_E_INVAL, call, "xtc_sup_main needs a handle from xtc_sup_create");
    }
    return spec_check_name(call, spec->name);
}

static int spec_check_opts(const char *call, const xtc_sup_opts_t *opts, int n) {
    if ((unsigned)opts->strategy > XTC_SUP_SIMPLE_OFO) {
        return xtc__fail(XTC_E_INVAL, call, "the strategy is not an XTC_SUP_ value");
    }
    if (opts->max_restarts < XTC_SUP_NO_RESTARTS) {
        return xtc__fail(XTC_E_INVAL, call, "max_restarts is negative");
    }
    if (opts->period_ns < XTC_FOREVER) {
        return xtc__fail(XTC_E_INVAL, call, "period_ns is negative, and is not XTC_FOREVER");
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if (opts->strategy == XTC_SUP_SIMPLE_OFO && n > 1) {
        return xtc__fail(XTC_E_INVAL, call, "XTC_SUP_SIMPLE_OFO takes at most one spec");
    }
    return spec_check_name(call, opts->name);
}

static int spec_copy(const char *call, struct xtc__child *child, const xtc_child_spec_t *spec) {
    bool nests = spec->fn == xtc_sup_main;
    int rc = spec_check_child(call, spec);

    if (rc != XTC_OK) {
        return rc;
    }
    *child = (struct xtc__child){.spec = *spec};
    if (spec->name != NULL) {
        size_t bytes = strlen(spec->name) + 1;
        char *name = xtc__alloc(call, bytes);

        if (name == NULL) {
            return XTC_E_NOMEM;
        }
        child->spec.name = memcpy(name, spec->name, bytes);
    }
    if (spec->shutdown_timeout_ns == 0) {
        child->spec.shutdown_timeout_ns = nests ? XTC_FOREVER : SPEC_DEFAULT_SHUTDOWN_NS;
    } else if (xtc__has_expired(spec->shutdown_timeout_ns)) {
        child->spec.shutdown_timeout_ns = XTC_SUP_BRUTAL_KILL;
    }
    if (spec->ready_timeout_ns == 0 &&
        (nests || spec->fn == xtc_svr_main || spec->fn == xtc_serve_main)) {
        child->spec.ready_timeout_ns = XTC_FOREVER;
    }
    if (nests) {
        xtc__sup_ref(spec->arg);
    }
    xtc__list_init(&child->ended);
    return XTC_OK;
}

static void spec_drop(const struct xtc__child *child) {
    xtc_free((void *)(uintptr_t)child->spec.name);
    if (child->spec.fn == xtc_sup_main) {
        xtc__sup_unref(child->spec.arg);
    }
}

int xtc__child_make(const char *call, const struct xtc_supervisor *sup,
                    const xtc_child_spec_t *spec, struct xtc__child **out) {
    xtc_child_spec_t full = *spec;
    struct xtc__child *child = xtc__alloc(call, sizeof *child);
    int rc;

    if (child == NULL) {
        return XTC_E_NOMEM;
    }
    if (spec->fn == NULL && sup->strategy == XTC_SUP_SIMPLE_OFO && sup->n_initial == 1) {
        full = sup->initial->spec;
        full.arg = spec->arg;
        full.name = spec->name != NULL ? spec->name : full.name;
        full.loop = spec->loop != NULL ? spec->loop : full.loop;
        memcpy(full.reserved, spec->reserved, sizeof full.reserved);
    }
    rc = spec_copy(call, child, &full);
    if (rc != XTC_OK) {
        xtc_free(child);
        return rc;
    }
    child->added = true;
    *out = child;
    return XTC_OK;
}

void xtc__child_free(struct xtc__child *child) {
    if (child != NULL && child->added) {
        spec_drop(child);
        xtc_free(child);
    }
}

static void spec_init_sup(struct xtc_supervisor *sup, const xtc_sup_opts_t *opts) {
    int max_restarts =
        opts->max_restarts != 0 ? opts->max_restarts : spec_default_opts.max_restarts;
    int64_t period_ns = opts->period_ns != 0 ? opts->period_ns : spec_default_opts.period_ns;

    *sup = (struct xtc_supervisor){
        .strategy = opts->strategy,
        .initial = (struct xtc__child *)(void *)(sup + 1),
        .intensity.max_restarts = max_restarts > 0 ? (size_t)max_restarts : 0,
        .intensity.period_ns = period_ns > 0 ? period_ns : INT64_MAX,
        .n_buckets = XTC__SUP_INLINE_BUCKETS,
        .buckets = sup->inline_buckets,
    };
    xtc__waitq_init(&sup->queue);
    xtc__list_init(&sup->children);
    xtc__list_init(&sup->requests);
    xtc__list_init(&sup->served);
    xtc__list_init(&sup->ended);
    xtc__list_init(&sup->starts);
    xtc__list_init(&sup->outcomes);
    xtc__intensity_reset(&sup->intensity);
}

int xtc__sup_make(const char *call, const xtc_sup_opts_t *opts, const xtc_child_spec_t *children,
                  int n, struct xtc_supervisor **out) {
    struct xtc_supervisor *sup;
    int rc;

    if (out == NULL || n < 0 || (n > 0 && children == NULL)) {
        return xtc__fail(XTC_E_INVAL, call, "the output or the specs are NULL, or n is negative");
    }
    opts = opts != NULL ? opts : &spec_default_opts;
    rc = spec_check_opts(call, opts, n);
    if (rc != XTC_OK) {
        return rc;
    }
    sup = xtc__alloc(call, sizeof *sup + (size_t)n * sizeof *sup->initial);
    if (sup == NULL) {
        return XTC_E_NOMEM;
    }
    spec_init_sup(sup, opts);
    for (; sup->n_initial < n; sup->n_initial++) {
        rc = spec_copy(call, &sup->initial[sup->n_initial], &children[sup->n_initial]);
        if (rc != XTC_OK) {
            xtc__sup_unref(sup);
            return rc;
        }
    }
    *out = sup;
    return XTC_OK;
}

void xtc__sup_unref(struct xtc_supervisor *sup) {
    if (!xtc__waitq_unref(&sup->queue)) {
        return;
    }
    for (int i = 0; i < sup->n_initial; i++) {
        spec_drop(&sup->initial[i]);
    }
    if (sup->buckets != sup->inline_buckets) {
        xtc_free(sup->buckets);
    }
    xtc__intensity_reset(&sup->intensity);
    xtc_free(sup);
}
