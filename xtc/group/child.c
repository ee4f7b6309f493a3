/*
 * A group's child, from its spawn to its end.
 *
 * On an executor a child is migratable until it starts, and pinned from then on. It is queued on
 * its spawner's loop, where it runs soonest if it is short, and an idle peer steals it if that loop
 * stays busy. Children that wait at once would all start on that one loop, and so never run in
 * parallel. A child that finds earlier ones still alive therefore moves to the next loop, if that
 * one is free.
 */
#include <stdio.h>
#include <string.h>

#include "xtc/group/group.h"
#include "xtc/sched/span.h"

enum { CHILD_CAUSE_BYTES = 256 };

/* A spawner that waits for a place. */
struct child_spawner {
    struct xtc__sleeper sleeper;
    bool is_child;
};

/* ---- Places ---- */

static int child_fail_cancelled(const char *call) {
    return xtc__fail(XTC_E_ABORTED, call, "the group has been cancelled");
}

/* Waits for a place. Call it with the group's lock, which it releases. */
static int child_await_place(const char *call, struct xtc__group *group) {
    static const struct xtc__wait_ops ops = {.withdraw = xtc__waitq_withdraw,
                                             .describe = xtc__group_describe_wait};
    struct child_spawner self = {.is_child = xtc__group_has_child(group, xtc__current())};
    bool is_endless = self.is_child && group->n_children_waiting + 1 == group->n_places;
    int rc;

    if (is_endless || !xtc__waiter_init(&self.sleeper.waiter)) {
        size_t limit = group->limit;

        xtc__waitq_unlock(&group->queue);
        return !is_endless ? xtc__fail_cannot_wait(call)
                           : xtc__fail_with(XTC_E_DEADLK, call,
                                            "the group is at its limit of %" PRIu64
                                            ", and every child is waiting to spawn another",
                                            limit, 0);
    }
    self.sleeper.waiter.wait =
        (struct xtc__wait_desc){XTC_WAITS_GROUP_ROOM, &ops, group->live_token, 0};
    group->n_children_waiting += self.is_child;
    xtc__list_append(&group->queue.sleepers, &self.sleeper.waiter.link);
    rc = xtc__waitq_sleep(&group->queue, &self.sleeper, XTC_NEVER);
    if (rc != XTC_OK) {
        group->n_children_waiting -= self.is_child;
        xtc__waitq_unlock(&group->queue);
        return xtc__wait_fail(call, rc);
    }
    return self.sleeper.verdict == XTC__GROUP_HAS_PLACE ? XTC_OK : child_fail_cancelled(call);
}

XTC_NOINLINE static int child_take_place(const char *call, struct xtc__group *group,
                                         uint64_t token) {
    struct xtc__task *self = xtc__current_fiber();
    bool is_late = self != NULL && xtc__deadline_is_due(self);
    bool is_live;

    xtc__waitq_lock(&group->queue);
    is_live = XTC_LOAD(&group->live_token, ACQUIRE) == token;
    if (!is_live || group->kill != 0) {
        xtc__waitq_unlock(&group->queue);
        return is_live ? child_fail_cancelled(call) : xtc__group_fail_stale(call);
    }
    if (group->limit != 0 && is_late) {
        xtc__waitq_unlock(&group->queue);
        return xtc__abort_deliver(call, self);
    }
    if (group->limit != 0 && group->n_places == group->limit) {
        return child_await_place(call, group);
    }
    group->n_places++;
    xtc__waitq_unlock(&group->queue);
    return XTC_OK;
}

