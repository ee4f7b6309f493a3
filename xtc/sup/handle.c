/* The calls on a supervisor's handle. The protocol is in sup.h. */
#include <stdio.h>
#include <string.h>

#include "xtc/mem/block.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/stranded.h"
#include "xtc/sup/sup.h"

/*
 * How often xtc_sup_add_child() checks on a supervisor whose process has not started yet. If the
 * loop finishes first, the process never runs its exit hook, so nothing would wake the caller.
 */
#define SUP_UNSTARTED_POLL_NS (50 * XTC_MS)

static int sup_fail_null(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the supervisor is NULL");
}

/* Locks a handle, and brings it up to date if its process has ended without starting. */
static struct xtc_supervisor *sup_lock(const struct xtc_supervisor *handle) {
    struct xtc_supervisor *sup = (struct xtc_supervisor *)(uintptr_t)handle;

    xtc__waitq_lock(&sup->queue);
    if (sup->phase == XTC__SUP_SPAWNED && sup->pid != XTC_PID_NONE && !xtc__pid_is_live(sup->pid)) {
        sup->phase = XTC__SUP_IDLE;
        sup->pid = XTC_PID_NONE;
        sup->result.reason = XTC_E_ABORTED;
    }
    return sup;
}

/* `sup` is still valid here, since a join drops the handle only once this process has ended. */
static void sup_process_main(void *arg) {
    struct xtc_supervisor *sup = arg;

    xtc__sup_ref(sup);
    xtc__sup_run(sup);
}

XTC_NOINLINE int xtc_sup_start(xtc_loop_t *loop, const xtc_sup_opts_t *opts,
                               const xtc_child_spec_t *children, int n, xtc_supervisor_t **out) {
    xtc_proc_opts_t proc_opts = {
        .name = opts != NULL && opts->name != NULL ? opts->name : "supervisor",
        .mailbox_cap = XTC_MAILBOX_UNBOUNDED,
        .daemon = opts != NULL && opts->daemon,
    };
    struct xtc_supervisor *sup;
    xtc_pid_t pid = XTC_PID_NONE;
    int rc = loop != NULL ? xtc__sup_make(__func__, opts, children, n, out)
                          : xtc__fail(XTC_E_INVAL, __func__, "the loop is NULL");

    if (rc != XTC_OK) {
        return rc;
    }
    sup = *out;
    sup->phase = XTC__SUP_SPAWNED;
    xtc__sup_ref(sup); /* a child may hand the handle to a joiner before the spawn returns */
    rc = xtc__proc_spawn_at(XTC__CALL_SITE(), loop, sup_process_main, sup, &proc_opts, &pid);
    if (rc != XTC_OK) {
        char cause[256];

        (void)snprintf(cause, sizeof cause, "%s", xtc_last_error());
        (void)xtc__fail_now(rc, 0, __func__, "%s", cause);
        (void)xtc__waitq_unref(&sup->queue);
        *out = NULL;
    } else {
        xtc__waitq_lock(&sup->queue);
        sup->pid = sup->phase == XTC__SUP_SPAWNED ? pid : sup->pid;
        xtc__waitq_unlock(&sup->queue);
    }
    xtc__sup_unref(sup);
    return rc;
}

int xtc_sup_create(const xtc_sup_opts_t *opts, const xtc_child_spec_t *children, int n,
                   xtc_supervisor_t **out) {
    int rc = xtc__sup_make(__func__, opts, children, n, out);

    if (rc == XTC_OK) {
        (*out)->nested = true;
    }
    return rc;
}

int xtc_sup_release(xtc_supervisor_t *sup) {
    if (sup == NULL || !sup->nested) {
        return xtc__fail(XTC_E_INVAL, __func__, "this is not a handle from xtc_sup_create");
    }
    xtc__sup_unref(sup);
    return XTC_OK;
}

int xtc_sup_stop(xtc_supervisor_t *sup) {
    xtc_pid_t pid;

    if (sup == NULL) {
        return sup_fail_null(__func__);
    }
    pid = xtc_sup_pid(sup);
    if (pid != XTC_PID_NONE) {
        (void)xtc_exit_pid(pid, XTC_EXIT_SHUTDOWN);
    }
    return XTC_OK;
}

