/* The calls that get, put, upgrade, downgrade and describe the lock on one object. */
#include "xtc/lock/lockmgr/grant.h"
#include "xtc/lock/lockmgr/locker.h"
#include "xtc/lock/lockmgr/sleep.h"
#include "xtc/lock/lockmgr/ties.h"

static inline int lm_check_request(const char *call, const xtc_lockmgr_t *mgr, const void *obj,
                                   size_t obj_size, unsigned mode) {
    if (XTC_UNLIKELY(mgr == NULL)) {
        return xtc__lm_fail_null(call);
    }
    if (XTC_UNLIKELY(obj == NULL || obj_size == 0)) {
        return xtc__fail(XTC_E_INVAL, call, "the object is NULL or empty");
    }
    if (XTC_UNLIKELY(obj_size > PTRDIFF_MAX)) {
        return xtc__fail(XTC_E_RANGE, call, "no object can be that large");
    }
    if (XTC_UNLIKELY(mode >= mgr->n_modes)) {
        (void)xtc__fail_with(XTC_E_INVAL, call, "mode %" PRId64 " is not among the %" PRIu64,
                             (uint64_t)(int64_t)(int)mode, mgr->n_modes);
        return XTC_E_INVAL;
    }
    return XTC_OK;
}

static inline int lm_unlock_and_fail(struct xtc__lm_partition *partition, int code,
                                     const char *call, const char *cause) {
    xtc__waitq_unlock(&partition->queue);
    return xtc__fail(code, call, cause);
}

/* Looks up the locker, the object and the hold. On success the partition is left locked. */
static inline int lm_open(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj,
                          size_t obj_size, bool must_hold, struct xtc__lm_target *target) {
    target->name = xtc__lm_name_of(obj, obj_size);
    target->partition = xtc__lm_partition_of(mgr, target->name.hash);
    target->locker = xtc__lm_locker_find(mgr, token);
    xtc__waitq_lock(&target->partition->queue);
    if (XTC_UNLIKELY(!xtc__lm_locker_is(target->locker, token))) {
        xtc__waitq_unlock(&target->partition->queue);
        return xtc__lm_fail_stale(call);
    }
    target->object = xtc__lm_object_find(target->partition, &target->name);
    target->own = target->object != NULL
                      ? xtc__lm_hold_find(target->partition, target->object, target->locker)
                      : NULL;
    if (XTC_UNLIKELY(must_hold && target->own == NULL)) {
        return lm_unlock_and_fail(target->partition, XTC_E_INVAL, call,
                                  "the locker does not hold the object");
    }
    return XTC_OK;
}

static int lm_ask_again(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_name *name,
                        unsigned mode, struct xtc__lm_retry *retry);

/*
 * Waits for a request, and makes it again each time it is passed over. Call it with the partition's
 * lock, which it releases.
 */
static int lm_wait(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                   unsigned mode, struct xtc__list *before, int64_t timeout_ns) {
    struct xtc__lm_retry retry = {
        .token = xtc__lm_locker_token(target->locker),
        .deadline_ns = xtc__deadline_after(timeout_ns),
        .n_failures = XTC_LOAD(&target->locker->n_failures, RELAXED),
    };
    struct xtc__task *fiber = xtc__current_fiber();
    struct xtc__cleanup cleanup = {0};
    int rc;

    xtc__lm_ref(mgr);
    xtc__cleanup_push(fiber, &cleanup, xtc__lm_unref, mgr);
    rc = xtc__lm_sleep(call, mgr, target, mode, before, &retry);
    while (rc == XTC__LM_ASK_AGAIN) {
        rc = lm_ask_again(call, mgr, &target->name, mode, &retry);
    }
    xtc__cleanup_pop(fiber, &cleanup);
    xtc__lm_unref(mgr);
    return rc;
}

/*
 * Grants, queues or fails a request for an object that somebody holds. Call it with the partition's
 * lock, which it releases. `retry` is NULL unless the request has waited before.
 */
XTC_NOINLINE static int lm_join(const char *call, xtc_lockmgr_t *mgr,
                                const struct xtc__lm_target *found, unsigned mode,
                                int64_t timeout_ns, struct xtc__lm_retry *retry) {
    struct xtc__lm_target target = *found;
    struct xtc__list *before = xtc__lm_place(mgr, target.object, target.own, mode);

    if (before != NULL && !xtc__has_expired(timeout_ns)) {
        return retry == NULL ? lm_wait(call, mgr, found, mode, before, timeout_ns)
                             : xtc__lm_sleep(call, mgr, found, mode, before, retry);
    }
    if (before != NULL) {
        xtc__lm_poll_and_unlock(target.partition);
        return xtc__fail(XTC_E_AGAIN, call, "another locker holds or awaits a conflicting mode");
    }
    if (target.own != NULL) {
        xtc__lm_hold_extend(mgr, target.partition, target.own, mode);
    } else {
        xtc__lm_hold_start(target.partition, xtc__lm_hold_take(target.partition, xtc__current()),
                           target.object, target.locker, mode);
    }
    xtc__waitq_unlock(&target.partition->queue);
    return XTC_OK;
}