/* Gives up a place, and releases the group's lock. The group may be gone as soon as it is free. */
XTC_INLINE void child_leave_place(struct xtc__group *group) {
    struct xtc__sleeper *next = xtc__waitq_first(&group->queue);

    if (XTC_UNLIKELY(next != NULL)) {
        struct xtc__wake_list wakes = {0};

        group->n_children_waiting -=
            XTC_CONTAINER_OF(next, struct child_spawner, sleeper)->is_child;
        xtc__wake_list_unlink_and_add(&wakes, next, XTC__GROUP_HAS_PLACE);
        xtc__waitq_unlock_and_wake(&group->queue, &wakes);
    } else if (--group->n_places == 0 && group->joiner != NULL) {
        struct xtc__wakeup wakeup;

        XTC_POKE(&group->live_token, 0);
        wakeup = xtc__waiter_grant(group->joiner, 1);
        xtc__waitq_unlock(&group->queue);
        xtc__wakeup_send_quickly(wakeup);
    } else {
        xtc__waitq_unlock(&group->queue);
    }
}

static void child_give_place_back(struct xtc__group *group) {
    xtc__waitq_lock(&group->queue);
    child_leave_place(group);
}

int xtc__group_await_room(const char *call, struct xtc__group *group) {
    int rc = child_take_place(call, group, group->slot.token);

    if (rc == XTC_OK) {
        child_give_place_back(group);
    }
    return rc;
}

/* ---- The child's own life ---- */

/* Returns the loop on which a child that is about to start should stay. */
static struct xtc_loop *child_choose_loop(struct xtc__group *group, struct xtc__task *task) {
    size_t n_earlier = XTC_FETCH_ADD(&group->n_started, 1, RELAXED);
    struct xtc_loop *here = XTC_LOAD(&task->loop, RELAXED);
    struct xtc_exec *exec = here->exec;
    struct xtc_loop *next;
    struct xtc__task *running;

    if (XTC_LIKELY(n_earlier == 0) || here != task->home) {
        return here;
    }
    next = &exec->loops[((size_t)here->index + n_earlier) % (size_t)exec->n_loops];
    running = XTC_PEEK(&next->current);
    if (running != NULL && running != XTC_PEEK(&group->last_moved)) {
        return here;
    }
    XTC_POKE(&group->last_moved, task);
    return next;
}

static void child_main(void *arg) {
    struct xtc__group_child *child = arg;
    struct xtc__task *task = xtc__current();

    XTC_POKE(&task->fn.proc, (xtc_proc_fn)(void (*)(void))child->fn); /* for inspection to show */
    if (task->migratable) {
        child->is_counted = true;
        xtc__fiber_pin(task, child_choose_loop(child->group, task));
    }
    if (child->deadline_ns != XTC_NEVER) {
        xtc__time_limit_set(task, (struct xtc__time_limit){child->deadline_ns, 0});
    }
    if (XTC_UNLIKELY(child->span != NULL)) {
        child->span->ops->borrow(task, child->span, false);
        child->span = NULL;
    }
    /* No call may follow this one: it would overwrite frames that are lent to a nested group. */
    child->result = child->fn(child->arg);
}

/* Returns the text of a child's failure, or NULL if there is no memory for it. */
static char *child_explain(const struct xtc__task *task, int result) {
    const struct xtc__group_child *child = task->arg;
    bool has_cause =
        task->fiber != NULL && task->fiber->error.call != NULL && task->fiber->error.code == result;
    char *text = xtc_malloc(CHILD_CAUSE_BYTES);
    char who[96] = "";

    if (text != NULL) {
        xtc__proc_describe(task, who, sizeof who);
        (void)snprintf(text, CHILD_CAUSE_BYTES, "%s %s %d%s%s", who,
                       result == child->result ? "returned" : "ended with reason", result,
                       has_cause ? ": " : "", has_cause ? xtc_last_error() : "");
    }
    return text;
}

