/* Starting a supervisor's children, hearing of their ends, and shutting them down. */
#include <pthread.h>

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
 * What a child that will say when it is ready reads as it starts. A doomed supervisor does not wait
 * for its children, so each side lets go of the ticket, and the second frees it.
 */
struct xtc__child_ticket {
    xtc_proc_fn fn;
    void *arg; /* a reference, if it is a supervisor */
    xtc_pid_t supervisor;
    uint32_t let_go; /* atomic */
};

/* Its value in a child is the pid of the supervisor that waits for it. */
static xtc_fls_key_t ticket_key;
static int ticket_key_rc;

static void ticket_make_key(void) {
    ticket_key_rc = xtc_fls_key_create(&ticket_key, NULL);
}

static int ticket_need_key(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, ticket_make_key);
    return ticket_key_rc;
}

static void ticket_free(struct xtc__child_ticket *ticket) {
    if (ticket != NULL && ticket->fn == xtc_sup_main) {
        xtc__sup_unref(ticket->arg);
    }
    xtc_free(ticket);
}

static void ticket_let_go(struct xtc__child_ticket *ticket) {
    if (ticket != NULL && XTC_SWAP(&ticket->let_go, 1, ACQ_REL) != 0) {
        ticket_free(ticket);
    }
}

static void ticket_child_main(void *arg) {
    struct xtc__child_ticket *ticket = arg;
    xtc_proc_fn fn = ticket->fn;
    void *fn_arg = ticket->arg;
    int rc = xtc_fls_set(ticket_key, (void *)(uintptr_t)ticket->supervisor);
    bool nests = rc == XTC_OK && fn == xtc_sup_main;

    if (nests) {
        xtc__waitq_ref(&((struct xtc_supervisor *)fn_arg)->queue);
    }
    ticket_let_go(ticket);
    if (nests) {
        xtc__sup_run(fn_arg);
    } else if (rc == XTC_OK) {
        fn(fn_arg);
    } else {
        (void)xtc_exit_self(rc);
    }
}

static int ticket_issue(struct xtc__child *child) {
    if (ticket_need_key() != XTC_OK) {
        return xtc__fail(ticket_key_rc, "xtc_fls_key_create", "no key is left for supervisors");
    }
    child->ticket = xtc__alloc("xtc_proc_spawn_monitor", sizeof *child->ticket);
    if (child->ticket == NULL) {
        return XTC_E_NOMEM;
    }
    *child->ticket = (struct xtc__child_ticket){child->spec.fn, child->spec.arg, xtc_self(), 0};
    if (child->spec.fn == xtc_sup_main) {
        xtc__waitq_ref(&((struct xtc_supervisor *)child->spec.arg)->queue);
    }
    return XTC_OK;
}

bool xtc__sup_tell(xtc_pid_t supervisor, struct xtc__block *word) {
    struct xtc__proc *proc = xtc__proc_find(supervisor);

    return proc != NULL &&
           xtc__mailbox_put(proc, supervisor, word, XTC__PUT_ALWAYS, NULL) >= XTC_OK;
}

int xtc_sup_ready(void) {
    struct xtc__block *word;
    xtc_pid_t supervisor;

    if (xtc__proc_self() == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    supervisor = ticket_need_key() == XTC_OK ? (uintptr_t)xtc_fls_get(ticket_key) : XTC_PID_NONE;
    if (supervisor == XTC_PID_NONE) {
        return XTC_OK;
    }
    word = xtc__block_alloc(__func__, 0);
    if (word == NULL) {
        return XTC_E_NOMEM;
    }
    word->from = xtc_self();
    if (!xtc__sup_tell(supervisor, word)) {
        xtc__block_free(word);
    }
    return xtc_fls_set(ticket_key, NULL);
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

static void child_doom(const struct xtc__child *child) {
    (void)xtc__task_wake(xtc__task_find(child->pid), child->pid,
                         xtc__state_kill(XTC_EXIT_SHUTDOWN) | XTC__STATE_DOOMED);
}

static void child_kill(const struct xtc__child *child) {
    if (child->spec.shutdown_timeout_ns == XTC_SUP_BRUTAL_KILL) {
        child_doom(child);
    }
    (void)xtc_exit_pid(child->pid, XTC_EXIT_SHUTDOWN);
}

static int child_await_end(struct xtc_supervisor *sup, const struct xtc__child *child,
                           int64_t deadline_ns) {
    const struct xtc__task *self = xtc__current();
    int rc = XTC_OK;

    while (rc == XTC_OK && child->pid != XTC_PID_NONE) {
        /* A doomed hook is cut short if it keeps waiting, and this one has more children to end. */
        bool doomed = self->exiting && xtc__kill_is_due(self);

        rc = doomed ? XTC_E_ABORTED : xtc__children_listen(sup, deadline_ns);
    }
    return rc;
}

/* Sees the kill that was sent at `killed_ns` through. */
static void child_see_out(struct xtc_supervisor *sup, struct xtc__child *child, int64_t killed_ns) {
    int64_t timeout_ns = child->spec.shutdown_timeout_ns;
    int rc = child_await_end(sup, child,
                             timeout_ns < 0 ? XTC_NEVER : xtc__deadline(killed_ns, timeout_ns));

    if (rc == XTC_E_AGAIN) {
        xtc__report("supervisor %" PRIu64 " (%s) forces child %" PRIu64
                    " (%s) to end: its shutdown has taken more than %g s",
                    xtc_self(), xtc__sup_own_name(), child->pid, xtc__child_name(child),
                    (double)timeout_ns / XTC_SEC);
        child_doom(child);
        rc = child_await_end(sup, child, XTC_NEVER);
    }
    if (rc != XTC_OK) {
        child_doom(child);
        ticket_let_go(child->ticket);
        child_note_gone(sup, child);
    }
    xtc__child_clear_ended(child);
}

void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child) {
    if (child->pid != XTC_PID_NONE) {
        child_kill(child);
    }
    child_see_out(sup, child, xtc__this_seam()->clock_mono());
}

void xtc__children_stop_together(struct xtc_supervisor *sup) {
    int64_t killed_ns;

    XTC_LIST_EACH(node, &sup->children) {
        const struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, order);

        if (child->pid != XTC_PID_NONE) {
            child_kill(child);
        }
    }
    killed_ns = xtc__this_seam()->clock_mono();
    XTC_LIST_EACH(node, &sup->children) {
        child_see_out(sup, XTC_CONTAINER_OF(node, struct xtc__child, order), killed_ns);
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
                              "not called before the child ended with reason %" PRId64,
                              (uint64_t)(int64_t)child->reason, 0);
    }
    return XTC_OK;
}

int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child) {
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

    if (rc == XTC_OK && announces) {
        rc = ticket_issue(child);
    }
    if (rc == XTC_OK) {
        rc = xtc_proc_spawn_monitor(loop, announces ? ticket_child_main : spec->fn,
                                    announces ? child->ticket : spec->arg, &opts, &pid, NULL);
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
