/*
 * A supervisor consists of a handle, which any thread may use, and a process that runs it.
 *
 * The process monitors its children. Every way of stopping it is a kill, and it gives up by
 * exiting. So every shutdown is done by its one exit hook, whichever wait the process was in, and
 * nothing that the hook needs is kept on the stack. A forced kill would make the hook's waits fail.
 * The hook therefore clears the forced kill from its own process and passes it on to the children,
 * and can then still wait for them to end.
 *
 * The process does not wait for a child to start, since the child's loop may be held. A child that
 * has been spawned is in `starts` until it is ready or has failed, and then in `outcomes` until the
 * process has acted on that. The process waits for one child after another only when it restarts
 * several children or shuts down, because the order matters then.
 *
 * A caller of xtc_sup_add_child() sends the process an empty message and sleeps in `requests`. The
 * process takes the child from the request, and moves the request to `served`. The request and the
 * child then point to each other until the start has an outcome. A caller that is killed meanwhile
 * clears the child's pointer, and gets no answer.
 */
#ifndef XTC_SUP_SUP_H
#define XTC_SUP_SUP_H

#include <xtc_orc.h>

#include "xtc/lock/waitq.h"
#include "xtc/mem/block.h"
#include "xtc/sup/intensity.h"
#include "xtc/sup/life.h"

enum { XTC__SUP_INLINE_BUCKETS = XTC_CAPACITY(8, 1) };

enum xtc__child_stage {
    XTC__CHILD_SETTLED,  /* no start is under way */
    XTC__CHILD_STARTING, /* it is not ready yet */
    XTC__CHILD_LATE,     /* it was not ready in time, and is being shut down */
    XTC__CHILD_STARTED,  /* an outcome: its start has succeeded */
    XTC__CHILD_FAILED,   /* an outcome: its start has failed */
};

/*
 * A supervisor's record of one child. Only the supervisor's process changes it, except for
 * `request`. Other threads read `order` and `pid`, so those change only with the supervisor's lock
 * held.
 */
struct xtc__child {
    xtc_child_spec_t spec; /* owns its copy of the name, and a reference to any nested supervisor */
    bool added;            /* it is from xtc_sup_add_child(), and has its own allocation */
    bool is_restart;       /* its latest start is not its first */
    bool must_retry;       /* its latest restart has failed */
    bool has_forced_kill;
    bool foreign;           /* it runs on a different executor from its supervisor */
    struct xtc__list order; /* in the supervisor's `children` */
    struct xtc__list ended; /* in the supervisor's `ended`, or else linked to itself */
    enum xtc__child_stage stage;
    struct xtc__list start; /* in `starts` or `outcomes`, unless it is settled */
    int64_t stage_ns;       /* when a starting child will be late, or when a late one became so */
    int start_rc;           /* XTC_OK, or why its start failed */
    /* The request that waits for its start, or NULL. The supervisor's lock protects it. */
    struct xtc__sup_request *request;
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
     * Its lock is the supervisor's lock, and its sleepers are woken when the supervisor's process
     * starts or ends. References are held by the handle, by the process, by the specs and tickets
     * of parent supervisors, and by each caller of a join or of xtc_sup_add_child().
     */
    struct xtc__waitq queue;

    /* Set at creation and never changed. */
    xtc_restart_strategy_t strategy;
    bool nested; /* it is from xtc_sup_create(), to be run by xtc_sup_main() */
    int n_initial;
    struct xtc__child *initial; /* the children that it was created with */

    /* The queue's lock protects these. */
    enum xtc__sup_phase phase;
    bool joining;
    bool starting;                  /* it has not finished starting its initial children */
    struct xtc_supervisor *awaited; /* the nested supervisor whose start it waits for, or NULL */
    xtc_pid_t pid;
    int n_running;
    int n_restarts;
    struct xtc__list children; /* in starting order */
    struct xtc__list requests, served;

    /* Only the supervisor's process uses these. */
    xtc_sup_result_t result; /* a join reads it once the supervisor is idle */
    struct xtc__intensity intensity;
    bool forced;            /* it has had a forced kill while it was ending */
    struct xtc__list ended; /* children whose end has not been acted on */
    struct xtc__list starts, outcomes;
    int64_t starts_due_ns;              /* no child in `starts` needs checking before this time */
    int n_launched;                     /* how many of `initial` this process has launched */
    struct xtc__child *awaited_initial; /* the latest of those, until it has started */
    /* A hash table of the running children, by pid. Its size is a power of two. */
    size_t n_buckets;
    struct xtc__child **buckets;
    struct xtc__child *inline_buckets[XTC__SUP_INLINE_BUCKETS];
};

/* One call of xtc_sup_add_child(). It lives on the caller's stack. */
struct xtc__sup_request {
    struct xtc__sleeper sleeper;
    struct xtc__child *child;  /* the new child, until the supervisor takes it */
    struct xtc__child *served; /* the same child, from then until the answer */
    /* The supervisor's answer. */
    int rc;
    xtc_pid_t pid;
    char cause[160];
};

