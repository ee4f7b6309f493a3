/* Creating, cancelling and joining a group. */
#include "xtc/group/group.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "xtc/base/report.h"

/* A cancel takes this many children at a time, so that it never holds the lock for long. */
enum { GROUP_KILL_BATCH = XTC_CAPACITY(32, 2) };

XTC_COLD int xtc__group_fail_stale(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "this is not a group, or it has been joined");
}

/* ---- Cancelling ---- */

/* Moves some children from `running` to `cancelled`, and returns how many. */
static size_t group_take_batch(struct xtc__group *group, xtc_pid_t pids[GROUP_KILL_BATCH]) {
    size_t count = 0;

    while (count < GROUP_KILL_BATCH && !xtc__list_empty(&group->running)) {
        struct xtc__list *link = group->running.next;

        xtc__list_remove(link);
        xtc__list_append(&group->cancelled, link);
        pids[count++] = XTC_CONTAINER_OF(link, struct xtc__group_child, link)->pid;
    }
    return count;
}

void xtc__group_cancel(struct xtc__group *group, uint64_t kill) {
    const uint64_t token = group->live_token;
    xtc_pid_t pids[GROUP_KILL_BATCH];

    if ((kill & XTC__STATE_KILL_FORCED) != 0) {
        XTC_POKE(&group->kill, kill);
        xtc__list_splice(&group->running, &group->cancelled);
    } else if (group->kill == 0) {
        XTC_POKE(&group->kill, kill);
    }
    group->n_children_waiting = 0;
    xtc__waitq_unlock_and_wake_all(&group->queue, XTC__GROUP_CANCELLED);
    for (size_t count = GROUP_KILL_BATCH; count == GROUP_KILL_BATCH;) {
        xtc__waitq_lock(&group->queue);
        count = XTC_PEEK(&group->live_token) == token ? group_take_batch(group, pids) : 0;
        kill = count != 0 ? group->kill : 0;
        xtc__waitq_unlock(&group->queue);
        for (size_t i = 0; i < count; i++) {
            (void)xtc__proc_kill(pids[i], kill);
        }
    }
}

int xtc_group_cancel(xtc_group_t *handle) {
    struct xtc__group *group = xtc__group_find((uintptr_t)handle);

    if (group == NULL) {
        return xtc__group_fail_stale(__func__);
    }
    xtc__waitq_lock(&group->queue);
    if (XTC_LOAD(&group->live_token, ACQUIRE) != (uintptr_t)handle) {
        xtc__waitq_unlock(&group->queue);
        return xtc__group_fail_stale(__func__);
    }
    xtc__group_cancel(group, xtc__state_kill(XTC_E_ABORTED));
    return XTC_OK;
}

/* ---- Joining ---- */

static void group_add_blockers(struct xtc__list *children, xtc_proc_detail_t *out) {
    for (struct xtc__list *link = children->next;
         link != children && out->n_blockers < XTC_BLOCKERS_MAX; link = link->next) {
        xtc_pid_t pid = XTC_CONTAINER_OF(link, struct xtc__group_child, link)->pid;

        if (pid != out->info.pid) {
            out->blockers[out->n_blockers++] = pid;
        }
    }
}

bool xtc__group_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    uint64_t token = waiter->wait.object;
    struct xtc__group *group = xtc__group_find(token);
    char number[24];

    if (!xtc__spin_try_out_of_order(&group->queue.lock)) {
        return false;
    }
    (void)snprintf(number, sizeof number, "%#" PRIx64, token);
    if (XTC_PEEK(&group->live_token) == token) {
        const char *name = group->child_opts.name;

        (void)snprintf(out->wait_text, sizeof out->wait_text, "%s (%zu %s)",
                       name != NULL ? name : number, group->n_places,
                       group->kill != 0 ? "cancelled" : "running");
        group_add_blockers(&group->running, out);
        group_add_blockers(&group->cancelled, out);
    } else {
        memcpy(out->wait_text, number, sizeof number);
    }
    xtc__spin_unlock_out_of_order(&group->queue.lock);
    return true;
}

/*
 * Cancels a group for its owner, who is waiting in the join. Returns true if nothing had cancelled
 * it before.
 */