/* ---- Waiting ---- */

static void sup_unref_queue(void *queue) {
    xtc__sup_unref(XTC_CONTAINER_OF(queue, struct xtc_supervisor, queue));
}

/*
 * Runs the checkpoint of a call that may wait, and on XTC_OK gives the caller a reference. The
 * checkpoint may yield, and a join could otherwise free the supervisor meanwhile.
 */
static int sup_enter(const char *call, struct xtc_supervisor *sup, struct xtc__task *fiber) {
    if (fiber != NULL && !xtc__checkpoint_passes(fiber)) {
        return xtc__waitq_checkpoint(call, fiber, &sup->queue, sup_unref_queue);
    }
    xtc__sup_ref(sup);
    return XTC_OK;
}

/*
 * Sleeps until the supervisor's process starts or ends. The caller must have a reference, and the
 * lock is held on entry and on return.
 */
static int sup_sleep(struct xtc_supervisor *sup, struct xtc__sleeper *sleeper,
                     int64_t deadline_ns) {
    int rc;

    xtc__sleeper_set_wait(sleeper, XTC_WAITS_FUTURE, (uintptr_t)sup);
    xtc__list_append(&sup->queue.sleepers, &sleeper->waiter.link);
    rc = xtc__waitq_sleep(&sup->queue, sleeper, deadline_ns);
    if (rc != XTC_OK) {
        xtc__waitq_unlock(&sup->queue);
    }
    (void)sup_lock(sup);
    return rc;
}

/*
 * Waits for the supervisor's process to end. Unlike sup_sleep(), this also notices a process that
 * ends without ever starting. The lock is held on entry and on return.
 */
static int sup_await_end(struct xtc_supervisor *sup, int64_t deadline_ns) {
    xtc_pid_t pid = sup->pid;
    int rc;

    xtc__waitq_unlock(&sup->queue);
    rc = xtc__await_end(pid, (uintptr_t)sup, deadline_ns);
    (void)sup_lock(sup);
    return rc;
}

static int sup_join(const char *call, struct xtc_supervisor *sup, int64_t timeout_ns,
                    xtc_sup_result_t *out) {
    struct xtc__sleeper sleeper;
    bool can_wait = xtc__waiter_init(&sleeper.waiter);
    int64_t deadline_ns = xtc__deadline_after(timeout_ns);
    int rc = sup == NULL || sup->nested
                 ? xtc__fail(XTC_E_INVAL, call, "this is not a handle from xtc_sup_start")
                 : sup_enter(call, sup, sleeper.waiter.task);

    if (rc != XTC_OK) {
        return rc;
    }
    if (sup_lock(sup)->joining) {
        xtc__waitq_unlock(&sup->queue);
        xtc__sup_unref(sup);
        return xtc__fail(XTC_E_INVAL, call, "someone else is joining the supervisor");
    }
    sup->joining = true;
    /* The handle's reference is enough from here on, since only this caller may drop it. */
    (void)xtc__waitq_unref(&sup->queue);
    while (rc == XTC_OK && sup->phase != XTC__SUP_IDLE) {
        if (xtc__has_expired(timeout_ns) || !can_wait) {
            rc = xtc__has_expired(timeout_ns) ? XTC_E_AGAIN : XTC_E_INVAL;
        } else if (sup->phase == XTC__SUP_SPAWNED && sup->pid != XTC_PID_NONE) {
            rc = sup_await_end(sup, deadline_ns);
        } else {
            rc = sup_sleep(sup, &sleeper, deadline_ns);
        }
    }
    sup->joining = rc == XTC_OK;
    if (rc == XTC_OK && out != NULL) {
        *out = sup->result;
        out->n_restarts = sup->n_restarts;
    }
    xtc__waitq_unlock(&sup->queue);
    if (rc != XTC_OK) {
        return rc == XTC_E_INVAL ? xtc__fail_cannot_wait(call) : xtc__wait_fail(call, rc);
    }
    xtc__sup_unref(sup);
    return XTC_OK;
}

