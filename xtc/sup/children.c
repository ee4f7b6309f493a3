/* Keeps track of a supervisor's children, receives their messages, and shuts them down. */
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

/* ---- The children, in order and by pid ---- */

void xtc__child_enlist(struct xtc_supervisor *sup, struct xtc__child *child) {
    child->last_pid = XTC_PID_NONE;
    child->is_restart = false;
    child->must_retry = false;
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
    if (child->stage != XTC__CHILD_SETTLED) {
        xtc__list_remove(&child->start);
        child->stage = XTC__CHILD_SETTLED;
    }
    xtc__waitq_lock(&sup->queue);
    xtc__list_remove(&child->order);
    xtc__waitq_unlock(&sup->queue);
    xtc__child_free(child);
}

/* Returns the link that points to the child with this pid, or the NULL link that ends its chain. */
static struct xtc__child **children_link(const struct xtc_supervisor *sup, xtc_pid_t pid) {
    uint64_t hash = (pid ^ pid >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct xtc__child **link = &sup->buckets[hash & (sup->n_buckets - 1)];

    while (*link != NULL && (*link)->pid != pid) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

/* Enlarges the hash table. If there is no memory it does nothing, and the chains get longer. */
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

void xtc__child_note_running(struct xtc_supervisor *sup, struct xtc__child *child, xtc_pid_t pid) {
    if ((size_t)sup->n_running >= sup->n_buckets) {
        children_grow_buckets(sup);
    }
    child->next_in_bucket = NULL;
    child->last_pid = pid;
    child->has_forced_kill = false;
    *children_link(sup, pid) = child;
    xtc__waitq_lock(&sup->queue);
    child->pid = pid;
    sup->n_running++;
    xtc__waitq_unlock(&sup->queue);
}

static void child_note_gone(struct xtc_supervisor *sup, struct xtc__child *child) {
    XTC_ASSERT(child->pid != XTC_PID_NONE && *children_link(sup, child->pid) == child);
    *children_link(sup, child->pid) = child->next_in_bucket;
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
    if (child != NULL && !msg.is_signal && msg.size == 0) {
        xtc__child_note_ready(sup, child);
    } else if (child != NULL && msg.is_signal &&
               xtc_down_decode_ex(msg.data, msg.size, &down) == XTC_OK && down.ref != 0) {
        xtc__child_drop_ticket(child, true);
        child_note_gone(sup, child);
        child->reason = down.reason;
        if (!xtc__child_note_end_of_start(sup, child)) {
            xtc__list_append(&sup->ended, &child->ended);
        }
    }
    xtc_free(msg.data);
    return XTC_OK;
}

/* ---- Shutting down ---- */

static void child_force_kill(struct xtc__child *child) {
    if (!child->has_forced_kill) {
        child->has_forced_kill = true;
        (void)xtc__task_wake(xtc__task_find(child->pid), child->pid,
                             xtc__state_kill(XTC_EXIT_SHUTDOWN) | XTC__STATE_KILL_FORCED);
    }
}

/* A server is asked to stop rather than killed, so that it handles the mail it has accepted. */
void xtc__child_kill(const struct xtc_supervisor *sup, struct xtc__child *child) {
    if (sup->forced || child->spec.shutdown_timeout_ns == XTC_SUP_BRUTAL_KILL) {
        child_force_kill(child);
    } else if (xtc__pid_ask_to_shut_down(child->pid)) {
        return;
    }
    (void)xtc_exit_pid(child->pid, XTC_EXIT_SHUTDOWN);
}

int64_t xtc__child_force_if_overdue(struct xtc_supervisor *sup, struct xtc__child *child,
                                    int64_t killed_ns, int64_t now_ns) {
    int64_t timeout_ns = child->spec.shutdown_timeout_ns;

    if (sup->forced) {
        child_force_kill(child);
        /*
         * If this executor is finishing, a child on another executor is abandoned. The thread that
         * is finishing this one may be the only thread that could run the other.
         */
        if (child->foreign && xtc__fiber_loop_is_finishing(xtc__current())) {
            xtc__child_drop_ticket(child, false);
            child_note_gone(sup, child);
        }
    }
    if (child->has_forced_kill || timeout_ns == XTC_FOREVER) {
        return XTC_NEVER;
    }
    if (now_ns < xtc__deadline(killed_ns, timeout_ns)) {
        return xtc__deadline(killed_ns, timeout_ns);
    }
    xtc__report("supervisor %" PRIu64 " (%s) forces child %" PRIu64
                " (%s) to end: its shutdown has taken more than %g s",
                xtc_self(), xtc__sup_own_name(), child->pid, xtc__child_name(child),
                (double)timeout_ns / XTC_SEC);
    child_force_kill(child);
    return XTC_NEVER;
}

/*
 * Receives one message during a shutdown. Returns false if the deadline passes first, or if the
 * supervisor gets a forced kill, which this clears and records in `forced`.
 */
static bool children_receive_in_shutdown(struct xtc_supervisor *sup, int64_t deadline_ns) {
    int rc = xtc__children_listen(sup, deadline_ns);

    if (rc == XTC_E_ABORTED) {
        struct xtc__proc *self = xtc__proc_self();

        xtc__proc_unlock(self, xtc__proc_lock_own(self) & ~XTC__STATE_KILL_FORCED);
        sup->forced = true;
    }
    return rc == XTC_OK;
}

void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child) {
    int64_t killed_ns = xtc__this_seam()->clock_mono();

    if (child->pid != XTC_PID_NONE) {
        xtc__child_kill(sup, child);
    }
    for (int64_t now_ns = killed_ns; child->pid != XTC_PID_NONE;
         now_ns = xtc__this_seam()->clock_mono()) {
        int64_t deadline_ns = xtc__child_force_if_overdue(sup, child, killed_ns, now_ns);

        while (child->pid != XTC_PID_NONE) {
            xtc__sup_refuse_child(sup, child);
            if (!children_receive_in_shutdown(sup, deadline_ns)) {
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
            xtc__child_kill(sup, child);
        }
    }
    killed_ns = xtc__this_seam()->clock_mono();
    /* The children are scanned once for each deadline, and not once for each child that ends. */
    for (int64_t now_ns = killed_ns; sup->n_running != 0; now_ns = xtc__this_seam()->clock_mono()) {
        int64_t next_ns = XTC_NEVER;

        XTC_LIST_EACH(node, &sup->children) {
            struct xtc__child *child = XTC_CONTAINER_OF(node, struct xtc__child, order);
            int64_t deadline_ns = child->pid != XTC_PID_NONE
                                      ? xtc__child_force_if_overdue(sup, child, killed_ns, now_ns)
                                      : XTC_NEVER;

            next_ns = deadline_ns < next_ns ? deadline_ns : next_ns;
        }
        while (sup->n_running != 0 && children_receive_in_shutdown(sup, next_ns)) {
        }
    }
}
