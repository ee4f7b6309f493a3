/* A supervisor's process: what it does when a child ends, when one is added, and when it ends. */
#include <limits.h>
#include <stdio.h>

#include "probes/probes.h"
#include "xtc/base/report.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/record/history.h"
#include "xtc/sup/sup.h"

static struct xtc__child *supervise_child_of(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc__child, order);
}

/* ---- Ending ---- */

static void supervise_tear_down(struct xtc_supervisor *sup, int reason) {
    xtc__sup_refuse_all(sup);
    if (sup->strategy == XTC_SUP_SIMPLE_OFO) {
        xtc__children_stop_together(sup);
    }
    while (!xtc__list_empty(&sup->children)) {
        struct xtc__child *last = supervise_child_of(sup->children.prev);

        xtc__child_stop(sup, last);
        xtc__child_forget(sup, last);
    }
    if (sup->forced) {
        /*
         * Restore the forced kill. It also applies to any exit hooks that the process had before it
         * became a supervisor.
         */
        struct xtc__proc *self = xtc__proc_self();

        xtc__proc_unlock(self, xtc__proc_lock_own(self) | XTC__STATE_KILL_FORCED);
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
    supervise_tear_down(sup, xtc__current()->exit_reason);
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
    bool gives_up = !xtc__intensity_admit(intensity, xtc__this_seam()->clock_mono());

    if (xtc__history_wants()) {
        xtc__history->restarted(xtc__child_name(child), child->last_pid, child->reason, gives_up);
    }
    if (gives_up) {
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

/*
 * Handles a failed restart. That counts as another end of the child, so the restart is tried again
 * for as long as the restart limit allows.
 */
static void supervise_retry(struct xtc_supervisor *sup, struct xtc__child *child) {
    xtc__report("supervisor %" PRIu64 " (%s) cannot start child (%s): %s", xtc_self(),
                xtc__sup_own_name(), xtc__child_name(child), xtc_last_error());
    child->must_retry = true;
    xtc__list_append(sup->ended.next, &child->ended);
    xtc_yield();
}

/* Acts on the result of a child's start. Returns true if the child has been freed. */
static bool supervise_outcome(struct xtc_supervisor *sup, struct xtc__child *child, int rc) {
    if (child->is_restart) {
        if (rc != XTC_OK) {
            supervise_retry(sup, child);
        }
        return false;
    }
    if (child->added) {
        xtc__sup_answer(sup, child, rc);
        if (rc != XTC_OK) {
            xtc__child_forget(sup, child);
        }
        return rc != XTC_OK;
    }
    if (rc != XTC_OK) {
        xtc__report("supervisor %" PRIu64 " (%s) gives up: it cannot start child (%s): %s",
                    xtc_self(), xtc__sup_own_name(), xtc__child_name(child), xtc_last_error());
        supervise_give_up(sup, child, XTC_SUP_GAVE_UP_STARTING);
    }
    xtc__sup_note_awaited(sup, NULL);
    sup->awaited_initial = NULL;
    return false;
}

static void supervise_launch(struct xtc_supervisor *sup, struct xtc__child *child) {
    int rc = xtc__child_launch(sup, child);

    if (rc != XTC_OK) {
        (void)supervise_outcome(sup, child, rc);
    }
}

/*
 * Shuts a child down because a sibling is being restarted. If the child was still being added, the
 * caller of xtc_sup_add_child() gets the outcome of its start.
 */
static void supervise_stop_sibling(struct xtc_supervisor *sup, struct xtc__child *sibling) {
    xtc__child_stop(sup, sibling);
    if (sibling->stage != XTC__CHILD_SETTLED &&
        supervise_outcome(sup, sibling, xtc__child_take_outcome(sibling))) {
        return;
    }
    if (sibling->spec.policy == XTC_RESTART_TEMPORARY) {
        xtc__child_forget(sup, sibling);
    }
}

/* Restarts the children after `before`, which may be the head of their list. */
static void supervise_restart_after(struct xtc_supervisor *sup, struct xtc__list *before) {
    for (struct xtc__list *node = sup->children.prev; node != before;) {
        struct xtc__child *sibling = supervise_child_of(node);

        node = node->prev;
        supervise_stop_sibling(sup, sibling);
    }
    for (struct xtc__list *node = before->next; node != &sup->children; node = node->next) {
        struct xtc__child *child = supervise_child_of(node);

        child->is_restart = true;
        child->must_retry = false;
        if (xtc__child_start(sup, child) != XTC_OK) {
            supervise_retry(sup, child);
            return;
        }
    }
}

static void supervise_restart(struct xtc_supervisor *sup, struct xtc__child *child) {
    /* If the supervisor was killed along with its child, it ends here and restarts nothing. */
    (void)xtc__checkpoint(__func__, xtc__current());
    supervise_admit_restart(sup, child);
    if (supervise_restarts_siblings(sup)) {
        supervise_restart_after(sup, sup->strategy == XTC_SUP_ONE_FOR_ALL ? &sup->children
                                                                          : child->order.prev);
    } else {
        child->is_restart = true;
        child->must_retry = false;
        supervise_launch(sup, child);
    }
}

static void supervise_ended(struct xtc_supervisor *sup, struct xtc__child *child) {
    xtc_restart_policy_t policy = child->spec.policy;
    bool orderly = child->reason == 0 || child->reason == XTC_EXIT_SHUTDOWN ||
                   child->reason == XTC_EXIT_GAVE_UP;

    xtc__child_clear_ended(child);
    if (child->must_retry || policy == XTC_RESTART_PERMANENT ||
        (policy == XTC_RESTART_TRANSIENT && !orderly)) {
        supervise_restart(sup, child);
    } else if (policy == XTC_RESTART_TEMPORARY || !supervise_restarts_siblings(sup)) {
        xtc__child_forget(sup, child);
    }
}

/* ---- Running ---- */

/* Launches the next initial child. When all have started, it announces that it is ready. */
static void supervise_start_next(struct xtc_supervisor *sup) {
    int rc;

    if (sup->n_launched < sup->n_initial && sup->strategy != XTC_SUP_SIMPLE_OFO) {
        struct xtc__child *child = &sup->initial[sup->n_launched++];

        sup->awaited_initial = child;
        xtc__child_enlist(sup, child);
        xtc__sup_note_awaited(sup, child);
        supervise_launch(sup, child);
        return;
    }
    xtc__waitq_lock(&sup->queue);
    sup->starting = false;
    xtc__waitq_unlock(&sup->queue);
    rc = xtc__ready_announce();
    if (rc != XTC_OK) {
        xtc__fiber_exit(xtc__current(), rc);
    }
}

/*
 * Does the most urgent piece of work, or waits for some. Until the initial children have all
 * started, no child is added, and none is restarted if that would restart its siblings too.
 */
static void supervise_step(struct xtc_supervisor *sup) {
    struct xtc__child *child;

    if (!xtc__list_empty(&sup->outcomes)) {
        child = XTC_CONTAINER_OF(sup->outcomes.next, struct xtc__child, start);
        (void)supervise_outcome(sup, child, xtc__child_take_outcome(child));
    } else if (sup->starting && sup->awaited_initial == NULL) {
        supervise_start_next(sup);
    } else if (!xtc__list_empty(&sup->ended) &&
               !(sup->starting && supervise_restarts_siblings(sup))) {
        supervise_ended(sup, XTC_CONTAINER_OF(sup->ended.next, struct xtc__child, ended));
    } else if (xtc__children_listen(sup, 0) != XTC_OK) {
        xtc__children_check_starts(sup);
        if (sup->starting && sup->awaited_initial->stage == XTC__CHILD_LATE) {
            xtc__sup_refuse_child(sup, sup->awaited_initial);
        }
        child = sup->starting ? NULL : xtc__sup_take_request(sup);
        if (child != NULL) {
            xtc__child_enlist(sup, child);
            supervise_launch(sup, child);
        } else {
            (void)xtc__children_listen(sup, sup->starts_due_ns);
        }
    }
}

/* Makes the caller the supervisor's process. Returns false if it already has one. */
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
    xtc__time_limit_set(self, (struct xtc__time_limit){XTC_NEVER, 0});
    rc = xtc_proc_at_exit(supervise_exit_hook, sup);
    if (rc != XTC_OK) {
        sup->result.gave_up = XTC_SUP_GAVE_UP_STARTING;
        sup->result.child_reason = rc;
        supervise_tear_down(sup, rc);
        xtc__fiber_exit(self, rc);
    }
    sup->starts_due_ns = XTC_NEVER;
    sup->n_launched = 0;
    sup->awaited_initial = NULL;
    for (;;) {
        supervise_step(sup);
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