/* ---- spec.c ---- */

/* Makes an idle supervisor with one reference. A failure sets the last error of `call`. */
int xtc__sup_make(const char *call, const xtc_sup_opts_t *opts, const xtc_child_spec_t *children,
                  int n, struct xtc_supervisor **out);

static inline void xtc__sup_ref(struct xtc_supervisor *sup) {
    xtc__waitq_ref(&sup->queue);
}

void xtc__sup_unref(struct xtc_supervisor *sup);

/* Checks and copies the spec of a child that is to be added. */
int xtc__child_make(const char *call, const struct xtc_supervisor *sup,
                    const xtc_child_spec_t *spec, struct xtc__child **out);
/* Frees an added child, which must be in no list. It ignores NULL and an initial child. */
void xtc__child_free(struct xtc__child *child);

/*
 * Only the supervisor's process may call the functions of children.c, start.c and requests.c. A
 * kill may be delivered in any of them that waits.
 */

/* ---- children.c ---- */

/* These return the name of a child, and of the calling supervisor, for use in reports. */
const char *xtc__child_name(const struct xtc__child *child);
const char *xtc__sup_own_name(void);

/* Adds a child to the end of the supervisor's `children`. */
void xtc__child_enlist(struct xtc_supervisor *sup, struct xtc__child *child);

/* Takes a child that is not running out of every list, and frees it if it was added. */
void xtc__child_forget(struct xtc_supervisor *sup, struct xtc__child *child);

/* Takes a child out of the supervisor's `ended`, if it is there. */
void xtc__child_clear_ended(struct xtc__child *child);

void xtc__child_note_running(struct xtc_supervisor *sup, struct xtc__child *child, xtc_pid_t pid);

/* Waits for one message. If it says that a child is ready or has ended, that is recorded. */
int xtc__children_listen(struct xtc_supervisor *sup, int64_t deadline_ns);

/* Begins the shutdown of a running child. */
void xtc__child_kill(const struct xtc_supervisor *sup, struct xtc__child *child);

/*
 * Sends a forced kill to a child whose shutdown, begun at `killed_ns`, has taken too long, or whose
 * supervisor has itself had one. Returns the time at which to call this again, or XTC_NEVER.
 */
int64_t xtc__child_force_if_overdue(struct xtc_supervisor *sup, struct xtc__child *child,
                                    int64_t killed_ns, int64_t now_ns);

/* These shut down one child, or all the children at once, and return when they have ended. */
void xtc__child_stop(struct xtc_supervisor *sup, struct xtc__child *child);
void xtc__children_stop_together(struct xtc_supervisor *sup);

/* ---- start.c ---- */

/* Spawns a child. On success the child is in `starts` or `outcomes`. */
int xtc__child_launch(struct xtc_supervisor *sup, struct xtc__child *child);

/* Records that a child has said that it is ready, or has had its first turn. */
void xtc__child_note_ready(struct xtc_supervisor *sup, struct xtc__child *child);

/*
 * Concludes the start, if any, of a child that has ended. Returns true if the start has failed, in
 * which case the end is handled as that outcome and not as an ordinary end.
 */
bool xtc__child_note_end_of_start(struct xtc_supervisor *sup, struct xtc__child *child);

/* Releases the ticket (start.c) of a child that has ended, or that is being abandoned. */
void xtc__child_drop_ticket(struct xtc__child *child, bool has_ended);

/* Shuts down the children that are not ready in time, and updates `starts_due_ns`. */
void xtc__children_check_starts(struct xtc_supervisor *sup);

/*
 * Takes a child out of `outcomes`, and returns its start's result. A failure sets the last error.
 */
int xtc__child_take_outcome(struct xtc__child *child);

/* Launches a child, waits for the outcome of its start, and returns that result. */
int xtc__child_start(struct xtc_supervisor *sup, struct xtc__child *child);

/*
 * Records the child whose start the supervisor is waiting for, or NULL for none. With that,
 * xtc_sup_add_child() can detect that its caller would be waiting for itself.
 */
void xtc__sup_note_awaited(struct xtc_supervisor *sup, const struct xtc__child *child);

/* ---- requests.c ---- */

/* Moves the oldest request to `served` and returns its child, or returns NULL if there is none. */
struct xtc__child *xtc__sup_take_request(struct xtc_supervisor *sup);

/* Gives the result of a child's start, with the last error, to its adder if that still waits. */
void xtc__sup_answer(struct xtc_supervisor *sup, struct xtc__child *child, int rc);

/* Fails the requests whose callers must end before `child` can finish its shutdown. */
void xtc__sup_refuse_child(struct xtc_supervisor *sup, const struct xtc__child *child);

/* Fails every request, and any that come later. */
void xtc__sup_refuse_all(struct xtc_supervisor *sup);

/* ---- run.c ---- */

/* Runs `sup` in the calling process, which takes over one reference. */
XTC_NORETURN void xtc__sup_run(struct xtc_supervisor *sup);

#endif