/* Makes a child's failure the group's result, unless a failure or a cancel has come before it. */
XTC_COLD static void child_fail(const struct xtc__task *task, int result) {
    struct xtc__group_child *child = task->arg;
    struct xtc__group *group = child->group;
    char *cause = child_explain(task, result);
    bool is_first;

    xtc__waitq_lock(&group->queue);
    is_first = group->result == 0 && group->kill == 0;
    if (is_first) {
        group->result = result;
        group->cause = cause;
    }
    if (is_first && !group->keep_going) {
        xtc__list_remove(&child->link); /* so that the cancel spares the child itself */
        xtc__list_append(&group->cancelled, &child->link);
        xtc__group_cancel(group,
                          xtc__state_kill(result == XTC_E_DEADLINE ? result : XTC_E_ABORTED));
    } else {
        xtc__waitq_unlock(&group->queue);
    }
    xtc_free(is_first ? NULL : cause);
}

/*
 * Passes a failure on to the group. That comes before the child's hooks run and its locks are
 * poisoned, as either may make a sibling fail with an error that is only a consequence.
 */
static inline void child_ending(struct xtc__task *task) {
    const struct xtc__group_child *child = task->arg;
    int result = child->result;

    if (XTC_LIKELY(result == 0) || (result == XTC_E_ABORTED && xtc__exits_by_kill(task))) {
        result = task->exit_reason;
    }
    if (XTC_UNLIKELY(result != 0) && XTC_PEEK(&child->group->kill) == 0) {
        child_fail(task, result);
    }
}

static inline void child_free(struct xtc__group_child *child) {
    if (XTC_UNLIKELY(child->span != NULL)) {
        child->span->ops->drop(child->span);
    }
    xtc__block_free(xtc__block_of(child));
}

static void child_ended(struct xtc__task *task) {
    struct xtc__group_child *child = task->arg;
    struct xtc__group *group = child->group;

    child_ending(task);
    xtc__proc_ended(task);
    task->scope &= XTC__SCOPE_SPAN;
    if (child->is_counted) {
        (void)XTC_FETCH_SUB(&group->n_started, 1, RELAXED);
    }
    xtc__waitq_lock(&group->queue);
    xtc__list_remove(&child->link);
    child_leave_place(group);
    child_free(child);
}

/* The group and its name last for as long as the child's mailbox is open. */
static void child_describe_parent(const struct xtc__task *task, xtc_proc_detail_t *out) {
    const struct xtc__group *group = ((const struct xtc__group_child *)task->arg)->group;
    const char *name = group->child_opts.name != NULL ? group->child_opts.name : "";

    out->parent = group->owner;
    out->group = group->slot.token;
    memcpy(out->group_name, name, strlen(name) + 1);
}

const struct xtc__fiber_class xtc__group_child_class = {
    .main = xtc__proc_main,
    .ending = child_ending,
    .ended = child_ended,
    .finish = xtc__task_reap,
    .describe = xtc__proc_describe,
    .describe_parent = child_describe_parent,
};

/* ---- Spawning ---- */

/* Returns the loop on which a new child is queued. In a simulation, the seed chooses. */
static inline struct xtc_loop *child_first_loop(const struct xtc__group *group) {
    struct xtc_loop *here = XTC_THREAD(loop);
    struct xtc_exec *exec = group->loop->exec;

    if (!group->spreads || here == NULL || here->exec != exec) {
        return group->loop;
    }
    return xtc__loop_is_simulated(here)
               ? &exec->loops[here->seam->random(&xtc__this_thread()->random_state) %
                              (unsigned)exec->n_loops]
               : here;
}

/* What a child is made of. `has_place` says whether the caller has taken its place already. */
struct child_plan {
    uintptr_t site;
    struct xtc_loop *loop;
    const struct xtc__child_opts *opts;
    int (*fn)(void *arg);
    void *arg;
    bool has_place;
};

