/*
 * A fiber has a record of *ties* for each manager in which it has owned or used a locker, chained
 * from a fiber-local value. Only the fiber touches the chain. Each record holds a reference to its
 * manager, whose `lockers_lock` guards the record's lists, so anyone may free or take over a
 * locker.
 *
 * A fiber that ends settles each locker's fate under that lock. So one that takes the locker over
 * meanwhile either comes first and keeps the locks, or comes after they have all gone.
 */
#include "xtc/lock/lockmgr/ties.h"

#include "xtc/base/report.h"
#include "xtc/lock/lockmgr/locker.h"
#include "xtc/mem/block.h"

struct xtc__lm_ties {
    struct xtc__lm_ties *next;
    xtc_lockmgr_t *mgr;
    struct xtc__list owned, used;
};

static xtc_fls_key_t lm_ties_key; /* atomic; set once */

/* The next three are called under `lockers_lock`. `ties` is NULL unless it is for a fiber. */
static void lm_set_user(struct xtc__lm_locker *locker, struct xtc__lm_ties *ties, uint64_t id) {
    xtc__lm_unlink(&locker->in_user);
    if (ties != NULL) {
        xtc__list_append(&ties->used, &locker->in_user);
    }
    locker->user = ties;
    XTC_STORE(&locker->user_id, id, RELAXED);
}

static void lm_set_owner(struct xtc__lm_locker *locker, struct xtc__lm_ties *ties) {
    xtc__lm_unlink(&locker->in_owner);
    if (ties != NULL) {
        xtc__list_append(&ties->owned, &locker->in_owner);
    }
}

/* For the locker of an owner that has ended. True: its token is cleared, so retire it. */
static bool lm_bequeath(struct xtc__lm_ties *ties, struct xtc__lm_locker *locker, bool failed) {
    /* Only a fiber can inherit, since the end of anything else is not seen. */
    if (locker->user != NULL && locker->user != ties) {
        lm_set_owner(locker, locker->user);
    } else if (failed) {
        lm_set_user(locker, NULL, XTC__LM_NOBODY);
        return XTC_SWAP(&locker->token, 0, ACQUIRE) != 0;
    }
    return false;
}

/* This and the next return the number of locks released. */
static int lm_leave_owned(struct xtc__lm_ties *ties, bool failed) {
    int n_released = 0;

    xtc__lm_lock_lockers(ties->mgr);
    while (!xtc__list_empty(&ties->owned)) {
        struct xtc__lm_locker *locker =
            XTC_CONTAINER_OF(ties->owned.next, struct xtc__lm_locker, in_owner);

        lm_set_owner(locker, NULL);
        if (lm_bequeath(ties, locker, failed)) {
            xtc__lm_unlock_lockers(ties->mgr);
            n_released += xtc__lm_locker_retire(ties->mgr, locker);
            xtc__lm_lock_lockers(ties->mgr);
        }
    }
    xtc__lm_unlock_lockers(ties->mgr);
    return n_released;
}

static int lm_leave_used(struct xtc__lm_ties *ties, bool failed) {
    struct xtc__lm_dues dues = {0};
    int n_released = 0;

    xtc__lm_lock_lockers(ties->mgr);
    while (!xtc__list_empty(&ties->used)) {
        struct xtc__lm_locker *locker =
            XTC_CONTAINER_OF(ties->used.next, struct xtc__lm_locker, in_user);
        xtc_locker_t token = XTC_LOAD(&locker->token, RELAXED);

        if (failed && token != 0) {
            uint8_t lent = XTC__LM_LENT;

            (void)XTC_CAS(&locker->loan, &lent, XTC__LM_LOST, RELAXED);
            lm_set_user(locker, NULL, XTC__LM_FAILING);
            xtc__lm_unlock_lockers(ties->mgr);
            n_released += xtc__lm_locker_fail(ties->mgr, locker, token, &dues);
            xtc__lm_lock_lockers(ties->mgr);
            if (!xtc__lm_locker_is(locker, token)) {
                continue;
            }
        }
        lm_set_user(locker, NULL, XTC__LM_NOBODY);
    }
    xtc__lm_unlock_lockers(ties->mgr);
    xtc__lm_pay(&dues);
    return n_released;
}

static int lm_ties_free(struct xtc__lm_ties *ties, bool failed) {
    int n_released = lm_leave_owned(ties, failed);

    n_released += lm_leave_used(ties, failed);
    /* An owner that failed meanwhile may have passed it more. */
    n_released += lm_leave_owned(ties, failed);
    xtc__lm_unref(ties->mgr);
    xtc_free(ties);
    return n_released;
}

static void lm_fiber_ended(void *first) {
    const struct xtc__task *task = xtc__current();
    bool failed = task->exit_reason != 0 || task->exit_by_kill;
    int n_released = 0;

    for (struct xtc__lm_ties *ties = first, *next; ties != NULL; ties = next) {
        next = ties->next;
        n_released += lm_ties_free(ties, failed && !XTC_LOAD(&ties->mgr->destroyed, RELAXED));
    }
    if (n_released != 0) {
        char who[384] = "";

        task->fiber_class->describe(task, who, sizeof who);
        xtc__report("%s ended abnormally; the lock manager released %d lock%s of its lockers", who,
                    n_released, n_released == 1 ? "" : "s");
    }
}

