/* A supervisor's process: what it does when a child ends, when one is added, and when it ends. */
#include <limits.h>
#include <stdio.h>

#include "probes/probes.h"
#include "xtc/base/report.h"
#include "xtc/proc/proc.h"
#include "xtc/sup/sup.h"

static struct xtc__child *supervise_child_of(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc__child, order);
}

/* ---- Requests ---- */

/* Under the lock, as are the next two. */
static struct xtc__sup_request *supervise_first_request(struct xtc_supervisor *sup) {
    if (xtc__list_empty(&sup->requests)) {
        return NULL;
    }
    return XTC_CONTAINER_OF(sup->requests.next, struct xtc__sup_request, sleeper.waiter.link);
}

static void supervise_answer(struct xtc__picks *picks, struct xtc__sup_request *request, int rc,
                             const char *cause) {
    request->rc = rc;
    (void)snprintf(request->cause, sizeof request->cause, "%s", cause);
    xtc__pick_out(picks, &request->sleeper, 1);
}

static void supervise_refuse_requests(struct xtc_supervisor *sup, struct xtc__picks *picks) {
    for (struct xtc__sup_request *request; (request = supervise_first_request(sup)) != NULL;) {
        supervise_answer(picks, request, XTC_E_INVAL, "the supervisor is ending");
    }
}

void xtc__sup_refuse_child(struct xtc_supervisor *sup, const struct xtc__child *child) {
    struct xtc__picks picks = {0};

    xtc__waitq_lock(&sup->queue);
    for (struct xtc__list *node = sup->requests.next; node != &sup->requests;) {
        struct xtc__sup_request *request =
            XTC_CONTAINER_OF(node, struct xtc__sup_request, sleeper.waiter.link);
        const struct xtc__task *caller = request->sleeper.waiter.task;
        uint64_t state = caller != NULL ? XTC_LOAD(&caller->state, RELAXED) : 0;
        /* A process does not know its ancestors, so any that is being shut down may be below. */
        bool is_below = child->spec.fn == xtc_sup_main && (state & XTC__STATE_KILLED) != 0 &&
                        xtc__state_reason(state) == XTC_EXIT_SHUTDOWN;

        node = node->next;
        if (request->child != NULL && caller != NULL && (caller->id == child->pid || is_below)) {
            supervise_answer(&picks, request, XTC_E_DEADLK,
                             "the supervisor is waiting for the caller to shut down");
        }
    }
    xtc__waitq_unlock_and_wake(&sup->queue, &picks);
}

/* False if there was none. */
static bool supervise_request(struct xtc_supervisor *sup) {
    struct xtc__sup_request *request;
    struct xtc__child *child = NULL;
    struct xtc__picks picks = {0};
    const char *cause;
    int rc;

    xtc__waitq_lock(&sup->queue);
    request = supervise_first_request(sup);
    if (request != NULL) {
        child = request->child;
        request->child = NULL;
    }
    xtc__waitq_unlock(&sup->queue);
    if (child == NULL) {
        return false;
    }
    xtc__child_enlist(sup, child);
    rc = xtc__child_start(sup, child);
    cause = rc != XTC_OK ? xtc_last_error() : "";
    xtc__waitq_lock(&sup->queue);
    request = supervise_first_request(sup);
    if (request != NULL && request->child == NULL) {
        request->pid = child->last_pid;
        supervise_answer(&picks, request, rc, cause);
    }
    xtc__waitq_unlock_and_wake(&sup->queue, &picks);
    if (rc != XTC_OK) {
        xtc__child_forget(sup, child);
    }
    return true;
}

/* ---- Ending ---- */

static void supervise_wind_up(struct xtc_supervisor *sup, int reason) {
    struct xtc__picks refused = {0};

    xtc__waitq_lock(&sup->queue);
    sup->phase = XTC__SUP_ENDING;
    sup->awaited = NULL;
    supervise_refuse_requests(sup, &refused);
    xtc__waitq_unlock_and_wake(&sup->queue, &refused);
    if (sup->marker != NULL) {
        (void)xtc_task_detach(sup->marker);
        sup->marker = NULL;
    }
    if (sup->strategy == XTC_SUP_SIMPLE_OFO) {
        xtc__children_stop_together(sup);
    }
    while (!xtc__list_empty(&sup->children)) {
        struct xtc__child *last = supervise_child_of(sup->children.prev);

        xtc__child_stop(sup, last);
        xtc__child_forget(sup, last);
    }
    if (sup->forced) {
        /* The hooks that the process had before it became a supervisor are out of time too. */
        struct xtc__proc *self = xtc__proc_self();

        xtc__proc_unlock(self, xtc__proc_lock_own(self) | XTC__STATE_DOOMED);
        sup->forced = false;
    }
    xtc__intensity_reset(&sup->intensity);
    sup->result.reason = reason;
    xtc__waitq_lock(&sup->queue);
    sup->phase = XTC__SUP_IDLE;
    sup->pid = XTC_PID_NONE;
    xtc__waitq_unlock_and_wake_all(&sup->queue, 1);
    xtc__sup_unref(sup);
}

