/* Creating and destroying a lock manager, and its statistics. */
#include "xtc/lock/lockmgr/grant.h"
#include "xtc/lock/lockmgr/ties.h"
#include "xtc/mem/block.h"

enum { LM_DEFAULT_PARTITIONS = 16, LM_STANDARD_MODES = 9 };

_Static_assert(XTC_LOCKMGR_PARTITIONS_MAX <= 1 << XTC__LM_ROUTE_BITS, "too few routes");

#define LM_DEFAULT_INTERVAL_NS (100 * XTC_MS)

/* clang-format off */
static const uint8_t lm_standard_conflicts[LM_STANDARD_MODES * LM_STANDARD_MODES] = {
    /* held     NL S  X WAIT IX IS IWR RU WW: requested */
    /* NL   */  0, 0, 0, 0,  0, 0, 0,  0, 0,
    /* S    */  0, 0, 1, 0,  1, 0, 1,  0, 1,
    /* X    */  0, 1, 1, 1,  1, 1, 1,  1, 1,
    /* WAIT */  0, 0, 0, 0,  0, 0, 0,  0, 0,
    /* IX   */  0, 1, 1, 0,  0, 0, 0,  1, 1,
    /* IS   */  0, 0, 1, 0,  0, 0, 0,  0, 1,
    /* IWR  */  0, 1, 1, 0,  0, 0, 0,  1, 1,
    /* RU   */  0, 0, 1, 0,  1, 0, 1,  0, 0,
    /* WW   */  0, 1, 1, 0,  1, 1, 1,  0, 1,
};
/* clang-format on */

static int lm_check_options(const char *call, const xtc_lockmgr_opts_t *opts) {
    if (opts->n_partitions < 0 || opts->n_partitions > XTC_LOCKMGR_PARTITIONS_MAX) {
        return xtc__fail_with(XTC_E_INVAL, call, "n_partitions is not from 0 to %" PRIu64,
                              XTC_LOCKMGR_PARTITIONS_MAX, 0);
    }
    if (opts->detect_interval_ns < 0) {
        return xtc__fail(XTC_E_INVAL, call, "detect_interval_ns is below 0");
    }
    if ((unsigned)opts->victim > XTC_LOCK_VICTIM_MAX_LOCKS) {
        return xtc__fail(XTC_E_INVAL, call, "there is no such victim policy");
    }
    if ((unsigned)opts->detect_mode > XTC_LOCK_DETECT_NONE) {
        return xtc__fail(XTC_E_INVAL, call, "there is no such detect_mode");
    }
    if (opts->conflicts == NULL && opts->n_modes != 0 && opts->n_modes != LM_STANDARD_MODES) {
        return xtc__fail(XTC_E_INVAL, call, "n_modes is given, but conflicts is NULL");
    }
    if (opts->conflicts != NULL && (opts->n_modes < 1 || opts->n_modes > XTC_LOCK_MODES_MAX)) {
        return xtc__fail_with(XTC_E_INVAL, call, "n_modes is not from 1 to %" PRIu64,
                              XTC_LOCK_MODES_MAX, 0);
    }
    return XTC_OK;
}

static void lm_set_conflicts(xtc_lockmgr_t *mgr, const uint8_t *conflicts, uint32_t n_modes) {
    mgr->n_modes = n_modes;
    for (uint32_t held = 0; held < n_modes; held++) {
        for (uint32_t requested = 0; requested < n_modes; requested++) {
            if (conflicts[held * n_modes + requested] != 0) {
                mgr->blocks[held] |= 1U << requested;
                mgr->blocked_by[requested] |= 1U << held;
            }
        }
    }
}

