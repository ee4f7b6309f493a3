/*
 * A fiber has a *maker* record for each manager in which it has made a locker, chained from a
 * fiber-local value. Only the fiber touches the chain. Each record holds a reference to its
 * manager, whose `lockers_lock` guards the record's list, so anyone may free a locker.
 */
#include "xtc/lock/lockmgr/locker.h"

#include "xtc/base/report.h"
#include "xtc/lock/lockmgr/grant.h"
#include "xtc/mem/block.h"

struct lm_maker {
    struct lm_maker *next;
    xtc_lockmgr_t *mgr;
    struct xtc__list lockers;
};

static xtc_fls_key_t lm_makers_key; /* atomic; set once */
static uint64_t lm_last_serial;     /* atomic; one for all managers, so their tokens differ */

uint32_t xtc__lm_locker_n_holds(const xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker) {
    uint32_t n_holds = 0;

    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        n_holds += XTC_LOAD(&locker->shares[i].n_holds, RELAXED);
    }
    return n_holds;
}

/* Releases its locks while its token is `token`, and returns their number. `fail` ends its wait. */
static int lm_sweep(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token,
                    bool fail, struct xtc__lm_dues *dues) {
    int n_released = 0;

    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        struct xtc__lm_partition *partition = &mgr->partitions[i];
        struct xtc__lm_share *share = &locker->shares[i];

        if (!fail && XTC_LOAD(&share->n_holds, RELAXED) == 0) {
            continue;
        }
        xtc__waitq_lock(&partition->queue);
        if (xtc__lm_locker_is(locker, token)) {
            if (fail && share->wait != NULL) {
                xtc__lm_refuse(mgr, share->wait, XTC__LM_FAILED, dues);
            }
            /* Counted first, since a release may grant the locker's own wait. */
            for (uint32_t left = share->n_holds; left != 0; left--, n_released++) {
                xtc__lm_hold_end(mgr, partition,
                                 XTC_CONTAINER_OF(share->holds.next, struct xtc__lm_hold, in_share),
                                 dues);
            }
        }
        xtc__waitq_unlock(&partition->queue);
    }
    return n_released;
}

static int lm_release(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, bool fail) {
    struct xtc__lm_dues dues = {0};
    struct xtc__lm_locker *locker;

    if (mgr == NULL) {
        return xtc__lm_fail_null(call);
    }
    locker = xtc__lm_locker_find(mgr, token);
    if (!xtc__lm_locker_is(locker, token)) {
        return xtc__lm_fail_stale(call);
    }
    (void)lm_sweep(mgr, locker, token, fail, &dues);
    xtc__lm_pay(&dues);
    return XTC_OK;
}

int xtc__lm_release_all(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token) {
    return lm_release(call, mgr, token, false);
}

int xtc_lock_release_all(xtc_lockmgr_t *mgr, xtc_locker_t locker) {
    return lm_release(__func__, mgr, locker, false);
}

int xtc_lockmgr_failchk(xtc_lockmgr_t *mgr, xtc_locker_t locker) {
    return lm_release(__func__, mgr, locker, true);
}

/* Returns the number of locks that it held, or -1 if the token is stale. */
static int lm_locker_free(xtc_lockmgr_t *mgr, xtc_locker_t token) {
    struct xtc__lm_locker *locker = xtc__lm_locker_find(mgr, token);
    struct xtc__lm_dues dues = {0};
    int n_released;

    if (locker == NULL || !XTC_CAS(&locker->token, &token, 0, ACQUIRE)) {
        return -1;
    }
    n_released = lm_sweep(mgr, locker, 0, true, &dues);
    xtc__spin_lock(&mgr->lockers_lock, XTC__RANK_LEAF);
    xtc__list_remove(&locker->link);
    xtc__list_append(mgr->free_lockers.next, &locker->link);
    mgr->n_lockers--;
    xtc__spin_unlock(&mgr->lockers_lock, XTC__RANK_LEAF);
    xtc__lm_pay(&dues);
    return n_released;
}

