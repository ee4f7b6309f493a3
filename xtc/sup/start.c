/* The start of a supervisor's child, from its spawn until it is ready or has failed. */
#include "xtc/base/text.h"
#include "xtc/mem/block.h"
#include "xtc/proc/proc.h"
#include "xtc/sup/sup.h"

/* ---- A child that says when it is ready ---- */

/*
 * The argument of a child that will say when it is ready. A supervisor may have to abandon a child
 * that has not read its ticket yet. So each of the two releases it, and the second frees it.
 */
struct xtc__child_ticket {
    xtc_proc_fn fn;
    void *arg; /* holds a reference, if it is a nested supervisor */
    xtc_pid_t supervisor;
    uint32_t is_released; /* atomic: one of the two sides has released it */
};

static void ticket_free(struct xtc__child_ticket *ticket) {
    if (ticket != NULL && ticket->fn == xtc_sup_main) {
        xtc__sup_unref(ticket->arg);
    }
    xtc_free(ticket);
}

static void ticket_release(struct xtc__child_ticket *ticket) {
    xtc__runtime_enter();
    if (ticket != NULL && XTC_SWAP(&ticket->is_released, 1, ACQ_REL) != 0) {
        ticket_free(ticket);
    }
}

static void ticket_child_main(void *arg) {
    struct xtc__child_ticket *ticket = arg;
    xtc_proc_fn fn = ticket->fn;
    void *fn_arg = ticket->arg;
    int rc = xtc__ready_owe(ticket->supervisor);
    bool nests = rc == XTC_OK && fn == xtc_sup_main;

    if (nests) {
        xtc__sup_ref(fn_arg);
    }
    ticket_release(ticket);
    XTC_POKE(&xtc__current()->fn.proc, fn); /* so that inspection shows the program's function */
    if (nests) {
        xtc__sup_run(fn_arg);
    } else if (rc == XTC_OK) {
        fn(fn_arg);
    } else {
        (void)xtc_exit_self(rc);
    }
}

static int ticket_issue(struct xtc__child *child) {
    int rc = xtc__ready_prepare();

    if (rc != XTC_OK) {
        return rc;
    }
    child->ticket = xtc__alloc("xtc_proc_spawn_monitor", sizeof *child->ticket);
    if (child->ticket == NULL) {
        return XTC_E_NOMEM;
    }
    *child->ticket = (struct xtc__child_ticket){child->spec.fn, child->spec.arg, xtc_self(), 0};
    if (child->spec.fn == xtc_sup_main) {
        xtc__sup_ref(child->spec.arg);
    }
    return XTC_OK;
}

void xtc__child_drop_ticket(struct xtc__child *child, bool has_ended) {
    if (has_ended) {
        ticket_free(child->ticket);
    } else {
        ticket_release(child->ticket);
    }
    child->ticket = NULL;
}

/* ---- A child that is ready after its first turn ---- */

/*
 * A *marker* is an empty fiber that is queued behind the child. A loop runs pinned tasks in order,
 * so the marker ends after the child's first turn. It then tells the supervisor, on the child's
 * behalf, that the child is ready. Its argument is that message, whose `next` field holds the
 * supervisor's pid until the message is sent.
 */
static void marker_main(struct xtc__task *task) {
    (void)task;
}

/* This runs even if the marker's loop finishes first, or has no stack for it. */
static void marker_ended(struct xtc__task *task) {
    struct xtc__block *message = task->arg;

    if (!xtc__pid_tell((uintptr_t)message->next, message)) {
        xtc__block_free(message);
    }
}

static void marker_describe(const struct xtc__task *task, char *line, size_t cap) {
    xtc__text_add(line, cap, "fiber ");
    xtc__text_add_number(line, cap, task->id);
}

static const struct xtc__fiber_class marker_class = {
    .main = marker_main,
    .ended = marker_ended,
    .finish = xtc__task_reap,
    .describe = marker_describe,
};

static bool marker_spawn(xtc_loop_t *loop, xtc_pid_t child) {
    struct xtc__block *message = xtc__block_alloc(__func__, 0);
    struct xtc__task *task;

    if (message == NULL) {
        return false;
    }
    message->from = child;
    message->next = (struct xtc__block *)(uintptr_t)xtc_self();
    if (xtc__fiber_make(__func__, loop, XTC__TASK_ASYNC, &marker_class, 0, &task) == XTC_OK) {
        task->fn.async = NULL;
        task->awaiter = NULL;
        task->arg = message;
        if (xtc__task_admit(__func__, task) == XTC_OK) {
            xtc__task_start(task);
            return true;
        }
        xtc__fiber_free(task);
    }
    xtc__block_free(message);
    return false;
}

/* ---- Stages ---- */

/* Gives a child's start its outcome, and moves the child from `starts` to `outcomes`. */
static void start_conclude(struct xtc_supervisor *sup, struct xtc__child *child, int rc) {
    child->stage = rc == XTC_OK ? XTC__CHILD_STARTED : XTC__CHILD_FAILED;
    child->start_rc = rc;
    if (rc == XTC_OK && child->spec.ready_timeout_ns == 0) {
        xtc__ready_assume(child->pid);
    }
    xtc__list_remove(&child->start);
    xtc__list_append(&sup->outcomes, &child->start);
    if (xtc__list_empty(&sup->starts)) {
        sup->starts_due_ns = XTC_NEVER;
    }
}

void xtc__child_note_ready(struct xtc_supervisor *sup, struct xtc__child *child) {
    if (child->stage == XTC__CHILD_STARTING) {
        start_conclude(sup, child, XTC_OK);
    }
}