static bool group_cancel_from_join(struct xtc__group *group, uint64_t kill) {
    bool is_first;

    xtc__waitq_lock(&group->queue);
    is_first = group->kill == 0;
    if (group->live_token != 0) {
        xtc__group_cancel(group, kill);
    } else {
        xtc__waitq_unlock(&group->queue);
    }
    return is_first;
}

/* An owner that is ending does this before it waits, as one group may depend on another. */
static void group_cancel_all(struct xtc__task *owner) {
    XTC_LIST_EACH(link, &owner->locals->groups) {
        (void)group_cancel_from_join(XTC_CONTAINER_OF(link, struct xtc__group, in_owner),
                                     xtc__state_kill(XTC_E_ABORTED));
    }
}

/*
 * Waits until the group is closed. The owner's kill or deadline is passed on to the children, and
 * so is a forced kill that comes later. Returns true if anything else had cancelled the group.
 */
static bool group_await(struct xtc__group *group, struct xtc__task *owner) {
    static const struct xtc__wait_ops ops = {.describe = xtc__group_describe_wait};
    struct xtc__waiter waiter;
    bool is_first;

    (void)xtc__waiter_init(&waiter);
    xtc__waitq_lock(&group->queue);
    if (group->n_places == 0) {
        XTC_POKE(&group->live_token, 0);
        xtc__waitq_unlock(&group->queue);
        return group->kill != 0;
    }
    waiter.wait = (struct xtc__wait_desc){XTC_WAITS_JOIN, &ops, group->live_token, 0};
    group->joiner = &waiter;
    xtc__waitq_unlock(&group->queue);
    if (XTC_LIKELY(xtc__wait(&waiter, XTC_NEVER) == XTC_OK)) {
        return XTC_PEEK(&group->kill) != 0;
    }
    is_first = group_cancel_from_join(
        group, xtc__state_kill(xtc__deadline_is_due(owner) ? XTC_E_DEADLINE : XTC_E_ABORTED));
    if (xtc__kill_is_fatal(owner)) {
        group_cancel_all(owner);
    }
    if (!xtc__wait_unless_forced(&waiter)) {
        (void)group_cancel_from_join(group, xtc__state_forced_kill(XTC_E_ABORTED));
        xtc__wait_uninterruptibly(&waiter);
    }
    return !is_first;
}

static void group_free(struct xtc__group *group, struct xtc__locals *locals) {
    xtc__list_remove(&group->in_owner);
    if (xtc__list_empty(&locals->groups)) {
        locals->lent_from = NULL;
    }
    if (XTC_UNLIKELY(group->cause != NULL || group->child_opts.name != NULL)) {
        xtc_free(group->cause);
        xtc_free((char *)(uintptr_t)group->child_opts.name);
    }
    xtc__slot_free(XTC__SLOTS_GROUPS, sizeof *group, group);
}

XTC_COLD static int group_refuse_join(const char *call, const struct xtc__group *group,
                                      uint64_t token) {
    if (group == NULL || XTC_PEEK(&group->live_token) != token) {
        return xtc__group_fail_stale(call);
    }
    return xtc__group_has_child(group, xtc__current())
               ? xtc__fail(XTC_E_DEADLK, call, "a child cannot join its own group")
               : xtc__fail(XTC_E_INVAL, call, "only the process that made a group may join it");
}

int xtc_group_join(xtc_group_t *handle) {
    struct xtc__group *group = xtc__group_find((uintptr_t)handle);
    struct xtc__task *self = xtc__current_fiber();
    bool was_cancelled;
    int result;

    if (XTC_UNLIKELY(group == NULL || !xtc__group_is_owned_by(group, (uintptr_t)handle, self))) {
        return group_refuse_join(__func__, group, (uintptr_t)handle);
    }
    was_cancelled = group_await(group, self);
    result = group->result;
    if (XTC_UNLIKELY(result != 0)) {
        (void)xtc__fail_now(result, 0, __func__, "%s",
                            group->cause != NULL ? group->cause : "a child failed");
    }
    group_free(group, self->locals);
    if (result == 0 && !was_cancelled) {
        return xtc__checkpoint(__func__, self);
    }
    return xtc__kill_is_fatal(self) ? xtc__kill_deliver(__func__, self) : result;
}