int xtc_sup_join(xtc_supervisor_t *sup, int64_t timeout_ns) {
    return sup_join(__func__, sup, timeout_ns, NULL);
}

int xtc_sup_join_ex(xtc_supervisor_t *sup, int64_t timeout_ns, xtc_sup_result_t *out) {
    return sup_join(__func__, sup, timeout_ns, out);
}

/*
 * Returns whether `sup` is waiting for the caller to be ready, either directly or through nested
 * supervisors that are starting. The caller would then deadlock if it waited for `sup`.
 */
static bool sup_awaits_caller(struct xtc_supervisor *sup) {
    xtc_pid_t parent = xtc__ready_owed_to();
    struct xtc_supervisor *at = parent != XTC_PID_NONE ? sup : NULL;
    bool found = false;

    while (at != NULL) {
        struct xtc_supervisor *below;
        bool is_awaited;

        xtc__waitq_lock(&at->queue);
        is_awaited = at == sup || at->starting;
        found = is_awaited && at->pid == parent;
        below = is_awaited && !found && at->awaited != sup ? at->awaited : NULL;
        if (below != NULL) {
            xtc__sup_ref(below);
        }
        xtc__waitq_unlock(&at->queue);
        if (at != sup) {
            xtc__sup_unref(at);
        }
        at = below;
    }
    return found;
}

/* Queues a request and waits for its answer. The lock is held on entry and on return. */
static int sup_await_answer(struct xtc_supervisor *sup, struct xtc__sup_request *request) {
    int rc;

    xtc__sleeper_set_wait(&request->sleeper, XTC_WAITS_FUTURE, (uintptr_t)sup);
    xtc__list_append(&sup->requests, &request->sleeper.waiter.link);
    rc = xtc__waitq_sleep(&sup->queue, &request->sleeper, XTC_NEVER);
    if (rc == XTC_OK) {
        xtc__waitq_lock(&sup->queue);
    } else if (request->served != NULL) {
        request->served->request = NULL;
    }
    return rc;
}

/*
 * Waits for the supervisor to be running, sends it `notice` and waits for the answer. The notice is
 * always sent or freed. It is sent with the lock held, so the supervisor, which needs that lock to
 * find the request, cannot look for it before it is queued.
 */
static int sup_submit(struct xtc_supervisor *sup, struct xtc__sup_request *request,
                      struct xtc__block *notice) {
    int rc = XTC_OK;

    (void)sup_lock(sup);
    while (rc == XTC_OK && sup->phase == XTC__SUP_SPAWNED) {
        rc = sup_sleep(sup, &request->sleeper, xtc__deadline_after(SUP_UNSTARTED_POLL_NS));
        if (rc == XTC_E_AGAIN && request->sleeper.waiter.task == NULL &&
            xtc__thread_may_be_stranded()) {
            xtc__waitq_unlock(&sup->queue);
            rc = xtc__thread_is_stranded() ? XTC_E_DEADLK : rc;
            rc = sup_lock(sup)->phase == XTC__SUP_SPAWNED ? rc : XTC_OK;
        }
        rc = rc == XTC_E_AGAIN ? XTC_OK : rc;
    }
    if (rc == XTC_OK && sup->phase == XTC__SUP_RUNNING && xtc__pid_tell(sup->pid, notice)) {
        notice = NULL;
        rc = sup_await_answer(sup, request);
    }
    xtc__waitq_unlock(&sup->queue);
    if (notice != NULL) {
        xtc__block_free(notice);
    }
    return rc;
}