void xtc__lm_forget_destroyed(void) {
    xtc_fls_key_t key = XTC_LOAD(&lm_ties_key, ACQUIRE);
    struct xtc__lm_ties *first = xtc_fls_get(key);

    for (struct xtc__lm_ties **at = &first, *ties; (ties = *at) != NULL;) {
        if (XTC_LOAD(&ties->mgr->destroyed, RELAXED)) {
            *at = ties->next;
            (void)xtc_fls_set(key, first); /* it has a value, so this cannot fail */
            (void)lm_ties_free(ties, false);
        } else {
            at = &ties->next;
        }
    }
}

/* 0 if no key is left. */
static xtc_fls_key_t lm_key(void) {
    xtc_fls_key_t key = XTC_LOAD(&lm_ties_key, ACQUIRE), made;

    if (key == 0 && xtc_fls_key_create(&made, lm_fiber_ended) == XTC_OK &&
        !XTC_CAS(&lm_ties_key, &key, made, RELEASE)) {
        (void)xtc_fls_key_delete(made);
    }
    return XTC_LOAD(&lm_ties_key, ACQUIRE);
}

/* The caller's record, made if need be. It is NULL unless the caller is a fiber. */
static int lm_ties_of(const char *call, xtc_lockmgr_t *mgr, struct xtc__lm_ties **out) {
    struct xtc__lm_ties *first, *ties;
    xtc_fls_key_t key;

    *out = NULL;
    if (xtc__current_fiber() == NULL) {
        return XTC_OK;
    }
    key = lm_key();
    if (key == 0) {
        return xtc__fail(XTC_E_RESOURCE, call, "it needs a fiber-local key, and all are in use");
    }
    xtc__lm_forget_destroyed();
    first = xtc_fls_get(key);
    for (ties = first; ties != NULL && ties->mgr != mgr;) {
        ties = ties->next;
    }
    if (ties == NULL) {
        ties = xtc__alloc(call, sizeof *ties);
        if (ties == NULL) {
            return XTC_E_NOMEM;
        }
        if (xtc_fls_set(key, ties) != XTC_OK) {
            xtc_free(ties);
            return xtc__fail(XTC_E_NOMEM, call, "there is no memory for a fiber-local value");
        }
        *ties = (struct xtc__lm_ties){.next = first, .mgr = mgr};
        xtc__list_init(&ties->owned);
        xtc__list_init(&ties->used);
        xtc__lm_ref(mgr);
    }
    *out = ties;
    return XTC_OK;
}

static int lm_tie_to(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token,
                     struct xtc__lm_ties *ties, bool as_owner) {
    struct xtc__lm_locker *locker = xtc__lm_locker_find(mgr, token);
    const struct xtc__task *task = xtc__current();
    bool exists, is_waiting, is_lost;

    xtc__lm_lock_lockers(mgr);
    /* The one that is failing it runs on another thread, and does not wait. */
    for (unsigned turn = 0; (exists = xtc__lm_locker_is(locker, token)) &&
                            XTC_LOAD(&locker->user_id, RELAXED) == XTC__LM_FAILING;
         turn++) {
        xtc__lm_unlock_lockers(mgr);
        xtc__this_seam()->relax(turn);
        xtc__lm_lock_lockers(mgr);
    }
    is_waiting = exists && XTC_LOAD(&locker->is_waiting, RELAXED);
    is_lost = exists && !as_owner && XTC_LOAD(&locker->loan, RELAXED) == XTC__LM_LOST;
    if (exists && !is_waiting && !is_lost) {
        bool is_lent = !as_owner && xtc__lm_locker_n_holds(mgr, locker) != 0;

        XTC_STORE(&locker->loan, is_lent ? XTC__LM_LENT : XTC__LM_NO_LOAN, RELAXED);
        lm_set_user(locker, ties, task != NULL ? task->id : 0);
        if (as_owner) {
            lm_set_owner(locker, ties);
        }
    }
    xtc__lm_unlock_lockers(mgr);
    if (!exists) {
        return xtc__lm_fail_stale(call);
    }
    if (is_lost) {
        return xtc__fail(
            XTC_E_ABORTED, call,
            "the locker lost its locks when its user failed; release all and start over");
    }
    return is_waiting ? xtc__lm_fail_waiting(call) : XTC_OK;
}

int xtc__lm_tie(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, bool as_owner) {
    struct xtc__lm_ties *ties;
    int rc = lm_ties_of(call, mgr, &ties);

    return rc != XTC_OK ? rc : lm_tie_to(call, mgr, token, ties, as_owner);
}

int xtc_lockmgr_adopt(xtc_lockmgr_t *mgr, xtc_locker_t locker) {
    return mgr != NULL ? xtc__lm_tie(__func__, mgr, locker, true) : xtc__lm_fail_null(__func__);
}

int xtc_lockmgr_id(xtc_lockmgr_t *mgr, xtc_locker_t *out) {
    struct xtc__lm_ties *ties;
    int rc;

    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    rc = lm_ties_of(__func__, mgr, &ties);
    if (rc == XTC_OK) {
        rc = xtc__lm_locker_make(__func__, mgr, out);
    }
    return rc != XTC_OK ? rc : lm_tie_to(__func__, mgr, *out, ties, true);
}
