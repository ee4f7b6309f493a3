/*
 * A supervisor: a handle that anyone may use, and a process that runs it.
 *
 * The process monitors its children. Every way of stopping it is a kill, and giving up is an exit,
 * so its one exit hook does each shutdown, from whichever wait it was in. Nothing that the hook
 * needs is kept on the stack. A doom would fail the hook's waits, so the hook takes it off itself
 * and passes it on to the children, whose ends it can then await.
 *
 * The process does not wait for a start, since the child's loop may be held. A child that has been
 * spawned is in `starts` until it is ready or has failed, and then in `outcomes` until the process
 * has acted on that. Only the restart of several children, and a shutdown, wait for one child after
 * another, because their order is the point.
 *
 * A caller of xtc_sup_add_child() sleeps in `requests` and sends an empty message. The process
 * takes the child out and moves the request to `served`, where the two point to each other until
 * the start has an outcome. A caller that is killed meanwhile undoes that, and gets no answer.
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

enum xtc__child_stage {
    XTC__CHILD_SETTLED,  /* no start is under way */
    XTC__CHILD_STARTING, /* it is not ready yet */
    XTC__CHILD_LATE,     /* it was not ready in time, and is being shut down */
    XTC__CHILD_STARTED,  /* this and the next are the outcomes */
    XTC__CHILD_FAILED,
};

/* The supervisor's process alone changes it; `order` and `pid` under the lock. */
struct xtc__child {
    xtc_child_spec_t spec; /* with its own name, and a reference to a nested supervisor */
    bool added;            /* allocated alone, and not one of `initial` */
    bool is_restart;       /* its latest start is not its first */
    bool must_retry;       /* that restart has failed */
    bool doomed;
    bool foreign; /* it runs on another executor than its supervisor */
    struct xtc__list order;
    struct xtc__list ended; /* in the supervisor's list of that name, or a list of its own */
    enum xtc__child_stage stage;
    struct xtc__list start; /* in `starts` or `outcomes`, unless it is settled */
    int64_t stage_ns;       /* when a starting child will be late, or when a late one became so */
    int start_rc;           /* how a start failed */
    struct xtc__sup_request *request; /* under the lock: of the caller that waits for its start */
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
    struct xtc_supervisor *awaited; /* the nested one whose start keeps requests waiting */
    xtc_pid_t pid;
    int n_running;
    int n_restarts;
    struct xtc__list children; /* in starting order */
    struct xtc__list requests, served;

    /* The process's. */
    xtc_sup_result_t result; /* the joiner's, once idle */
    struct xtc__intensity intensity;
    bool forced;            /* it has been doomed while ending */
    struct xtc__list ended; /* children whose end has not been acted on */
    struct xtc__list starts, outcomes;
    int64_t starts_due_ns;              /* no child in `starts` needs a look before this */
    int n_launched;                     /* of `initial`, in this run */
    struct xtc__child *awaited_initial; /* the last of those, until it has started */
    size_t n_buckets;                   /* running children by pid; a power of two */
    struct xtc__child **buckets;
    struct xtc__child *inline_buckets[XTC__SUP_INLINE_BUCKETS];
};

struct xtc__sup_request {
    struct xtc__sleeper sleeper;
    struct xtc__child *child;  /* until the supervisor takes it */
    struct xtc__child *served; /* from then until the answer */
    /* The answer. */
    int rc;
    xtc_pid_t pid;
    char cause[160];
};

/* ---- spec.c ---- */

/* A supervisor that is idle, with one reference. Errors are those of `call`. */
int xtc__sup_make(const char *call, const xtc_sup_opts_t *opts, const xtc_child_spec_t *children,
                  int n, struct xtc_supervisor **out);

static inline void xtc__sup_ref(struct xtc_supervisor *sup) {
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

void xtc__child_note_running(struct xtc_supervisor *sup, struct xtc__child *child, xtc_pid_t pid);

/* Waits for one message, and notes the end or the readiness that it tells of. */
int xtc__children_listen(struct xtc_supervisor *sup, int64_t deadline_ns);

/* Begins the shutdown of a running child. */
void xtc__child_kill(const struct xtc_supervisor *sup, struct xtc__child *child);

/* Forces one whose shutdown began at `killed_ns` to end, if it is time. Returns when it will be. */
int64_t xtc__child_press(struct xtc_supervisor *sup, struct xtc__child *child, int64_t killed_ns,
                         int64_t now_ns);

/* Each returns once they are gone. */
void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child);
void xtc__children_stop_together(struct xtc_supervisor *sup);

/* ---- start.c, likewise ---- */

/* Spawns a child. Unless that fails, it is in `starts` or `outcomes`. */
int xtc__child_launch(struct xtc_supervisor *sup, struct xtc__child *child);

/* A child has said that it is ready, or has had its first turn. */
void xtc__child_note_ready(struct xtc_supervisor *sup, struct xtc__child *child);

/* A child has ended. True if that has failed its start, so that it does not count as an end. */
bool xtc__child_note_end_of_start(struct xtc_supervisor *sup, struct xtc__child *child);

/* Lets go of the ticket of a child that has ended, or that is being left behind. */
void xtc__child_drop_ticket(struct xtc__child *child, bool has_ended);

/* Shuts down the children that are not ready in time, and updates `starts_due_ns`. */
void xtc__children_check_starts(struct xtc_supervisor *sup);

/* Takes a child out of `outcomes`. If its start failed, xtc_last_error() says why. */
int xtc__child_take_outcome(struct xtc__child *child);

/* Launches a child, waits for the outcome and takes it. */
int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child);

/* Tells callers of xtc_sup_add_child() whose start they would have to wait for; NULL for none. */
void xtc__sup_note_awaited(struct xtc_supervisor *sup, const struct xtc__child *child);

/* ---- requests.c, likewise ---- */

/* The child of the oldest request that has not been served, or NULL. */
struct xtc__child *xtc__sup_take_request(struct xtc_supervisor *sup);

/* Gives the result of a child's start, and the last error, to whoever still waits for it. */
void xtc__sup_answer(struct xtc_supervisor *sup, struct xtc__child *child, int rc);

/* Fails the requests that would hold up the shutdown of `child`. */
void xtc__sup_refuse_child(struct xtc_supervisor *sup, const struct xtc__child *child);

/* Fails every request, and any that come later. */
void xtc__sup_refuse_all(struct xtc_supervisor *sup);

/* ---- run.c ---- */

/* Runs `sup` in the calling process, which takes over one reference. */
XTC_NORETURN void xtc__sup_run(struct xtc_supervisor *sup);

XTC_END_DECLS

#endif