XTC_INLINE int child_make(const char *call, struct xtc__group *group, struct child_plan plan,
                          struct xtc__proc **out) {
    struct xtc__task *self = xtc__current();
    const struct xtc__span *span = xtc__span_of(self);
    struct xtc__block *block = xtc__block_alloc(call, sizeof(struct xtc__group_child));
    struct xtc__group_child *child;
    uint64_t kill;
    int rc;

    if (XTC_UNLIKELY(block == NULL)) {
        return XTC_E_NOMEM;
    }
    child = xtc__block_data(block);
    child->group = group;
    child->fn = plan.fn;
    child->arg = plan.arg;
    child->deadline_ns = self != NULL ? xtc__deadline_in_force(self) : XTC_NEVER;
    child->result = 0;
    child->is_counted = false;
    child->span = span != NULL ? span->ops->lend(call, self) : NULL;
    rc = span != NULL && child->span == NULL
             ? XTC_E_NOMEM
             : xtc__proc_make_child(call, plan.site, plan.loop, child_main, child, plan.opts, out);
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        child_free(child);
        return rc;
    }
    XTC_POKE(&(*out)->task.migratable, group->spreads);
    child->pid = (*out)->task.id;
    xtc__waitq_lock(&group->queue);
    group->n_places += !plan.has_place;
    kill = group->kill;
    xtc__list_append(XTC_LIKELY(kill == 0) ? &group->running : &group->cancelled, &child->link);
    xtc__waitq_unlock(&group->queue);
    if (XTC_UNLIKELY(kill != 0)) {
        (void)xtc__proc_kill(child->pid, kill);
    }
    return XTC_OK;
}

int xtc__group_make_child(const char *call, uintptr_t site, struct xtc__group *group,
                          struct xtc_loop *loop, const char *name, int (*fn)(void *arg), void *arg,
                          struct xtc__proc **out) {
    struct xtc__child_opts opts = group->child_opts;

    opts.name = name;
    return child_make(call, group, (struct child_plan){site, loop, &opts, fn, arg, false}, out);
}

static inline int child_spawn(const char *call, uintptr_t site, struct xtc__group *group,
                              int (*fn)(void *arg), void *arg, bool has_place) {
    struct xtc_loop *loop = child_first_loop(group);
    struct xtc__proc *proc = NULL;
    int rc =
        child_make(call, group,
                   (struct child_plan){site, loop, &group->child_opts, fn, arg, has_place}, &proc);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    xtc__proc_start(proc);
    return XTC_OK;
}

/* A checkpoint that ignores the deadline, since only a group with a limit makes a spawn wait. */
static inline int child_checkpoint(const char *call, struct xtc__task *self) {
    if (self == NULL) {
        return XTC_OK;
    }
    if (XTC_UNLIKELY(--self->budget < 0)) {
        xtc__fiber_yield(self);
    }
    return XTC_UNLIKELY(xtc__kill_is_due(self)) ? xtc__kill_deliver(call, self) : XTC_OK;
}

XTC_NOINLINE int xtc_group_spawn(xtc_group_t *handle, int (*fn)(void *arg), void *arg) {
    uint64_t token = (uintptr_t)handle;
    struct xtc__group *group = xtc__group_find(token);
    struct xtc__task *self = xtc__current_fiber();
    int rc = child_checkpoint(__func__, self);
    bool is_owner, needs_place;

    if (XTC_UNLIKELY(rc != XTC_OK || group == NULL || fn == NULL)) {
        return rc != XTC_OK    ? rc
               : group == NULL ? xtc__group_fail_stale(__func__)
                               : xtc__fail(XTC_E_INVAL, __func__, "the function is NULL");
    }
    is_owner = xtc__group_is_owned_by(group, token, self);
    if (XTC_LIKELY(is_owner)) {
        xtc__group_lend_stack(self->locals);
    }
    /* An owner with no limit takes the place as it links the child, which saves taking the lock. */
    needs_place = !is_owner || group->limit != 0 || XTC_PEEK(&group->kill) != 0;
    if (needs_place && (rc = child_take_place(__func__, group, token)) != XTC_OK) {
        return rc;
    }
    rc = child_spawn(__func__, XTC__CALL_SITE(), group, fn, arg, needs_place);
    if (XTC_UNLIKELY(rc != XTC_OK) && needs_place) {
        child_give_place_back(group);
    }
    return rc;
}