XTC_COLD static void group_report_missing_join(const struct xtc__task *owner,
                                               const struct xtc__group *group) {
    const char *name = group->child_opts.name;
    char who[384] = "";

    xtc__proc_describe(owner, who, sizeof who);
    xtc__report("%s returned without joining %s%s, whose children are cancelled; call "
                "xtc_group_join() before the function that made it returns",
                who, name != NULL ? "the group " : "a group", name != NULL ? name : "");
}

static void group_end_all(struct xtc__task *owner, bool has_returned) {
    struct xtc__list *groups = &owner->locals->groups;

    xtc__exit_if_forked();
    XTC_LIST_EACH(link, groups) {
        if (has_returned) {
            group_report_missing_join(owner, XTC_CONTAINER_OF(link, struct xtc__group, in_owner));
        }
    }
    group_cancel_all(owner);
    while (!xtc__list_empty(groups)) {
        struct xtc__group *group = XTC_CONTAINER_OF(groups->prev, struct xtc__group, in_owner);

        (void)group_await(group, owner);
        group_free(group, owner->locals);
    }
}

/* ---- Creating ---- */

/* Checks the options, and copies the name if there is one. */
XTC_NOINLINE static int group_check_opts(const char *call, const xtc_group_opts_t *opts,
                                         char **name) {
    size_t bytes = opts->name != NULL ? strnlen(opts->name, XTC_PROC_NAME_MAX + 1) + 1 : 1;
    int stack_class;

    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if ((stack_class = xtc__stack_class(call, opts->stack_size)) < 0) {
        return stack_class;
    }
    if (bytes > XTC_PROC_NAME_MAX + 1) {
        return xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    if (bytes > 1) {
        if ((*name = xtc__alloc(call, bytes)) == NULL) {
            return XTC_E_NOMEM;
        }
        memcpy(*name, opts->name, bytes);
    }
    return XTC_OK;
}

/* It takes no lock. The holder of a stale token reads nothing but `live_token` and `owner`. */
static void group_init(struct xtc__group *group, struct xtc__task *owner,
                       const xtc_group_opts_t *opts, const char *name) {
    xtc__list_init(&group->queue.sleepers);
    xtc__list_init(&group->running);
    xtc__list_init(&group->cancelled);
    group->n_places = group->n_children_waiting = group->n_started = 0;
    group->joiner = NULL;
    group->result = 0;
    group->cause = NULL;
    group->last_moved = NULL;
    group->loop = XTC_LOAD(&owner->loop, RELAXED);
    group->child_opts =
        (struct xtc__child_opts){&xtc__group_child_class, name, opts->stack_size, owner->daemon};
    group->limit = opts->limit;
    group->server = xtc__group_server_of(owner);
    group->keep_going = opts->keep_going != 0;
    group->spreads = opts->same_loop == 0 && group->loop->has_peers;
    XTC_POKE(&group->kill, 0);
    XTC_POKE(&group->owner, owner->id);
    XTC_STORE(&group->live_token, group->slot.token, RELEASE);
}

XTC_NOINLINE int xtc_group_create(const xtc_group_opts_t *opts, xtc_group_t **out) {
    static const xtc_group_opts_t defaults;
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__locals *locals;
    struct xtc__group *group;
    char *name = NULL;
    void *slot = NULL;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if (self == NULL || self->task.fiber == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    if ((locals = xtc__locals_of(__func__, &self->task)) == NULL) {
        return XTC_E_NOMEM;
    }
    if ((opts != NULL && (rc = group_check_opts(__func__, opts, &name)) != XTC_OK) ||
        (rc = xtc__slot_alloc(XTC__SLOTS_GROUPS, sizeof *group, XTC__GROUP_TOKEN_TAG, __func__,
                              &slot)) != XTC_OK) {
        xtc_free(name);
        return rc;
    }
    group = slot;
    group_init(group, &self->task, opts != NULL ? opts : &defaults, name);
    xtc__list_append(&locals->groups, &group->in_owner);
    locals->end_groups = group_end_all;
    xtc__group_lend_stack(locals);
    *out = (xtc_group_t *)(uintptr_t)group->slot.token;
    return XTC_OK;
}
