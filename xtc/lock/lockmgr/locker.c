#include "xtc/lock/lockmgr/locker.h"

#include "xtc/lock/lockmgr/grant.h"
#include "xtc/mem/block.h"

uint32_t xtc__lm_locker_n_holds(const xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker) {
    uint32_t n_holds = 0;

    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        n_holds += XTC_LOAD(&locker->shares[i].n_holds, RELAXED);
    }
    return n_holds;
}

/*
 * Releases the locker's locks in each partition, as long as its token is still `token`, and returns
 * their number. With `fail`, it also ends the locker's wait.
 *
 * Another caller may free the locker at any time. It cannot be issued again until that caller has
 * swept every partition too, so a token that matches under a partition's lock is the only proof
 * that this does not touch the locker's successor.
 */
static int lm_sweep(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token,
                    bool fail, struct xtc__lm_deferred *deferred) {
    int n_released = 0;

    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        struct xtc__lm_partition *partition = &mgr->partitions[i];
        struct xtc__lm_share *share = &locker->shares[i];

        if (!fail && XTC_LOAD(&share->n_holds, RELAXED) == 0) {
            continue;
        }
        xtc__waitq_lock(&partition->queue);
        if (xtc__lm_locker_is(locker, token)) {
            if (fail && i == 0) {
                (void)XTC_FETCH_ADD(&locker->n_failures, 1, RELAXED);
            }
            if (fail && share->wait != NULL) {
                xtc__lm_refuse(mgr, share->wait, XTC__LM_FAILED, deferred);
            }
            /*
             * The count is taken first. A release may grant the locker's own wait, and that new
             * hold must stay.
             */
            for (uint32_t left = share->n_holds; left != 0; left--, n_released++) {
                xtc__lm_hold_end(mgr, partition,
                                 XTC_CONTAINER_OF(share->holds.next, struct xtc__lm_hold, in_share),
                                 deferred);
            }
        }
        xtc__waitq_unlock(&partition->queue);
    }
    return n_released;
}

/* Ends the locker's loan, unless it has been freed meanwhile and the loan is its successor's. */
static void lm_end_loan(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token) {
    if (XTC_LOAD(&locker->loan, RELAXED) == XTC__LM_NO_LOAN) {
        return;
    }
    xtc__lm_lock_lockers(mgr);
    if (xtc__lm_locker_is(locker, token)) {
        XTC_STORE(&locker->loan, XTC__LM_NO_LOAN, RELAXED);
    }
    xtc__lm_unlock_lockers(mgr);
}