static void supervise_exit_hook(void *sup) {
    supervise_wind_up(sup, xtc__current()->exit_reason);
}

XTC_NORETURN static void supervise_give_up(struct xtc_supervisor *sup,
                                           const struct xtc__child *child, int why) {
    sup->result.gave_up = why;
    sup->result.child = child->last_pid;
    sup->result.child_reason = child->reason;
    (void)snprintf(sup->result.child_name, sizeof sup->result.child_name, "%s",
                   child->spec.name != NULL ? child->spec.name : "");
    xtc__fiber_exit(xtc__current(), XTC_EXIT_GAVE_UP);
}

/* ---- Restarting ---- */

XTC_PROBE_SITE static void supervise_announce_restart(uintptr_t sup, xtc_pid_t child, int reason) {
    XTC_PROBE(SUP_RESTART, sup, child, reason);
    (void)sup, (void)child, (void)reason;
}

/* Counts and reports a restart, or gives up. */
static void supervise_admit_restart(struct xtc_supervisor *sup, const struct xtc__child *child) {
    static const char *const with[] = {
        [XTC_SUP_ONE_FOR_ONE] = "",
        [XTC_SUP_ONE_FOR_ALL] = ", and all its siblings",
        [XTC_SUP_REST_FOR_ONE] = ", and those after it",
        [XTC_SUP_SIMPLE_OFO] = "",
    };
    struct xtc__intensity *intensity = &sup->intensity;

    if (!xtc__intensity_admit(intensity, xtc__this_seam()->clock_mono())) {
        char period[40] = "";

        if (intensity->period_ns != INT64_MAX) {
            (void)snprintf(period, sizeof period, " within %g s",
                           (double)intensity->period_ns / XTC_SEC);
        }
        xtc__report("supervisor %" PRIu64 " (%s) gives up: child %" PRIu64
                    " (%s) ended with reason %d after %zu restart%s%s%s",
                    xtc_self(), xtc__sup_own_name(), child->last_pid, xtc__child_name(child),
                    child->reason, intensity->count, intensity->count == 1 ? "" : "s", period,
                    intensity->count < intensity->max_restarts ? ", and memory has run out" : "");
        supervise_give_up(sup, child, XTC_SUP_GAVE_UP_RESTARTING);
    }
    supervise_announce_restart((uintptr_t)sup, child->last_pid, child->reason);
    xtc__waitq_lock(&sup->queue);
    sup->n_restarts += sup->n_restarts < INT_MAX;
    xtc__waitq_unlock(&sup->queue);
    xtc__report("supervisor %" PRIu64 " (%s) restarts child %" PRIu64
                " (%s), which ended with reason %d%s",
                xtc_self(), xtc__sup_own_name(), child->last_pid, xtc__child_name(child),
                child->reason, with[sup->strategy]);
}

static bool supervise_restarts_siblings(const struct xtc_supervisor *sup) {
    return sup->strategy == XTC_SUP_ONE_FOR_ALL || sup->strategy == XTC_SUP_REST_FOR_ONE;
}

/* A start that fails counts as another end of that child, so it is tried again, within limits. */
static bool supervise_start_again(struct xtc_supervisor *sup, struct xtc__child *child) {
    if (xtc__child_start(sup, child) == XTC_OK) {
        return true;
    }
    xtc__report("supervisor %" PRIu64 " (%s) cannot start child (%s): %s", xtc_self(),
                xtc__sup_own_name(), xtc__child_name(child), xtc_last_error());
    return false;
}

/* Returns the child whose start failed, if one did. */
static struct xtc__child *supervise_restart(struct xtc_supervisor *sup, struct xtc__child *child) {
    struct xtc__list *before;