static bool lm_is_weaker(const xtc_lockmgr_t *mgr, unsigned mode, const struct xtc__lm_hold *hold) {
    uint32_t blocked = xtc__lm_hold_blocks(mgr, hold);

    return (mgr->blocks[mode] & ~blocked) == 0 && mgr->blocks[mode] != blocked &&
           (hold->modes >> mode & 1) == 0;
}

/*
 * The slow path of the checkpoint. It may yield, and fails if the manager is destroyed meanwhile.
 */
static int lm_checkpoint(const char *call, xtc_lockmgr_t *mgr, struct xtc__task *task) {
    bool destroyed;
    int rc;

    xtc__lm_ref(mgr);
    rc = xtc__checkpoint_holding(call, task, xtc__lm_unref, mgr);
    if (rc != XTC_OK) {
        return rc;
    }
    destroyed = XTC_LOAD(&mgr->destroyed, RELAXED);
    xtc__lm_unref(mgr);
    return destroyed ? xtc__lm_fail_destroyed(call) : XTC_OK;
}

static inline bool lm_checkpoint_passes(struct xtc__task *task) {
    return task == NULL || task->fiber == NULL || xtc__checkpoint_passes(task);
}

/*
 * Grants an object that nobody holds. The partition must have the spares for that. Call it with the
 * partition's lock, which it releases.
 */
static inline int lm_take(const struct xtc__lm_target *target, const struct xtc__task *task,
                          unsigned mode) {
    struct xtc__lm_partition *partition = target->partition;

    xtc__lm_hold_start(partition, xtc__lm_hold_take(partition, task),
                       xtc__lm_object_add(partition, &target->name), target->locker, mode);
    xtc__waitq_unlock(&partition->queue);
    return XTC_OK;
}

static inline int lm_acquire(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token,
                             const void *obj, size_t obj_size, unsigned mode, int64_t timeout_ns,
                             bool is_upgrade, struct xtc__lm_retry *retry) {
    struct xtc__task *task = xtc__current();
    int rc = lm_check_request(call, mgr, obj, obj_size, mode);
    struct xtc__lm_target target;

    if (rc == XTC_OK && retry == NULL && !lm_checkpoint_passes(task)) {
        rc = lm_checkpoint(call, mgr, task);
    }
    while (rc == XTC_OK &&
           (rc = lm_open(call, mgr, token, obj, obj_size, is_upgrade, &target)) == XTC_OK) {
        struct xtc__lm_partition *partition = target.partition;
        size_t new_name_size = target.object == NULL ? obj_size : 0;

        if (XTC_UNLIKELY(XTC_LOAD(&target.locker->is_waiting, RELAXED))) {
            xtc__waitq_unlock(&partition->queue);
            return xtc__lm_fail_waiting(call);
        }
        if (is_upgrade && lm_is_weaker(mgr, mode, target.own)) {
            return lm_unlock_and_fail(partition, XTC_E_INVAL, call,
                                      "the mode is weaker than the lock");
        }
        if (XTC_UNLIKELY(!xtc__lm_is_user(target.locker, task))) {
            xtc__waitq_unlock(&partition->queue);
            rc = xtc__lm_tie(call, mgr, token, false);
        } else if (XTC_UNLIKELY(!xtc__lm_has_spares(partition, new_name_size))) {
            rc = xtc__lm_restock(call, partition, new_name_size);
        } else if (target.object != NULL) {
            /* Passing a copy lets the compiler keep `target` in registers on the other path. */
            struct xtc__lm_target found = target;

            return lm_join(call, mgr, &found, mode, timeout_ns, retry);
        } else {
            return lm_take(&target, task, mode);
        }
    }
    return rc;
}

XTC_NOINLINE static int lm_get(xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj,
                               size_t obj_size, unsigned mode, int64_t timeout_ns,
                               const char *call) {
    return lm_acquire(call, mgr, token, obj, obj_size, mode, timeout_ns, false, NULL);
}

static int lm_upgrade(xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj, size_t obj_size,
                      unsigned mode, int64_t timeout_ns, const char *call) {
    return lm_acquire(call, mgr, token, obj, obj_size, mode, timeout_ns, true, NULL);
}

static int lm_ask_again(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_name *name,
                        unsigned mode, struct xtc__lm_retry *retry) {
    return lm_acquire(call, mgr, retry->token, name->bytes, name->size, mode, XTC_FOREVER, false,
                      retry);
}