bool xtc__child_note_end_of_start(struct xtc_supervisor *sup, struct xtc__child *child) {
    bool fails = child->spec.ready_timeout_ns != 0 && child->reason != 0;

    if (child->stage == XTC__CHILD_LATE) {
        child->reason = XTC_E_AGAIN;
        start_conclude(sup, child, XTC_E_AGAIN);
        return true;
    }
    if (child->stage == XTC__CHILD_STARTING) {
        start_conclude(sup, child, fails ? XTC_E_ABORTED : XTC_OK);
        return fails;
    }
    return false;
}

static void start_check_again_by(struct xtc_supervisor *sup, int64_t due_ns) {
    sup->starts_due_ns = due_ns < sup->starts_due_ns ? due_ns : sup->starts_due_ns;
}

void xtc__children_check_starts(struct xtc_supervisor *sup) {
    int64_t now_ns = sup->starts_due_ns != XTC_NEVER ? xtc__this_seam()->clock_mono() : 0;

    if (now_ns < sup->starts_due_ns) {
        return;
    }
    sup->starts_due_ns = XTC_NEVER;
    XTC_LIST_EACH(node, &sup->starts) {
        struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, start);

        if (child->stage == XTC__CHILD_STARTING && now_ns >= child->stage_ns) {
            child->stage = XTC__CHILD_LATE;
            child->stage_ns = now_ns;
            xtc__child_kill(sup, child);
        }
        start_check_again_by(sup,
                             child->stage == XTC__CHILD_LATE
                                 ? xtc__child_force_if_overdue(sup, child, child->stage_ns, now_ns)
                                 : child->stage_ns);
    }
}

int xtc__child_take_outcome(struct xtc__child *child) {
    int64_t timeout_ns = child->spec.ready_timeout_ns;

    xtc__list_remove(&child->start);
    child->stage = XTC__CHILD_SETTLED;
    if (child->start_rc == XTC_E_AGAIN) {
        return xtc__fail_with(XTC_E_AGAIN, "xtc_sup_ready", "not called within %" PRIu64 " ns",
                              (uint64_t)(timeout_ns > 0 ? timeout_ns : 0), 0);
    }
    if (child->start_rc == XTC_E_ABORTED) {
        return xtc__fail_with(XTC_E_ABORTED, "xtc_sup_ready",
                              "the child ended first, with reason %" PRId64,
                              (uint64_t)(int64_t)child->reason, 0);
    }
    return XTC_OK;
}

/* ---- Spawning ---- */

static int start_spawn(struct xtc_supervisor *sup, struct xtc__child *child, xtc_loop_t *loop) {
    struct xtc__task *self = xtc__current();
    const xtc_child_spec_t *spec = &child->spec;
    bool announces = spec->ready_timeout_ns != 0;
    xtc_proc_opts_t opts = {
        .name = spec->name,
        .mailbox_cap = spec->mailbox_cap,
        .migratable = spec->migratable,
        .stack_size = spec->stack_size,
        .daemon = self->daemon,
    };
    xtc_pid_t pid = XTC_PID_NONE;
    int rc = xtc__checkpoint(__func__, self);

    child->foreign = loop->exec != self->home->exec;
    if (rc == XTC_OK && announces) {
        rc = ticket_issue(child);
    }
    if (rc == XTC_OK) {
        rc = xtc__proc_spawn_supervised(self->spawn_site, loop,
                                        announces ? ticket_child_main : spec->fn,
                                        announces ? child->ticket : spec->arg, &opts, &pid);
    }
    if (rc != XTC_OK) {
        xtc__child_drop_ticket(child, true);
        child->reason = rc;
        return rc;
    }
    xtc__child_note_running(sup, child, pid);
    return XTC_OK;
}

int xtc__child_launch(struct xtc_supervisor *sup, struct xtc__child *child) {
    const struct xtc__task *self = xtc__current();
    xtc_loop_t *loop = child->spec.loop != NULL ? child->spec.loop : self->home;
    int rc = start_spawn(sup, child, loop);

    if (rc != XTC_OK) {
        return rc;
    }
    child->stage = XTC__CHILD_STARTING;
    child->stage_ns = XTC_NEVER;
    xtc__list_append(&sup->starts, &child->start);
    if (child->spec.ready_timeout_ns != 0) {
        child->stage_ns = xtc__deadline_after(child->spec.ready_timeout_ns);
        start_check_again_by(sup, child->stage_ns);
    } else if (child->spec.migratable) {
        start_conclude(sup, child, XTC_OK);
    } else if ((loop == xtc_loop_current() && !self->migratable) ||
               !marker_spawn(loop, child->pid)) {
        xtc_yield();
        start_conclude(sup, child, XTC_OK);
    }
    return XTC_OK;
}

void xtc__sup_note_awaited(struct xtc_supervisor *sup, const struct xtc__child *child) {
    xtc__waitq_lock(&sup->queue);
    sup->awaited = child != NULL && child->spec.fn == xtc_sup_main ? child->spec.arg : NULL;
    xtc__waitq_unlock(&sup->queue);
}

int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child) {
    int rc;

    xtc__sup_note_awaited(sup, child);
    rc = xtc__child_launch(sup, child);
    while (rc == XTC_OK && child->stage < XTC__CHILD_STARTED) {
        if (child->stage == XTC__CHILD_LATE) {
            xtc__sup_refuse_child(sup, child);
        }
        if (xtc__children_listen(sup, sup->starts_due_ns) != XTC_OK) {
            xtc__children_check_starts(sup);
        }
    }
    xtc__sup_note_awaited(sup, NULL);
    return rc == XTC_OK ? xtc__child_take_outcome(child) : rc;
}
