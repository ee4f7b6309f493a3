/*
 * A supervisor: a handle that anyone may use, and a process that runs it.
 *
 * The process monitors its children. Every way of stopping it is a kill, and giving up is an exit,
 * so its one exit hook does each shutdown, from whichever wait it was in. Nothing that the hook
 * needs is kept on the stack. A doom would fail the hook's waits, so the hook takes it off itself
 * and passes it on to the children, whose ends it can then await.
 *
 * A caller of xtc_sup_add_child() sleeps in `requests` and sends an empty message. The process
 * serves the first request: it takes the child out, and later answers the first request if that has
 * no child. A caller that was killed meanwhile has left, so no answer goes to the wrong one.
 */
#ifndef XTC_SUP_SUP_H
#define XTC_SUP_SUP_H

#include <xtc_orc.h>

#include "xtc/lock/waitq.h"
#include "xtc/mem/block.h"
#include "xtc/sup/intensity.h"
#include "xtc/sup/life.h"

XTC_BEGIN_DECLS

enum { XTC__SUP_INLINE_BUCKETS = XTC_CAPACITY(8, 1) };

/* The supervisor's process alone changes it; `order` and `pid` under the lock. */
struct xtc__child {
    xtc_child_spec_t spec; /* with its own name, and a reference to a nested supervisor */
    bool added;            /* allocated alone, and not one of `initial` */
    bool ready;
    bool doomed;
    bool foreign; /* it runs on another executor than its supervisor */
    struct xtc__list order;
    struct xtc__list ended; /* in the supervisor's list of that name, or a list of its own */
    struct xtc__child *next_in_bucket;
    struct xtc__child_ticket *ticket;
    xtc_pid_t pid; /* XTC_PID_NONE unless it is running */
    xtc_pid_t last_pid;
    int reason; /* of its last exit or failed start */
};

enum xtc__sup_phase {
    XTC__SUP_IDLE,    /* no process runs it */
    XTC__SUP_SPAWNED, /* its process has yet to start, and never will if the loop finishes first */
    XTC__SUP_RUNNING,
    XTC__SUP_ENDING,
};

struct xtc_supervisor {
    /*
     * Its sleepers are woken when a process starts or ends. References: the handle, the process,
     * parents' specs and tickets, and each caller of a join or of xtc_sup_add_child().
     */
    struct xtc__waitq queue;

    /* Fixed. */
    xtc_restart_strategy_t strategy;
    bool nested;
    int n_initial;
    struct xtc__child *initial;

    /* Under the queue's lock. */
    enum xtc__sup_phase phase;
    bool joining;
    bool starting;                  /* it has yet to start its first children and say so */
    struct xtc_supervisor *awaited; /* the nested one whose start it waits for */
    xtc_pid_t pid;
    int n_running;
    int n_restarts;
    struct xtc__list children; /* in starting order */
    struct xtc__list requests;

    /* The process's. */
    xtc_sup_result_t result; /* the joiner's, once idle */
    struct xtc__intensity intensity;
    bool forced;            /* it has been doomed while ending */
    struct xtc__list ended; /* children whose end has not been acted on */
    xtc_task_t *marker;     /* a fiber that is being awaited */
    size_t n_buckets;       /* running children by pid; a power of two */
    struct xtc__child **buckets;
    struct xtc__child *inline_buckets[XTC__SUP_INLINE_BUCKETS];
};

struct xtc__sup_request {
    struct xtc__sleeper sleeper;
    struct xtc__child *child;
    /* The answer. */
    int rc;
    xtc_pid_t pid;
    char cause[160];
};

/* ---- spec.c ---- */

/* A supervisor that is idle, with one reference. Errors are those of `call`. */
int xtc__sup_make(const char *call, const xtc_sup_opts_t *opts, const xtc_child_spec_t *children,
                  int n, struct xtc_supervisor **out);

XTC_INLINE void xtc__sup_ref(struct xtc_supervisor *sup) {
    xtc__waitq_ref(&sup->queue);
}

void xtc__sup_unref(struct xtc_supervisor *sup);

/* A child to be added, and the end of one that is in no list. */
int xtc__child_make(const char *call, const struct xtc_supervisor *sup,
                    const xtc_child_spec_t *spec, struct xtc__child **out);
void xtc__child_free(struct xtc__child *child);

/* ---- children.c, for the supervisor's process. A kill may land in any that waits. ---- */

/* For reports. */
const char *xtc__child_name(const struct xtc__child *child);
const char *xtc__sup_own_name(void);

void xtc__child_enlist(struct xtc_supervisor *sup, struct xtc__child *child);
void xtc__child_forget(struct xtc_supervisor *sup, struct xtc__child *child);
void xtc__child_clear_ended(struct xtc__child *child);

/* Waits for one message, and notes the end or the readiness that it tells of. */
int xtc__children_listen(struct xtc_supervisor *sup, int64_t deadline_ns);

/* Returns once it has started. On an error it is not running, and xtc_last_error() says why. */
int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child);

/* Each returns once they are gone. */
void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child);
void xtc__children_stop_together(struct xtc_supervisor *sup);

/* ---- run.c ---- */

/* Fails the requests that would hold up the shutdown of `child`. */
void xtc__sup_refuse_child(struct xtc_supervisor *sup, const struct xtc__child *child);

/* Runs `sup` in the calling process, which takes over one reference. */
XTC_NORETURN void xtc__sup_run(struct xtc_supervisor *sup);

XTC_END_DECLS

#endif