XTC_NOINLINE static int lm_put(xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj,
                               size_t obj_size, const char *call) {
    int rc = lm_check_request(call, mgr, obj, obj_size, 0);
    struct xtc__lm_deferred deferred = {0};
    struct xtc__lm_target target;

    if (rc != XTC_OK || (rc = lm_open(call, mgr, token, obj, obj_size, true, &target)) != XTC_OK) {
        return rc;
    }
    xtc__lm_hold_end(mgr, target.partition, target.own, &deferred);
    xtc__lm_unlock_and_run_deferred(target.partition, &deferred);
    return XTC_OK;
}

static int lm_downgrade(xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj, size_t obj_size,
                        unsigned mode, const char *call) {
    int rc = lm_check_request(call, mgr, obj, obj_size, mode);
    struct xtc__lm_deferred deferred = {0};
    struct xtc__lm_target target;

    if (rc != XTC_OK || (rc = lm_open(call, mgr, token, obj, obj_size, true, &target)) != XTC_OK) {
        return rc;
    }
    if ((mgr->blocks[mode] & ~xtc__lm_hold_blocks(mgr, target.own)) != 0) {
        return lm_unlock_and_fail(target.partition, XTC_E_INVAL, call,
                                  "the mode blocks something that the lock does not");
    }
    if (xtc__lm_is_blocked(mgr, target.object, target.own, mode)) {
        return lm_unlock_and_fail(target.partition, XTC_E_AGAIN, call,
                                  "another holder blocks the mode");
    }
    xtc__lm_hold_replace(target.own, target.own->modes, mode);
    xtc__lm_promote(mgr, target.object, &deferred);
    xtc__lm_unlock_and_run_deferred(target.partition, &deferred);
    return XTC_OK;
}

/*
 * The fast paths below handle a short name when nobody has to wait. They leave all other cases, and
 * every error, to the general functions above, and so need little stack.
 */

/*
 * Does what lm_open() does, but does not look up `own` or set an error. It returns false, with the
 * partition unlocked, if the partition's lock is busy or the token is stale.
 */
static inline bool lm_open_quickly(xtc_lockmgr_t *mgr, xtc_locker_t token, const void *obj,
                                   size_t obj_size, struct xtc__lm_target *target) {
    target->name = xtc__lm_name_of(obj, obj_size);
    target->partition = xtc__lm_partition_of(mgr, target->name.hash);
    target->locker = xtc__lm_locker_find(mgr, token);
    if (!xtc__spin_try_lock(&target->partition->queue.lock, XTC__RANK_WAITQ)) {
        return false;
    }
    if (XTC_UNLIKELY(!xtc__lm_locker_is(target->locker, token))) {
        xtc__waitq_unlock(&target->partition->queue);
        return false;
    }
    target->object = xtc__lm_object_find(target->partition, &target->name);
    return true;
}

static inline bool lm_is_short(const xtc_lockmgr_t *mgr, const void *obj, size_t obj_size) {
    return XTC_LIKELY(mgr != NULL && obj != NULL && obj_size != 0 &&
                      obj_size <= XTC__LM_SHORT_NAME);
}

int xtc_lock_get(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size,
                 xtc_lock_mode_t mode, int64_t timeout_ns) {
    struct xtc__task *task = xtc__current();
    struct xtc__lm_target target;

    if (XTC_LIKELY(lm_is_short(mgr, obj, obj_size) && (unsigned)mode < mgr->n_modes &&
                   lm_checkpoint_passes(task) &&
                   lm_open_quickly(mgr, locker, obj, obj_size, &target))) {
        if (XTC_LIKELY(
                !XTC_LOAD(&target.locker->is_waiting, RELAXED) &&
                xtc__lm_is_user(target.locker, task) &&
                xtc__lm_has_spares(target.partition, target.object == NULL ? obj_size : 0))) {
            if (XTC_UNLIKELY(target.object != NULL)) {
                struct xtc__lm_target found = target;

                found.own = xtc__lm_hold_find(found.partition, found.object, found.locker);
                return lm_join(__func__, mgr, &found, mode, timeout_ns, NULL);
            }
            return lm_take(&target, task, mode);
        }
        xtc__waitq_unlock(&target.partition->queue);
    }
    return lm_get(mgr, locker, obj, obj_size, mode, timeout_ns, __func__);
}