    /* A supervisor that was killed along with its child has nothing to restart or to report. */
    (void)xtc__checkpoint(__func__, xtc__current());
    supervise_admit_restart(sup, child);
    if (!supervise_restarts_siblings(sup)) {
        return supervise_start_again(sup, child) ? NULL : child;
    }
    before = sup->strategy == XTC_SUP_ONE_FOR_ALL ? &sup->children : child->order.prev;
    for (struct xtc__list *node = sup->children.prev; node != before;) {
        struct xtc__child *sibling = supervise_child_of(node);

        node = node->prev;
        xtc__child_stop(sup, sibling);
        if (sibling->spec.policy == XTC_RESTART_TEMPORARY) {
            xtc__child_forget(sup, sibling);
        }
    }
    for (struct xtc__list *node = before->next; node != &sup->children; node = node->next) {
        if (!supervise_start_again(sup, supervise_child_of(node))) {
            return supervise_child_of(node);
        }
    }
    return NULL;
}

static void supervise_ended(struct xtc_supervisor *sup, struct xtc__child *child) {
    xtc_restart_policy_t policy = child->spec.policy;
    bool orderly = child->reason == 0 || child->reason == XTC_EXIT_SHUTDOWN ||
                   child->reason == XTC_EXIT_GAVE_UP;

    xtc__child_clear_ended(child);
    if (policy == XTC_RESTART_PERMANENT || (policy == XTC_RESTART_TRANSIENT && !orderly)) {
        while ((child = supervise_restart(sup, child)) != NULL) {
            xtc_yield();
        }
    } else if (policy == XTC_RESTART_TEMPORARY || !supervise_restarts_siblings(sup)) {
        xtc__child_forget(sup, child);
    }
}

/* ---- Starting ---- */

static void supervise_start_all(struct xtc_supervisor *sup) {
    int rc;

    for (int i = 0; i < sup->n_initial && sup->strategy != XTC_SUP_SIMPLE_OFO; i++) {
        struct xtc__child *child = &sup->initial[i];

        xtc__child_enlist(sup, child);
        if (xtc__child_start(sup, child) != XTC_OK) {
            xtc__report("supervisor %" PRIu64 " (%s) gives up: it cannot start child (%s): %s",
                        xtc_self(), xtc__sup_own_name(), xtc__child_name(child), xtc_last_error());
            supervise_give_up(sup, child, XTC_SUP_GAVE_UP_STARTING);
        }
    }
    xtc__waitq_lock(&sup->queue);
    sup->starting = false;
    xtc__waitq_unlock(&sup->queue);
    rc = xtc_sup_ready();
    if (rc != XTC_OK) {
        xtc__fiber_exit(xtc__current(), rc);
    }
}

static bool supervise_claim(struct xtc_supervisor *sup) {
    bool claimed;

    xtc__waitq_lock(&sup->queue);
    claimed = sup->phase == (sup->nested ? XTC__SUP_IDLE : XTC__SUP_SPAWNED);
    if (claimed) {
        sup->phase = XTC__SUP_RUNNING;
        sup->pid = xtc_self();
        sup->starting = true;
    }
    xtc__waitq_unlock_and_wake_all(&sup->queue, 1);
    return claimed;
}

void xtc__sup_run(struct xtc_supervisor *sup) {
    struct xtc__task *self = xtc__current();
    int rc;

    if (!supervise_claim(sup)) {
        xtc__sup_unref(sup);
        xtc__fiber_exit(self, XTC_E_INVAL);
    }
    sup->result = (xtc_sup_result_t){0};
    self->unwinds = false;
    self->mask_depth = 0;
    rc = xtc_proc_at_exit(supervise_exit_hook, sup);
    if (rc != XTC_OK) {
        sup->result.gave_up = XTC_SUP_GAVE_UP_STARTING;
        sup->result.child_reason = rc;
        supervise_wind_up(sup, rc);
        xtc__fiber_exit(self, rc);
    }
    supervise_start_all(sup);
    for (;;) {
        /* Ends come first, and all that is queued is heard before a request is served. */
        if (!xtc__list_empty(&sup->ended)) {
            supervise_ended(sup, XTC_CONTAINER_OF(sup->ended.next, struct xtc__child, ended));
        } else if (xtc__children_listen(sup, 0) != XTC_OK && !supervise_request(sup)) {
            (void)xtc__children_listen(sup, XTC_NEVER);
        }
    }
}

void xtc_sup_main(void *sup) {
    struct xtc_supervisor *nested = sup;

    if (xtc__proc_self() == NULL) {
        (void)xtc__fail_not_proc(__func__);
    } else if (nested == NULL || !nested->nested) {
        (void)xtc_exit_self(XTC_E_INVAL);
    } else {
        xtc__sup_ref(nested);
        xtc__sup_run(nested);
    }
}