int xtc_lockmgr_id_free(xtc_lockmgr_t *mgr, xtc_locker_t locker) {
    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    return lm_locker_free(mgr, locker) >= 0 ? XTC_OK : xtc__lm_fail_stale(__func__);
}

/* Unties one locker from its maker. False if none is left. */
static bool lm_maker_untie(struct lm_maker *maker, xtc_locker_t *token) {
    bool any;

    xtc__spin_lock(&maker->mgr->lockers_lock, XTC__RANK_LEAF);
    any = !xtc__list_empty(&maker->lockers);
    if (any) {
        struct xtc__list *link = maker->lockers.next;

        xtc__list_remove(link);
        xtc__list_init(link);
        *token = XTC_LOAD(&XTC_CONTAINER_OF(link, struct xtc__lm_locker, link)->token, RELAXED);
    }
    xtc__spin_unlock(&maker->mgr->lockers_lock, XTC__RANK_LEAF);
    return any;
}

/* Returns the number of locks released. */
static int lm_maker_free(struct lm_maker *maker, bool with_lockers) {
    int n_released = 0;

    for (xtc_locker_t token = 0; lm_maker_untie(maker, &token);) {
        int n_held = with_lockers ? lm_locker_free(maker->mgr, token) : 0;

        n_released += n_held > 0 ? n_held : 0;
    }
    xtc__lm_unref(maker->mgr);
    xtc_free(maker);
    return n_released;
}

static void lm_fiber_ended(void *makers) {
    const struct xtc__task *task = xtc__current();
    bool failed = task->exit_reason != 0 || task->exit_by_kill;
    int n_released = 0;

    for (struct lm_maker *maker = makers, *next; maker != NULL; maker = next) {
        next = maker->next;
        n_released += lm_maker_free(maker, failed && !XTC_LOAD(&maker->mgr->destroyed, RELAXED));
    }
    if (n_released != 0) {
        char who[384] = "";

        task->fiber_class->describe(task, who, sizeof who);
        xtc__report("%s ended abnormally; the lock manager released %d lock%s of its lockers", who,
                    n_released, n_released == 1 ? "" : "s");
    }
}

void xtc__lm_forget_destroyed(void) {
    xtc_fls_key_t key = XTC_LOAD(&lm_makers_key, ACQUIRE);
    struct lm_maker *first = xtc_fls_get(key);

    for (struct lm_maker **at = &first, *maker; (maker = *at) != NULL;) {
        if (XTC_LOAD(&maker->mgr->destroyed, RELAXED)) {
            *at = maker->next;
            (void)xtc_fls_set(key, first); /* it has a value, so this cannot fail */
            (void)lm_maker_free(maker, false);
        } else {
            at = &maker->next;
        }
    }
}

/* 0 if no key is left. */
static xtc_fls_key_t lm_key(void) {
    xtc_fls_key_t key = XTC_LOAD(&lm_makers_key, ACQUIRE), made;

    if (key == 0 && xtc_fls_key_create(&made, lm_fiber_ended) == XTC_OK &&
        !XTC_CAS(&lm_makers_key, &key, made, RELEASE)) {
        (void)xtc_fls_key_delete(made);
    }
    return XTC_LOAD(&lm_makers_key, ACQUIRE);
}

/* The calling fiber's record, made if need be. */
static int lm_maker_of(const char *call, xtc_lockmgr_t *mgr, struct lm_maker **out) {
    xtc_fls_key_t key = lm_key();
    struct lm_maker *first, *maker;

    if (key == 0) {
        return xtc__fail(XTC_E_RESOURCE, call, "it needs a fiber-local key, and all are in use");
    }
    xtc__lm_forget_destroyed();
    first = xtc_fls_get(key);
    for (maker = first; maker != NULL && maker->mgr != mgr;) {
        maker = maker->next;
    }
    if (maker == NULL) {
        maker = xtc__alloc(call, sizeof *maker);
        if (maker == NULL) {
            return XTC_E_NOMEM;
        }
        if (xtc_fls_set(key, maker) != XTC_OK) {
            xtc_free(maker);
            return xtc__fail(XTC_E_NOMEM, call, "there is no memory for a fiber-local value");
        }
        *maker = (struct lm_maker){.next = first, .mgr = mgr};
        xtc__list_init(&maker->lockers);
        xtc__lm_ref(mgr);
    }
    *out = maker;
    return XTC_OK;
}