int xtc_lock_put(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size) {
    struct xtc__lm_target target;

    if (XTC_LIKELY(lm_is_short(mgr, obj, obj_size) &&
                   lm_open_quickly(mgr, locker, obj, obj_size, &target))) {
        struct xtc__lm_partition *partition = target.partition;
        struct xtc__lm_object *object = target.object;
        struct xtc__lm_deferred deferred = {0};

        if (XTC_LIKELY(object != NULL && object->wanted.modes == 0 &&
                       (target.own = xtc__lm_hold_find(partition, object, target.locker)) !=
                           NULL)) {
            xtc__lm_hold_remove(partition, &target.locker->shares[partition->index], target.own,
                                &deferred);
            if (XTC_LIKELY(object->held.modes == 0)) {
                xtc__lm_object_remove(partition, object, &deferred);
            }
            xtc__waitq_unlock(&partition->queue);
            if (XTC_UNLIKELY(deferred.garbage != NULL)) {
                xtc__lm_chain_free(deferred.garbage);
            }
            return XTC_OK;
        }
        xtc__waitq_unlock(&partition->queue);
    }
    return lm_put(mgr, locker, obj, obj_size, __func__);
}

int xtc_lock_upgrade(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size,
                     xtc_lock_mode_t mode) {
    return lm_upgrade(mgr, locker, obj, obj_size, mode, XTC_FOREVER, __func__);
}

int xtc_lock_downgrade(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size,
                       xtc_lock_mode_t mode) {
    return lm_downgrade(mgr, locker, obj, obj_size, mode, __func__);
}

static int lm_perform(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token,
                      const xtc_lock_req_t *req) {
    switch (req->op) {
    case XTC_LOCK_OP_GET:
        return lm_get(mgr, token, req->obj, req->obj_size, req->mode, req->timeout_ns, call);
    case XTC_LOCK_OP_PUT:
        return lm_put(mgr, token, req->obj, req->obj_size, call);
    case XTC_LOCK_OP_PUT_ALL:
        return xtc__lm_release_all(call, mgr, token);
    case XTC_LOCK_OP_UPGRADE:
        return lm_upgrade(mgr, token, req->obj, req->obj_size, req->mode, req->timeout_ns, call);
    case XTC_LOCK_OP_DOWNGRADE:
        return lm_downgrade(mgr, token, req->obj, req->obj_size, req->mode, call);
    default:
        return xtc__fail(XTC_E_INVAL, call, "there is no such operation");
    }
}

int xtc_lock_vec(xtc_lockmgr_t *mgr, xtc_locker_t locker, xtc_lock_req_t *reqs, int n, int *done) {
    struct xtc__task *fiber = xtc__current_fiber();
    struct xtc__cleanup cleanup = {0};
    int unwanted, rc = XTC_OK;

    done = done != NULL ? done : &unwanted;
    *done = 0;
    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    if (n < 0 || (reqs == NULL && n != 0)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the requests are NULL, or their number below 0");
    }
    xtc__runtime_enter();
    /* The manager may be destroyed after one request is granted and before the next is made. */
    xtc__lm_ref(mgr);
    xtc__cleanup_push(fiber, &cleanup, xtc__lm_unref, mgr);
    while (*done < n && rc == XTC_OK) {
        rc = XTC_LOAD(&mgr->destroyed, RELAXED) ? xtc__lm_fail_destroyed(__func__)
                                                : lm_perform(__func__, mgr, locker, &reqs[*done]);
        *done += rc == XTC_OK;
    }
    xtc__cleanup_pop(fiber, &cleanup);
    xtc__lm_unref(mgr);
    return rc;
}

static xtc_lockmgr_holder_t lm_describe(const xtc_lockmgr_t *mgr, const struct xtc__lm_hold *hold) {
    return (xtc_lockmgr_holder_t){
        .who = {.pid = hold->by_process ? hold->task_id : XTC_PID_NONE,
                .task = (xtc_task_t *)(uintptr_t)hold->task_id,
                .exclusive = (xtc__lm_hold_blocks(mgr, hold) & hold->modes) != 0},
        .locker = xtc__lm_locker_token(hold->locker),
        .mode = (xtc_lock_mode_t)hold->latest_mode,
        .modes = hold->modes};
}

int xtc_lockmgr_holders(xtc_lockmgr_t *mgr, const void *obj, size_t obj_size,
                        xtc_lockmgr_holder_t *out, int cap) {
    int rc = lm_check_request(__func__, mgr, obj, obj_size, 0), n_holders = 0;
    struct xtc__lm_partition *partition;
    struct xtc__lm_object *object;
    struct xtc__lm_name name;

    if (rc != XTC_OK) {
        return rc;
    }
    if (cap < 0 || (out == NULL && cap != 0)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL, or its capacity below 0");
    }
    name = xtc__lm_name_of(obj, obj_size);
    partition = xtc__lm_partition_of(mgr, name.hash);
    xtc__waitq_lock(&partition->queue);
    object = xtc__lm_object_find(partition, &name);
    if (object != NULL) {
        XTC_LIST_EACH(node, &object->holds) {
            if (n_holders < cap) {
                out[n_holders] =
                    lm_describe(mgr, XTC_CONTAINER_OF(node, struct xtc__lm_hold, in_object));
            }
            n_holders++;
        }
    }
    xtc__waitq_unlock(&partition->queue);
    return n_holders;
}