static int lm_release(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, bool fail) {
    struct xtc__lm_deferred deferred = {0};
    struct xtc__lm_locker *locker;

    if (mgr == NULL) {
        return xtc__lm_fail_null(call);
    }
    locker = xtc__lm_locker_find(mgr, token);
    if (!xtc__lm_locker_is(locker, token)) {
        return xtc__lm_fail_stale(call);
    }
    (void)lm_sweep(mgr, locker, token, fail, &deferred);
    lm_end_loan(mgr, locker, token);
    xtc__lm_run_deferred(&deferred);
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

int xtc__lm_locker_fail(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token,
                        struct xtc__lm_deferred *deferred) {
    return lm_sweep(mgr, locker, token, true, deferred);
}

int xtc__lm_locker_retire(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker) {
    struct xtc__lm_deferred deferred = {0};
    int n_released = lm_sweep(mgr, locker, 0, true, &deferred);

    xtc__lm_lock_lockers(mgr);
    xtc__lm_unlink(&locker->in_user);
    locker->user = NULL;
    xtc__list_remove(&locker->in_owner);
    xtc__list_append(mgr->free_lockers.next, &locker->in_owner);
    mgr->n_lockers--;
    xtc__lm_unlock_lockers(mgr);
    xtc__lm_run_deferred(&deferred);
    return n_released;
}

int xtc_lockmgr_id_free(xtc_lockmgr_t *mgr, xtc_locker_t locker) {
    struct xtc__lm_locker *record;

    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    xtc__runtime_enter();
    record = xtc__lm_locker_find(mgr, locker);
    if (record == NULL || !XTC_CAS(&record->token, &locker, 0, ACQUIRE)) {
        return xtc__lm_fail_stale(__func__);
    }
    (void)xtc__lm_locker_retire(mgr, record);
    return XTC_OK;
}

/* Adds chunk `n` to the free lockers, unless another caller does so first. */
static int lm_add_chunk(const char *call, xtc_lockmgr_t *mgr, uint32_t n) {
    struct xtc__list made = XTC_LIST_INIT(made);
    size_t locker_bytes =
        sizeof(struct xtc__lm_locker) + mgr->n_partitions * sizeof(struct xtc__lm_share);
    struct xtc__lm_locker *chunk;
    struct xtc__lm_share *shares;

    if (n == XTC__LM_INDEX_BITS) {
        return xtc__fail_with(XTC_E_RESOURCE, call, "all %" PRIu64 " lockers are in use",
                              (1U << XTC__LM_INDEX_BITS) - XTC__LM_FIRST_INDEX, 0);
    }
    chunk = xtc__alloc(call, locker_bytes << n);
    if (chunk == NULL) {
        return XTC_E_NOMEM;
    }
    memset(chunk, 0, locker_bytes << n);
    shares = (void *)(chunk + (1U << n));
    for (uint32_t i = 0; i < 1U << n; i++) {
        struct xtc__lm_locker *locker = &chunk[i];

        locker->index = 1U << n | i;
        locker->shares = &shares[(size_t)i * mgr->n_partitions];
        xtc__list_init(&locker->in_user);
        for (uint32_t share = 0; share < mgr->n_partitions; share++) {
            xtc__list_init(&locker->shares[share].holds);
        }
        xtc__list_append(&made, &locker->in_owner);
    }
    xtc__lm_lock_lockers(mgr);
    if (mgr->next_chunk == n && xtc__list_empty(&mgr->free_lockers)) {
        xtc__list_append(&made, &mgr->free_lockers);
        xtc__list_remove(&made);
        mgr->next_chunk++;
        XTC_STORE(&mgr->chunks[n], chunk, RELEASE);
        chunk = NULL;
    }
    xtc__lm_unlock_lockers(mgr);
    xtc_free(chunk);
    return XTC_OK;
}

/* Takes a locker from the free list, which must not be empty. `lockers_lock` must be held. */
static xtc_locker_t lm_issue(xtc_lockmgr_t *mgr) {
    struct xtc__lm_locker *locker =
        XTC_CONTAINER_OF(mgr->free_lockers.next, struct xtc__lm_locker, in_owner);
    xtc_locker_t token;

    xtc__lm_unlink(&locker->in_owner);
    XTC_STORE(&locker->user_id, XTC__LM_NOBODY, RELAXED);
    mgr->n_lockers++;
    /* Serial numbers are shared by all managers, so one manager's token never fits another. */
    locker->serial = xtc__this_seam()->next_serial();
    token = locker->serial << XTC__LM_INDEX_BITS | locker->index;
    XTC_STORE(&locker->token, token, RELEASE);
    return token;
}

int xtc__lm_locker_make(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t *out) {
    int rc = XTC_OK;

    while (rc == XTC_OK) {
        xtc_locker_t token;
        uint32_t next_chunk;

        xtc__lm_lock_lockers(mgr);
        token = xtc__list_empty(&mgr->free_lockers) ? 0 : lm_issue(mgr);
        next_chunk = mgr->next_chunk;
        xtc__lm_unlock_lockers(mgr);
        if (token != 0) {
            *out = token;
            break;
        }
        rc = lm_add_chunk(call, mgr, next_chunk);
    }
    return rc;
}
