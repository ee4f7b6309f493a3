/*
 * Supervisors: processes that start other processes in order, restart them when they end, and shut
 * them down in the reverse order. They behave as those of Erlang/OTP do.
 */
#ifndef XTC_ORC_H
#define XTC_ORC_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_supervisor xtc_supervisor_t;

/*
 * Two exit reasons. The first is that of a shutdown, and any process may use it: it kills linked
 * processes, but is not reported. A supervisor that gives up ends with the second.
 */
#define XTC_EXIT_SHUTDOWN (-100001)
#define XTC_EXIT_GAVE_UP (-100002)

typedef enum xtc_restart_policy {
    XTC_RESTART_PERMANENT = 0, /* restarted however it ends */
    XTC_RESTART_TRANSIENT = 1, /* unless its reason is 0 or one of the two above */
    XTC_RESTART_TEMPORARY = 2  /* never, not even with its siblings */
} xtc_restart_policy_t;

typedef enum xtc_restart_strategy {
    XTC_SUP_ONE_FOR_ONE = 0,  /* restart only the child that ended */
    XTC_SUP_ONE_FOR_ALL = 1,  /* shut the others down, then start all */
    XTC_SUP_REST_FOR_ONE = 2, /* the same, for it and those started after it */
    XTC_SUP_SIMPLE_OFO = 3    /* one for one; all are added later, and shut down together */
} xtc_restart_strategy_t;

/* A shutdown timeout that leaves the child no time, as does any other below XTC_FOREVER. */
#define XTC_SUP_BRUTAL_KILL INT64_MIN

typedef struct xtc_child_spec {
    /* The process's name. It is copied, and may be NULL. */
    const char *name;
    /* Each start runs `fn(arg)`, so `arg` must last for as long as the child may be restarted. */
    xtc_proc_fn fn;
    void *arg;
    xtc_restart_policy_t policy;
    size_t mailbox_cap;
    /*
     * A shutdown is a kill with reason XTC_EXIT_SHUTDOWN; a server (<xtc_svr.h>) instead handles
     * the mail that it has, and then ends with that reason. This is how long that, masks, unwinding
     * and exit hooks may take. Then the child is reported and ended at its next wait, and waits in
     * its hooks fail with XTC_E_ABORTED. 0 is 5 seconds, or forever if `fn` is xtc_sup_main.
     */
    int64_t shutdown_timeout_ns;
    /* Where it runs. NULL is the supervisor's loop. */
    xtc_loop_t *loop;
    /*
     * Not 0: the child has started once it calls xtc_sup_ready(). If that takes longer than this,
     * or it first ends with a reason other than 0, its start has failed. 0: it has started once it
     * first waits or yields; a migratable one, once it is spawned. For xtc_sup_main, xtc_svr_main
     * and xtc_serve_main, which make that call themselves, 0 is forever. Below XTC_FOREVER, it has
     * no time at all.
     */
    int64_t ready_timeout_ns;
    /* These two and `mailbox_cap` are as in xtc_proc_opts_t. */
    size_t stack_size;
    int migratable;
    uint64_t reserved[8];
} xtc_child_spec_t;

/* A `max_restarts` that allows none. */
#define XTC_SUP_NO_RESTARTS (-1)

typedef struct xtc_sup_opts {
    xtc_restart_strategy_t strategy;
    /*
     * It gives up rather than make more than `max_restarts` (0 is 3) restarts within `period_ns`
     * (0 is 5 seconds; it may be XTC_FOREVER, and less is XTC_E_INVAL). Siblings that restart with
     * a child do not count.
     */
    int max_restarts;
    int64_t period_ns;
    /* The last two are for xtc_sup_start(). The name is copied; NULL is "supervisor". */
    const char *name;
    /* Not 0: neither the supervisor nor anything below it keeps a run going. */
    int daemon;
    uint64_t reserved[8];
} xtc_sup_opts_t;

/* clang-format off */
#define XTC_SUP_OPTS_DEFAULT {XTC_SUP_ONE_FOR_ONE, 3, 5 * XTC_SEC, NULL, 0, {0}}
/* clang-format on */

/*
 * Spawns a supervisor on `loop`, and does not wait for it. It starts the `n` children one after
 * another, and gives up if a start fails. The options, which may be NULL, and the specs are copied.
 * `*out` is set before any child can run; release it with xtc_sup_join().
 *
 * With XTC_SUP_SIMPLE_OFO, `n` is 0 or 1, and that spec is not started: it is the template for
 * xtc_sup_add_child().
 */
XTC_API int xtc_sup_start(xtc_loop_t *loop, const xtc_sup_opts_t *opts,
                          const xtc_child_spec_t *children, int n, xtc_supervisor_t **out);