/* Makes the child of a request, and the message that announces it. */
static int sup_prepare(const char *call, struct xtc_supervisor *sup, const xtc_child_spec_t *spec,
                       struct xtc__sup_request *request, struct xtc__block **notice) {
    int rc =
        sup_awaits_caller(sup)
            ? xtc__fail(XTC_E_DEADLK, call, "the supervisor is waiting for the caller to be ready")
            : xtc__child_make(call, sup, spec, &request->child);

    if (rc != XTC_OK) {
        return rc;
    }
    *notice = xtc__block_alloc(call, 0);
    if (*notice == NULL) {
        xtc__child_free(request->child);
        return XTC_E_NOMEM;
    }
    /* It has no sender, so that it is never mistaken for a child's message that it is ready. */
    (*notice)->from = XTC_PID_NONE;
    return XTC_OK;
}

int xtc_sup_add_child(xtc_supervisor_t *sup, const xtc_child_spec_t *spec, xtc_pid_t *out) {
    struct xtc__sup_request request = {
        .rc = XTC_E_INVAL,
        .cause = "the supervisor is ending or not running",
    };
    struct xtc__task *fiber = xtc__current_fiber();
    struct xtc__block *notice = NULL;
    int rc;

    if (sup == NULL || spec == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the supervisor or the spec is NULL");
    }
    rc = xtc__waiter_init(&request.sleeper.waiter) ? sup_enter(__func__, sup, fiber)
                                                   : xtc__fail_cannot_wait(__func__);
    if (rc != XTC_OK) {
        return rc;
    }
    rc = sup_prepare(__func__, sup, spec, &request, &notice);
    if (notice == NULL) {
        xtc__sup_unref(sup);
        return rc;
    }
    rc = sup_submit(sup, &request, notice);
    xtc__child_free(request.child);
    xtc__sup_unref(sup);
    /* A caller that is being shut down may be refused as well as killed. The kill counts then. */
    if (rc != XTC_OK || (request.rc != XTC_OK && fiber != NULL && xtc__kill_is_due(fiber))) {
        return xtc__wait_fail(__func__, rc == XTC_E_DEADLK ? rc : XTC_E_ABORTED);
    }
    if (request.rc != XTC_OK) {
        return xtc__fail_now(request.rc, 0, __func__, "%s", request.cause);
    }
    if (out != NULL) {
        *out = request.pid;
    }
    return XTC_OK;
}

/* ---- Queries ---- */

struct sup_view {
    xtc_pid_t pid;
    int n_running;
    int n_restarts;
    bool alive;
};

static struct sup_view sup_get_view(const struct xtc_supervisor *handle) {
    struct xtc_supervisor *sup = sup_lock(handle);
    struct sup_view view = {sup->pid, sup->n_running, sup->n_restarts, sup->phase != XTC__SUP_IDLE};

    xtc__waitq_unlock(&sup->queue);
    return view;
}

int xtc_sup_n_children(const xtc_supervisor_t *sup) {
    return sup != NULL ? sup_get_view(sup).n_running : sup_fail_null(__func__);
}

int xtc_sup_n_restarts(const xtc_supervisor_t *sup) {
    return sup != NULL ? sup_get_view(sup).n_restarts : sup_fail_null(__func__);
}

int xtc_sup_alive(const xtc_supervisor_t *sup) {
    return sup != NULL ? sup_get_view(sup).alive : sup_fail_null(__func__);
}

xtc_pid_t xtc_sup_pid(const xtc_supervisor_t *sup) {
    return sup != NULL ? sup_get_view(sup).pid : XTC_PID_NONE;
}

int xtc_sup_find_child(const xtc_supervisor_t *sup, const char *name, xtc_pid_t *out) {
    struct xtc_supervisor *locked;
    xtc_pid_t pid = XTC_PID_NONE;

    if (sup == NULL || name == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the supervisor or the name is NULL");
    }
    locked = sup_lock(sup);
    XTC_LIST_EACH(node, &locked->children) {
        const struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, order);

        if (child->pid != XTC_PID_NONE && child->spec.name != NULL &&
            strcmp(child->spec.name, name) == 0) {
            pid = child->pid;
            break;
        }
    }
    xtc__waitq_unlock(&locked->queue);
    if (out != NULL) {
        *out = pid;
    }
    return pid != XTC_PID_NONE
               ? XTC_OK
               : xtc__fail(XTC_E_NOTFOUND, __func__, "no running child has that name");
}