int xtc_lockmgr_create(const xtc_lockmgr_opts_t *opts, xtc_lockmgr_t **out) {
    static const xtc_lockmgr_opts_t defaults = XTC_LOCKMGR_OPTS_DEFAULT;
    uint32_t n_partitions;
    xtc_lockmgr_t *mgr;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    opts = opts != NULL ? opts : &defaults;
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(__func__);
    }
    if (lm_check_options(__func__, opts) != XTC_OK) {
        return XTC_E_INVAL;
    }
    n_partitions = opts->n_partitions != 0 ? (uint32_t)opts->n_partitions : LM_DEFAULT_PARTITIONS;
    mgr = xtc__alloc(__func__, sizeof *mgr + n_partitions * sizeof *mgr->partitions);
    if (mgr == NULL) {
        return XTC_E_NOMEM;
    }
    *mgr = (xtc_lockmgr_t){.n_partitions = n_partitions,
                           .detect_interval_ns = opts->detect_interval_ns != 0
                                                     ? opts->detect_interval_ns
                                                     : LM_DEFAULT_INTERVAL_NS,
                           .victim = opts->victim,
                           .detect_mode = opts->detect_mode,
                           .n_refs = 1,
                           .next_chunk = (uint32_t)__builtin_ctz(XTC__LM_FIRST_INDEX),
                           .random_state = (uint64_t)xtc__this_seam()->clock_mono()};
    if (opts->conflicts != NULL) {
        lm_set_conflicts(mgr, opts->conflicts, (uint32_t)opts->n_modes);
    } else {
        lm_set_conflicts(mgr, lm_standard_conflicts, LM_STANDARD_MODES);
    }
    xtc__list_init(&mgr->free_lockers);
    for (uint32_t i = 0; i < n_partitions; i++) {
        xtc__lm_table_init(&mgr->partitions[i], i);
    }
    for (uint32_t i = 0; i < 1U << XTC__LM_ROUTE_BITS; i++) {
        mgr->routes[i] = &mgr->partitions[i % n_partitions];
    }
    *out = mgr;
    return XTC_OK;
}

void xtc__lm_unref(void *handle) {
    xtc_lockmgr_t *mgr = handle;

    if (!XTC_UNREF(&mgr->n_refs)) {
        return;
    }
    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        xtc__lm_table_free(&mgr->partitions[i]);
    }
    for (uint32_t n = 0; n < mgr->next_chunk; n++) {
        xtc_free(mgr->chunks[n]);
    }
    xtc_free(mgr);
}

void xtc_lockmgr_destroy(xtc_lockmgr_t *mgr) {
    struct xtc__lm_deferred deferred = {0};

    if (mgr == NULL) {
        return;
    }
    xtc__lm_lock_all(mgr);
    XTC_STORE(&mgr->destroyed, true, RELAXED);
    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        struct xtc__list *waits = &mgr->partitions[i].waits;

        while (!xtc__list_empty(waits)) {
            struct xtc__lm_wait *wait = xtc__lm_wait_in_partition(waits->next);

            xtc__lm_wait_finish(wait, XTC__LM_DESTROYED, &deferred);
        }
    }
    xtc__lm_unlock_all(mgr);
    xtc__lm_run_deferred(&deferred);
    xtc__lm_forget_destroyed();
    xtc__lm_unref(mgr);
}

void xtc__lm_run_deferred(const struct xtc__lm_deferred *deferred) {
    xtc__wake_list_send(&deferred->wakes);
    xtc__lm_chain_free(deferred->garbage);
}

void xtc__lm_lock_all(xtc_lockmgr_t *mgr) {
    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        xtc__waitq_lock(&mgr->partitions[i].queue);
    }
}

void xtc__lm_unlock_all(xtc_lockmgr_t *mgr) {
    for (uint32_t i = mgr->n_partitions; i-- != 0;) {
        xtc__waitq_unlock(&mgr->partitions[i].queue);
    }
}

static xtc_lockmgr_stat_t lm_figures(xtc_lockmgr_t *mgr) {
    xtc_lockmgr_stat_t stat = {0};

    xtc__lm_lock_all(mgr);
    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        const struct xtc__lm_partition *partition = &mgr->partitions[i];

        stat.n_held += (int)partition->n_held;
        stat.n_waiting += (int)partition->n_waiting;
        stat.n_objects += (int)partition->n_objects;
        stat.n_acquires += partition->n_acquires;
        stat.n_releases += partition->n_releases;
        stat.n_timeouts += partition->n_timeouts;
    }
    stat.n_deadlocks_found = mgr->n_victims;
    xtc__lm_lock_lockers(mgr);
    stat.n_lockers = (int)mgr->n_lockers;
    xtc__lm_unlock_lockers(mgr);
    xtc__lm_unlock_all(mgr);
    return stat;
}

int xtc_lockmgr_stat(xtc_lockmgr_t *mgr, xtc_lockmgr_stat_t *out) {
    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = lm_figures(mgr);
    return XTC_OK;
}

int xtc_lockmgr_n_held(xtc_lockmgr_t *mgr) {
    return mgr != NULL ? lm_figures(mgr).n_held : xtc__lm_fail_null(__func__);
}

int xtc_lockmgr_n_waiting(xtc_lockmgr_t *mgr) {
    return mgr != NULL ? lm_figures(mgr).n_waiting : xtc__lm_fail_null(__func__);
}
