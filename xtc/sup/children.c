/* Starting a supervisor's children, hearing of their ends, and shutting them down. */
#include "xtc/base/report.h"
#include "xtc/mem/block.h"
#include "xtc/proc/proc.h"
#include "xtc/sup/sup.h"

const char *xtc__child_name(const struct xtc__child *child) {
    return child->spec.name != NULL ? child->spec.name : "unnamed";
}

const char *xtc__sup_own_name(void) {
    const char *name = xtc__proc_name(xtc__proc_self());

    return name[0] != '\0' ? name : "unnamed";
}

/* ---- Telling the supervisor of a start ---- */

/*
 * What a child that will say when it is ready reads as it starts. A supervisor may have to abandon
 * a child, so each side lets go of the ticket, and the second frees it.
 */
struct xtc__child_ticket {
    xtc_proc_fn fn;
    void *arg; /* a reference, if it is a supervisor */
    xtc_pid_t supervisor;
    uint32_t let_go; /* atomic */
};

static void ticket_free(struct xtc__child_ticket *ticket) {
    if (ticket != NULL && ticket->fn == xtc_sup_main) {
        xtc__sup_unref(ticket->arg);
    }
    xtc_free(ticket);
}

static void ticket_let_go(struct xtc__child_ticket *ticket) {
    xtc__runtime_enter();
    if (ticket != NULL && XTC_SWAP(&ticket->let_go, 1, ACQ_REL) != 0) {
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
    ticket_let_go(ticket);
    XTC_POKE(&xtc__current()->fn.proc, fn); /* for inspection to show */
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

/* ---- The children, in order and by pid ---- */

void xtc__child_enlist(struct xtc_supervisor *sup, struct xtc__child *child) {
    child->last_pid = XTC_PID_NONE;
    xtc__waitq_lock(&sup->queue);
    xtc__list_append(&sup->children, &child->order);
    xtc__waitq_unlock(&sup->queue);
}

void xtc__child_clear_ended(struct xtc__child *child) {
    xtc__list_remove(&child->ended);
    xtc__list_init(&child->ended);
}

void xtc__child_forget(struct xtc_supervisor *sup, struct xtc__child *child) {
    xtc__child_clear_ended(child);
    xtc__waitq_lock(&sup->queue);
    xtc__list_remove(&child->order);
    xtc__waitq_unlock(&sup->queue);
    xtc__child_free(child);
}

/* The link that points to the child with this pid, or the NULL at the end of its chain. */
static struct xtc__child **children_link(const struct xtc_supervisor *sup, xtc_pid_t pid) {
    uint64_t hash = (pid ^ pid >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct xtc__child **link = &sup->buckets[hash & (sup->n_buckets - 1)];

    while (*link != NULL && (*link)->pid != pid) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

/* Without the memory, chains just get longer. */
static void children_grow_buckets(struct xtc_supervisor *sup) {
    struct xtc__child **old = sup->buckets;
    size_t n_old = sup->n_buckets;
    struct xtc__child **grown = xtc_calloc(4 * n_old, sizeof *grown);

    if (grown == NULL) {
        return;
    }
    sup->buckets = grown;
    sup->n_buckets = 4 * n_old;
    for (size_t i = 0; i < n_old; i++) {
        for (struct xtc__child *child = old[i], *next; child != NULL; child = next) {
            next = child->next_in_bucket;
            child->next_in_bucket = NULL;
            *children_link(sup, child->pid) = child;
        }
    }
    if (old != sup->inline_buckets) {
        xtc_free(old);
    }
}

static void child_note_running(struct xtc_supervisor *sup, struct xtc__child *child,
                               xtc_pid_t pid) {
    if ((size_t)sup->n_running >= sup->n_buckets) {
        children_grow_buckets(sup);
    }
    child->next_in_bucket = NULL;
    child->last_pid = pid;
    child->ready = false;
    child->doomed = false;
    *children_link(sup, pid) = child;
    xtc__waitq_lock(&sup->queue);
    child->pid = pid;
    sup->n_running++;
    xtc__waitq_unlock(&sup->queue);
}

static void child_note_gone(struct xtc_supervisor *sup, struct xtc__child *child) {
    *children_link(sup, child->pid) = child->next_in_bucket;
    child->ticket = NULL;
    xtc__waitq_lock(&sup->queue);
    child->pid = XTC_PID_NONE;
    sup->n_running--;
    xtc__waitq_unlock(&sup->queue);
}

int xtc__children_listen(struct xtc_supervisor *sup, int64_t deadline_ns) {
    int64_t timeout_ns = XTC_FOREVER;
    struct xtc__child *child;
    xtc_down_info_t down;
    xtc_msg_t msg;
    int rc;

    if (deadline_ns != XTC_NEVER) {
        int64_t now_ns = xtc__this_seam()->clock_mono();

        timeout_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    }
    rc = xtc_recv_ex(&msg, timeout_ns);
    if (rc != XTC_OK) {
        return rc;
    }
    child = *children_link(sup, msg.from);
    if (child != NULL && !msg.is_signal) {
        child->ready |= msg.size == 0;
    } else if (child != NULL && xtc_down_decode_ex(msg.data, msg.size, &down) == XTC_OK &&
               down.ref != 0) {
        ticket_free(child->ticket);
        child_note_gone(sup, child);
        child->reason = down.reason;
        xtc__list_append(&sup->ended, &child->ended);
    }
    xtc_free(msg.data);
    return XTC_OK;
}

/* ---- Shutting down ---- */

static void child_doom(struct xtc__child *child) {
    if (!child->doomed) {
        child->doomed = true;
        (void)xtc__task_wake(xtc__task_find(child->pid), child->pid,
                             xtc__state_kill(XTC_EXIT_SHUTDOWN) | XTC__STATE_DOOMED);
    }
}

static void child_kill(const struct xtc_supervisor *sup, struct xtc__child *child) {
    if (sup->forced || child->spec.shutdown_timeout_ns == XTC_SUP_BRUTAL_KILL) {
        child_doom(child);
    }
    (void)xtc_exit_pid(child->pid, XTC_EXIT_SHUTDOWN);
}

/* Dooms a running child that was killed at `killed_ns`, if it is time. Returns when it will be. */
static int64_t child_press(struct xtc_supervisor *sup, struct xtc__child *child, int64_t killed_ns,
                           int64_t now_ns) {
    int64_t timeout_ns = child->spec.shutdown_timeout_ns;

    if (sup->forced) {
        child_doom(child);
        /* The thread that is finishing this executor may be the one that would run the other. */
        if (child->foreign && xtc__fiber_is_too_late(xtc__current())) {
            ticket_let_go(child->ticket);
            child_note_gone(sup, child);
        }
    }
    if (child->doomed || timeout_ns == XTC_FOREVER) {
        return XTC_NEVER;
    }
    if (now_ns < xtc__deadline(killed_ns, timeout_ns)) {
        return xtc__deadline(killed_ns, timeout_ns);
    }
    xtc__report("supervisor %" PRIu64 " (%s) forces child %" PRIu64
                " (%s) to end: its shutdown has taken more than %g s",
                xtc_self(), xtc__sup_own_name(), child->pid, xtc__child_name(child),
                (double)timeout_ns / XTC_SEC);
    child_doom(child);
    return XTC_NEVER;
}

/* Hears one message. False if instead the deadline has passed or the supervisor has been forced. */
static bool children_hear(struct xtc_supervisor *sup, int64_t deadline_ns) {
    int rc = xtc__children_listen(sup, deadline_ns);

    if (rc == XTC_E_ABORTED) {
        struct xtc__proc *self = xtc__proc_self();

        xtc__proc_unlock(self, xtc__proc_lock_own(self) & ~XTC__STATE_DOOMED);
        sup->forced = true;
    }
    return rc == XTC_OK;
}

void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child) {
    int64_t killed_ns = xtc__this_seam()->clock_mono();

    if (child->pid != XTC_PID_NONE) {
        child_kill(sup, child);
    }
    for (int64_t now_ns = killed_ns; child->pid != XTC_PID_NONE;
         now_ns = xtc__this_seam()->clock_mono()) {
        int64_t deadline_ns = child_press(sup, child, killed_ns, now_ns);

        while (child->pid != XTC_PID_NONE) {
            xtc__sup_refuse_child(sup, child);
            if (!children_hear(sup, deadline_ns)) {
                break;
            }
        }
    }
    xtc__child_clear_ended(child);
}

void xtc__children_stop_together(struct xtc_supervisor *sup) {
    int64_t killed_ns;

    XTC_LIST_EACH(node, &sup->children) {
        struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, order);

        if (child->pid != XTC_PID_NONE) {
            child_kill(sup, child);
        }
    }
    killed_ns = xtc__this_seam()->clock_mono();
    /* One pass for each deadline that comes, and not for each child that ends. */
    for (int64_t now_ns = killed_ns; sup->n_running != 0; now_ns = xtc__this_seam()->clock_mono()) {
        int64_t next_ns = XTC_NEVER;

        XTC_LIST_EACH(node, &sup->children) {
            struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, order);
            int64_t deadline_ns =
                child->pid != XTC_PID_NONE ? child_press(sup, child, killed_ns, now_ns) : XTC_NEVER;

            next_ns = deadline_ns < next_ns ? deadline_ns : next_ns;
        }
        while (sup->n_running != 0 && children_hear(sup, next_ns)) {
        }
    }
}

/* ---- Starting ---- */

static intptr_t child_marker_main(void *unused) {
    (void)unused;
    return 0;
}

/* A loop runs pinned tasks in order, so whatever is queued behind a child runs after its turn. */
static void child_await_first_turn(struct xtc_supervisor *sup, xtc_loop_t *loop) {
    if ((loop == xtc_loop_current() && !xtc__current()->migratable) ||
        xtc_async(loop, child_marker_main, NULL, &sup->marker) != XTC_OK) {
        xtc_yield();
    } else {
        (void)xtc_await(sup->marker, NULL);
    }
    sup->marker = NULL;
}

static int child_await_ready(struct xtc_supervisor *sup, struct xtc__child *child) {
    int64_t deadline_ns = xtc__deadline_after(child->spec.ready_timeout_ns);

    while (child->pid != XTC_PID_NONE && !child->ready) {
        if (xtc__children_listen(sup, deadline_ns) != XTC_OK) {
            xtc__child_stop(sup, child);
            child->reason = XTC_E_AGAIN;
            return xtc__fail_with(XTC_E_AGAIN, "xtc_sup_ready", "not called within %" PRIu64 " ns",
                                  (uint64_t)child->spec.ready_timeout_ns, 0);
        }
    }
    if (!child->ready && child->reason != 0) {
        xtc__child_clear_ended(child);
        return xtc__fail_with(XTC_E_ABORTED, "xtc_sup_ready",
                              "the child ended first, with reason %" PRId64,
                              (uint64_t)(int64_t)child->reason, 0);
    }
    return XTC_OK;
}

static int child_start(struct xtc_supervisor *sup, struct xtc__child *child) {
    struct xtc__task *self = xtc__current();
    const xtc_child_spec_t *spec = &child->spec;
    xtc_loop_t *loop = spec->loop != NULL ? spec->loop : self->home;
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
        rc = xtc__proc_spawn_monitor_at(self->spawn_site, loop,
                                        announces ? ticket_child_main : spec->fn,
                                        announces ? child->ticket : spec->arg, &opts, &pid);
    }
    if (rc != XTC_OK) {
        ticket_free(child->ticket);
        child->ticket = NULL;
        child->reason = rc;
        return rc;
    }
    child_note_running(sup, child, pid);
    if (announces) {
        return child_await_ready(sup, child);
    }
    if (!spec->migratable) {
        child_await_first_turn(sup, loop);
    }
    return XTC_OK;
}

static void children_note_awaited(struct xtc_supervisor *sup, struct xtc_supervisor *nested) {
    xtc__waitq_lock(&sup->queue);
    sup->awaited = nested;
    xtc__waitq_unlock(&sup->queue);
}

int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child) {
    int rc;

    if (child->spec.fn != xtc_sup_main) {
        return child_start(sup, child);
    }
    children_note_awaited(sup, child->spec.arg);
    rc = child_start(sup, child);
    children_note_awaited(sup, NULL);
    return rc;
}