/* Adds chunk `n` to the free lockers, unless another caller does so first. */
static int lm_add_chunk(const char *call, xtc_lockmgr_t *mgr, uint32_t n) {
    struct xtc__list made = XTC_LIST_INIT(made);
    char *chunk;

    if (n == XTC__LM_INDEX_BITS) {
        return xtc__fail_with(XTC_E_RESOURCE, call, "all %" PRIu64 " lockers are in use",
                              (1U << XTC__LM_INDEX_BITS) - XTC__LM_FIRST_INDEX, 0);
    }
    chunk = xtc__alloc(call, mgr->locker_bytes << n);
    if (chunk == NULL) {
        return XTC_E_NOMEM;
    }
    memset(chunk, 0, mgr->locker_bytes << n);
    for (uint32_t i = 0; i < 1U << n; i++) {
        struct xtc__lm_locker *locker = (void *)(chunk + i * mgr->locker_bytes);

        locker->index = 1U << n | i;
        for (uint32_t share = 0; share < mgr->n_partitions; share++) {
            xtc__list_init(&locker->shares[share].holds);
        }
        xtc__list_append(&made, &locker->link);
    }
    xtc__spin_lock(&mgr->lockers_lock, XTC__RANK_LEAF);
    if (mgr->next_chunk == n && xtc__list_empty(&mgr->free_lockers)) {
        xtc__list_append(&made, &mgr->free_lockers);
        xtc__list_remove(&made);
        mgr->next_chunk++;
        XTC_STORE(&mgr->chunks[n], chunk, RELEASE);
        chunk = NULL;
    }
    xtc__spin_unlock(&mgr->lockers_lock, XTC__RANK_LEAF);
    xtc_free(chunk);
    return XTC_OK;
}

/* Under `lockers_lock`, with a locker free. */
static xtc_locker_t lm_issue(xtc_lockmgr_t *mgr, struct lm_maker *maker) {
    struct xtc__lm_locker *locker =
        XTC_CONTAINER_OF(mgr->free_lockers.next, struct xtc__lm_locker, link);
    xtc_locker_t token;

    xtc__list_remove(&locker->link);
    xtc__list_init(&locker->link);
    if (maker != NULL) {
        xtc__list_append(&maker->lockers, &locker->link);
    }
    mgr->n_lockers++;
    locker->serial = XTC_FETCH_ADD(&lm_last_serial, 1, RELAXED) + 1;
    token = locker->serial << XTC__LM_INDEX_BITS | locker->index;
    XTC_STORE(&locker->token, token, RELEASE);
    return token;
}

int xtc_lockmgr_id(xtc_lockmgr_t *mgr, xtc_locker_t *out) {
    struct lm_maker *maker = NULL;
    int rc;

    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    rc = xtc__current_fiber() != NULL ? lm_maker_of(__func__, mgr, &maker) : XTC_OK;
    while (rc == XTC_OK) {
        xtc_locker_t token;
        uint32_t next_chunk;

        xtc__spin_lock(&mgr->lockers_lock, XTC__RANK_LEAF);
        token = xtc__list_empty(&mgr->free_lockers) ? 0 : lm_issue(mgr, maker);
        next_chunk = mgr->next_chunk;
        xtc__spin_unlock(&mgr->lockers_lock, XTC__RANK_LEAF);
        if (token != 0) {
            *out = token;
            break;
        }
        rc = lm_add_chunk(__func__, mgr, next_chunk);
    }
    return rc;
}
