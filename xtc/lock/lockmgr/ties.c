/*
 * A fiber has one record of *ties* for each manager in which it has owned or used a locker. The
 * record lists those lockers. A fiber's records are chained from a fiber-local value, and only that
 * fiber touches the chain. Each record holds a reference to its manager. The manager's
 * `lockers_lock` protects the record's lists, so any thread may free or take over a locker.
 *
 * When a fiber ends, it decides what happens to each of its lockers while it holds that lock. So a
 * caller that takes a locker over at the same time either comes first and keeps its locks, or comes
 * after they have all been released.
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

/* Sets a locker's user. `ties` is NULL unless the user is a fiber. `lockers_lock` must be held. */
static void lm_set_user(struct xtc__lm_locker *locker, struct xtc__lm_ties *ties, uint64_t id) {
    xtc__lm_unlink(&locker->in_user);
    if (ties != NULL) {
        xtc__list_append(&ties->used, &locker->in_user);
    }
    locker->user = ties;
    XTC_STORE(&locker->user_id, id, RELAXED);
}

/* Sets a locker's owner. `ties` is NULL unless that is a fiber. `lockers_lock` must be held. */
static void lm_set_owner(struct xtc__lm_locker *locker, struct xtc__lm_ties *ties) {
    xtc__lm_unlink(&locker->in_owner);
    if (ties != NULL) {
        xtc__list_append(&ties->owned, &locker->in_owner);
    }
}

/*
 * Decides what happens to a locker whose owner has ended. Returns true if it has cleared the token,
 * and the caller must then retire the locker. `lockers_lock` must be held.
 */
static bool lm_settle_ownership(struct xtc__lm_ties *ties, struct xtc__lm_locker *locker,
                                bool failed) {
    /* Only a fiber can inherit it, since the manager does not see a thread or other task end. */
    if (locker->user != NULL && locker->user != ties) {
        lm_set_owner(locker, locker->user);
    } else if (failed) {
        lm_set_user(locker, NULL, XTC__LM_NOBODY);
        return XTC_SWAP(&locker->token, 0, ACQUIRE) != 0;
    }
    return false;
}

/* Gives up the lockers that a fiber owns. Returns the number of locks that were released. */
static int lm_leave_owned(struct xtc__lm_ties *ties, bool failed) {
    int n_released = 0;

    xtc__lm_lock_lockers(ties->mgr);
    while (!xtc__list_empty(&ties->owned)) {
        struct xtc__lm_locker *locker =
            XTC_CONTAINER_OF(ties->owned.next, struct xtc__lm_locker, in_owner);

        lm_set_owner(locker, NULL);
        if (lm_settle_ownership(ties, locker, failed)) {
            xtc__lm_unlock_lockers(ties->mgr);
            n_released += xtc__lm_locker_retire(ties->mgr, locker);
            xtc__lm_lock_lockers(ties->mgr);
        }
    }
    xtc__lm_unlock_lockers(ties->mgr);
    return n_released;
}

/* Gives up the lockers that a fiber uses. Returns the number of locks that were released. */
static int lm_leave_used(struct xtc__lm_ties *ties, bool failed) {
    struct xtc__lm_deferred deferred = {0};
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
            n_released += xtc__lm_locker_fail(ties->mgr, locker, token, &deferred);
            xtc__lm_lock_lockers(ties->mgr);
            if (!xtc__lm_locker_is(locker, token)) {
                continue;
            }
        }
        lm_set_user(locker, NULL, XTC__LM_NOBODY);
    }
    xtc__lm_unlock_lockers(ties->mgr);
    xtc__lm_run_deferred(&deferred);
    return n_released;
}

static int lm_ties_free(struct xtc__lm_ties *ties, bool failed) {
    int n_released = lm_leave_owned(ties, failed);

    n_released += lm_leave_used(ties, failed);
    /* Another owner that ended meanwhile may have passed more lockers to this fiber. */
    n_released += lm_leave_owned(ties, failed);
    xtc__lm_unref(ties->mgr);
    xtc_free(ties);
    return n_released;
}

static void lm_fiber_ended(void *first) {
    const struct xtc__task *task = xtc__current();
    bool failed = task->exit_reason != 0 || xtc__exits_by_kill(task);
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
            (void)xtc_fls_set(key, first); /* cannot fail, since the key already has a value */
            (void)lm_ties_free(ties, false);
        } else {
            at = &ties->next;
        }
    }
}

/* Returns the fiber-local key, which it creates on first use, or 0 if no key is left. */
static xtc_fls_key_t lm_key(void) {
    xtc_fls_key_t key = XTC_LOAD(&lm_ties_key, ACQUIRE), made;

    if (key == 0 && xtc_fls_key_create(&made, lm_fiber_ended) == XTC_OK &&
        !XTC_CAS(&lm_ties_key, &key, made, RELEASE)) {
        (void)xtc_fls_key_delete(made);
    }
    return XTC_LOAD(&lm_ties_key, ACQUIRE);
}

/* Finds or makes the caller's record for a manager. `*out` is NULL if the caller is no fiber. */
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
    /*
     * Wait until a failed user has released the locker's locks. Spinning is safe, since that user
     * is running on another thread and never parks while it does this.
     */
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