/*
 * Asks a supervisor to shut its children down, last first, and end. It does not wait, and does
 * nothing if the supervisor is not running. Any kill of the supervisor's process does the same.
 */
XTC_API int xtc_sup_stop(xtc_supervisor_t *sup);

/*
 * Starts one more child, as the last in order, and waits until it has started; so the supervisor's
 * loop must be running, or about to be run by another thread. If `spec->fn` is NULL, the child is
 * the template with this `arg`, and with this `name` and `loop` unless they are NULL. `out` may be
 * NULL. The start begins once the supervisor's first children have started, and any restart of
 * several is over. It does not wait for other adds, or for the restart of a single child.
 *
 * XTC_E_INVAL if the supervisor is ending or not running. A child whose start fails is forgotten:
 * the result is its spawn's error, XTC_E_AGAIN if it was not ready in time, or XTC_E_ABORTED if it
 * ended first, perhaps shut down for a sibling's restart. If the caller is killed, the child may or
 * may not be added.
 *
 * XTC_E_DEADLK from a child that has yet to call xtc_sup_ready(), and from any process below the
 * supervisor whose start or shutdown the add would have to wait for.
 */
XTC_API int xtc_sup_add_child(xtc_supervisor_t *sup, const xtc_child_spec_t *spec, xtc_pid_t *out);

/*
 * Tells the caller's supervisor that it has started. It does nothing in a process for which no
 * supervisor waits, and gives XTC_E_INVAL outside a process. A child that has no `ready_timeout_ns`
 * is reported if it calls this after its supervisor has gone on.
 */
XTC_API int xtc_sup_ready(void);

enum {
    XTC_SUP_GAVE_UP_RESTARTING = 1, /* one more restart would have been too many */
    XTC_SUP_GAVE_UP_STARTING = 2    /* the first start of a child failed */
};

typedef struct xtc_sup_result {
    int gave_up; /* 0 if it was stopped or killed, else one of the above */
    int reason;  /* the exit reason of its process */
    int n_restarts;
    /* If it gave up: the child's exit reason or the error of its start, its last pid, its name. */
    int child_reason;
    xtc_pid_t child;
    char child_name[XTC_PROC_NAME_MAX + 1];
    uint64_t reserved[8];
} xtc_sup_result_t;

/*
 * Waits until a supervisor of xtc_sup_start() and all its children have ended, whether or not it
 * gave up. Only XTC_OK frees the handle, and no call on it may begin after that. XTC_E_AGAIN on a
 * timeout, XTC_E_INVAL if someone else is joining it. _ex also says how it ended; `out` may be
 * NULL.
 */
XTC_API int xtc_sup_join(xtc_supervisor_t *sup, int64_t timeout_ns);
XTC_API int xtc_sup_join_ex(xtc_supervisor_t *sup, int64_t timeout_ns, xtc_sup_result_t *out);

/*
 * How many children are running; how many restarts it has made, over all its runs; and 1 until it
 * has ended, then 0. Each gives XTC_E_INVAL for NULL.
 */
XTC_API int xtc_sup_n_children(const xtc_supervisor_t *sup);
XTC_API int xtc_sup_n_restarts(const xtc_supervisor_t *sup);
XTC_API int xtc_sup_alive(const xtc_supervisor_t *sup);

/* The supervisor's process, or XTC_PID_NONE if it is not running. */
XTC_API xtc_pid_t xtc_sup_pid(const xtc_supervisor_t *sup);

/* The first running child whose spec has this name, or XTC_E_NOTFOUND. It looks at each. */
XTC_API int xtc_sup_find_child(const xtc_supervisor_t *sup, const char *name, xtc_pid_t *out);

/* ---- A supervisor as a child ---- */

/*
 * As xtc_sup_start(), but it spawns nothing: give a parent a spec whose `fn` is xtc_sup_main and
 * whose `arg` is the handle. The handle stays the same through restarts, and every call but the
 * joins takes it. Each run begins with these children, without those that were added.
 */
XTC_API int xtc_sup_create(const xtc_sup_opts_t *opts, const xtc_child_spec_t *children, int n,
                           xtc_supervisor_t **out);

/*
 * Makes the calling process the supervisor `sup`, and returns only outside a process. It is ready
 * once all its children have started. The process ends with XTC_E_INVAL if `sup` is NULL, is
 * running already, or is from xtc_sup_start().
 */
XTC_API void xtc_sup_main(void *sup);

/*
 * Releases a handle of xtc_sup_create(), and stops nothing. A parent that has it in a spec for
 * xtc_sup_main keeps it for as long as it needs to. XTC_E_INVAL for a handle of xtc_sup_start().
 */
XTC_API int xtc_sup_release(xtc_supervisor_t *sup);

#ifdef __cplusplus
}
#endif

#endif
