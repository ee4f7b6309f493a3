/*
 * A server's process, and the handle to it. The handle needs no reference count, because the
 * process reads it only as it starts, and a join frees it only once the process has ended.
 */
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/sched/locals.h"
#include "xtc/sup/life.h"
#include "xtc/sup/svr/call.h"

struct xtc_svr {
    xtc_svr_callbacks_t callbacks;
    xtc_svr_spec_t spec;
    xtc_pid_t pid;
    struct xtc__block *stop; /* atomic: the message that will stop it, or NULL once sent */
    bool joining;            /* atomic */
};

/*
 * The state of a running server. It lives on the server's stack, which is still intact when the
 * exit hook runs, because xtc_svr_main() exits the fiber instead of returning.
 */
struct svr_run {
    xtc_svr_callbacks_t callbacks;
    void *state;
    void *msg;          /* the message that is being handled, or NULL */
    uint64_t n_dropped; /* messages for which it had no callback */
};

static int svr_check_callbacks(const char *call, const xtc_svr_callbacks_t *callbacks) {
    if (callbacks == NULL || !XTC_RESERVED_IS_ZEROED(callbacks)) {
        return xtc__fail(XTC_E_INVAL, call,
                         "the callbacks are NULL, or their reserved space is not zeroed");
    }
    return XTC_OK;
}

static inline int svr_handle_call(const struct svr_run *run, size_t size) {
    xtc_svr_call_t *call = xtc__call_unpack(run->msg, &size);
    int verdict;

    if (XTC_UNLIKELY(run->callbacks.handle_call == NULL)) {
        xtc__call_refuse(call, XTC__CALL_UNHANDLED);
        return XTC_SVR_CONTINUE;
    }
    verdict = run->callbacks.handle_call(run->state, run->msg, size, call);
    if (verdict == XTC_SVR_CONTINUE) {
        xtc__call_refuse(call, XTC__CALL_IGNORED);
    }
    return verdict;
}

/* Handles a call in its caller's span, if that has one. */
XTC_NOINLINE static int svr_handle_call_in_span(const struct svr_run *run, size_t size) {
    struct xtc__task *self = xtc__current();
    size_t request_size = size;
    struct xtc__span *span = xtc__call_take_span(xtc__call_unpack(run->msg, &request_size));
    int verdict;

    if (span != NULL) {
        span->ops->borrow(self, span, true);
    }
    verdict = svr_handle_call(run, size);
    if (span != NULL) {
        span->ops->leave(self, span);
    }
    return verdict;
}

/*
 * Handles a call under its caller's deadline, or skips it if the caller has given up. That deadline
 * is the caller's affair, so a callback that passes XTC_E_DEADLINE on does not end the server.
 */
XTC_NOINLINE static int svr_handle_scoped_call(const struct svr_run *run, size_t size) {
    struct xtc__task *self = xtc__current();
    struct xtc__time_limit own = xtc__time_limit_of(self);
    size_t request_size = size;
    xtc_svr_call_t *call = xtc__call_unpack(run->msg, &request_size);
    int64_t deadline_ns = XTC_NEVER;
    bool has_span = false;
    int verdict;

    if (!xtc__call_is_wanted(call, &deadline_ns, &has_span)) {
        return XTC_SVR_CONTINUE;
    }
    xtc__deadline_shorten(self, deadline_ns);
    verdict = has_span ? svr_handle_call_in_span(run, size) : svr_handle_call(run, size);
    xtc__time_limit_set(self, own);
    if (verdict == XTC_E_DEADLINE && deadline_ns != XTC_NEVER) {
        xtc__call_refuse(call, XTC__CALL_IGNORED);
        return XTC_SVR_CONTINUE;
    }
    return verdict;
}

XTC_COLD XTC_NOINLINE static void svr_report(const char *what) {
    char who[384] = "";

    xtc__proc_describe(xtc__current(), who, sizeof who);
    xtc__report("%s %s", who, what);
}

XTC_COLD static void svr_report_dropped(const struct svr_run *run) {
    char what[128] = "has dropped ";

    xtc__text_add_number(what, sizeof what, run->n_dropped);
    xtc__text_add(what, sizeof what, run->n_dropped == 1 ? " message" : " messages");
    xtc__text_add(what, sizeof what,
                  run->callbacks.handle_cast != NULL
                      ? ": it has no handle_info"
                      : ": it has neither handle_cast nor handle_info");
    svr_report(what);
}

/*
 * Returns whether the count is 0 or a power of two. Dropped messages are reported each time their
 * count doubles, and once more when the server ends if any are left unreported.
 */
static bool svr_is_round_number(uint64_t n_dropped) {
    return (n_dropped & (n_dropped - 1)) == 0;
}

static inline int svr_handle(struct svr_run *run, size_t size) {
    uint8_t kind = xtc__block_of(run->msg)->kind;

    if (kind == XTC__BLOCK_CALL) {
        return svr_handle_call(run, size);
    }
    if (kind == XTC__BLOCK_SCOPED_CALL) {
        return svr_handle_scoped_call(run, size);
    }
    if (kind == XTC__BLOCK_SPAN_CALL) {
        return svr_handle_call_in_span(run, size);
    }
    if (kind == XTC__BLOCK_STOP) {
        return *(const int *)run->msg;
    }
    if (kind == XTC__BLOCK_CAST && run->callbacks.handle_cast != NULL) {
        return run->callbacks.handle_cast(run->state, run->msg, size);
    }
    if (run->callbacks.handle_info != NULL) {
        return run->callbacks.handle_info(run->state, run->msg, size);
    }
    if (svr_is_round_number(++run->n_dropped)) {
        svr_report_dropped(run);
    }
    return XTC_SVR_CONTINUE;
}

static bool svr_goes_on(int verdict) {
    return verdict == XTC_SVR_CONTINUE || verdict == XTC_SVR_NOREPLY;
}

/* Handles messages until the server must end. Returns the verdict or the error that ends it. */
static int svr_serve(struct xtc__task *self, struct svr_run *run) {
    int verdict;

    do {
        size_t size;

        self->recv_limits = 0;
        verdict = xtc_recv(&run->msg, &size, XTC_FOREVER);
        self->recv_limits = XTC__RECV_IN_CALLBACK;
        if (XTC_LIKELY(verdict == XTC_OK)) {
            verdict = svr_handle(run, size);
            xtc__block_free(xtc__block_of(run->msg));
            run->msg = NULL;
        }
    } while (svr_goes_on(verdict));
    return verdict;
}

static void svr_terminate(const struct svr_run *run, int reason) {
    if (run->callbacks.terminate != NULL) {
        run->callbacks.terminate(run->state, reason);
    }
}

/* Sets one of the calling process's flags that the lock of its mailbox protects. */
static void svr_announce(struct xtc__proc *self, bool *flag) {
    uint64_t state = xtc__proc_lock_own(self);

    *flag = true;
    xtc__proc_unlock(self, state);
}

/* The server's exit hook. It does not report queued casts, as the mailbox does when it closes. */
static void svr_at_exit(void *arg) {
    struct svr_run *run = arg;
    struct xtc__proc *self = xtc__proc_self();

    svr_announce(self, &self->refuses_casts);
    if (run->msg != NULL && xtc__block_of(run->msg)->kind == XTC__BLOCK_CAST &&
        xtc__exits_by_kill(&self->task)) {
        svr_report("was ended in the middle of a cast");
    }
    if (!svr_is_round_number(run->n_dropped)) {
        svr_report_dropped(run);
    }
    xtc_free(run->msg);
    self->task.recv_limits = XTC__RECV_IN_CALLBACK;
    svr_terminate(run, self->task.exit_reason);
}

void xtc_svr_main(void *spec) {
    const xtc_svr_spec_t *given = spec;
    struct xtc__proc *self = xtc__proc_self();
    struct svr_run run;
    int verdict;

    if (self == NULL || self->task.fiber == NULL) {
        (void)xtc__fail_not_proc(__func__);
        return;
    }
    if (given == NULL || !XTC_RESERVED_IS_ZEROED(given)) {
        (void)xtc__fail(XTC_E_INVAL, __func__,
                        "the spec is NULL, or its reserved space is not zeroed");
        xtc__fiber_exit(&self->task, XTC_E_INVAL);
    }
    if (svr_check_callbacks(__func__, given->callbacks) != XTC_OK) {
        xtc__fiber_exit(&self->task, XTC_E_INVAL);
    }
    run = (struct svr_run){*given->callbacks, given->state, NULL, 0};
    self->task.recv_limits = XTC__RECV_IN_CALLBACK;
    verdict = run.callbacks.init != NULL ? run.callbacks.init(run.state) : XTC_SVR_CONTINUE;
    if (svr_goes_on(verdict)) {
        /* The hook is not a deferred one, which a callback could pop instead of its own. */
        verdict = xtc__exit_hook_add(__func__, &self->task, svr_at_exit, &run, false);
        if (verdict == XTC_OK) {
            self->task.locals->needs_stack = true;
            svr_announce(self, &self->is_serving);
            verdict = xtc__ready_announce();
            verdict = verdict == XTC_OK ? svr_serve(&self->task, &run) : verdict;
        } else {
            (void)xtc_mask_enter();
            svr_terminate(&run, verdict);
        }
    }
    xtc__fiber_exit(&self->task, verdict == XTC_SVR_STOP ? 0 : verdict);
}

static void svr_free(xtc_svr_t *svr) {
    if (svr->stop != NULL) {
        xtc__block_free(svr->stop);
    }
    xtc_free(svr);
}

static xtc_svr_t *svr_make(const char *call, const xtc_svr_callbacks_t *callbacks, void *state) {
    xtc_svr_t *svr = xtc__alloc(call, sizeof *svr);

    if (svr == NULL) {
        return NULL;
    }
    *svr = (xtc_svr_t){.callbacks = *callbacks,
                       .spec = {.callbacks = &svr->callbacks, .state = state},
                       .stop = xtc__stop_make(call, XTC_SVR_STOP)};
    if (svr->stop == NULL) {
        svr_free(svr);
        return NULL;
    }
    return svr;
}

/* Restates the spawn's last error as an error of `call`. */
XTC_COLD static int svr_fail_spawn(const char *call, int rc) {
    char cause[256] = "";

    xtc__text_add(cause, sizeof cause, xtc_last_error());
    return xtc__fail_now(rc, xtc_last_errno(), call, "%s", cause);
}

XTC_NOINLINE int xtc_svr_start(xtc_loop_t *loop, const xtc_svr_callbacks_t *callbacks, void *state,
                               const xtc_svr_opts_t *opts, xtc_svr_t **out) {
    xtc_proc_opts_t proc_opts = {.name = NULL};
    xtc_svr_t *svr;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if (opts != NULL) {
        if (!XTC_RESERVED_IS_ZEROED(opts)) {
            return xtc__fail_reserved(__func__);
        }
        proc_opts = (xtc_proc_opts_t){.name = opts->name,
                                      .mailbox_cap = opts->mailbox_cap,
                                      .migratable = opts->migratable,
                                      .stack_size = opts->stack_size,
                                      .daemon = opts->daemon};
    }
    rc = svr_check_callbacks(__func__, callbacks);
    if (rc != XTC_OK) {
        return rc;
    }
    svr = svr_make(__func__, callbacks, state);
    if (svr == NULL) {
        return XTC_E_NOMEM;
    }
    *out = svr;
    rc =
        xtc__proc_spawn_at(XTC__CALL_SITE(), loop, xtc_svr_main, &svr->spec, &proc_opts, &svr->pid);
    if (rc != XTC_OK) {
        *out = NULL;
        svr_free(svr);
        return svr_fail_spawn(__func__, rc);
    }
    return XTC_OK;
}

int xtc_svr_stop(xtc_svr_t *svr) {
    struct xtc__block *stop;
    xtc_pid_t pid;

    if (svr == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the server is NULL");
    }
    xtc__runtime_enter();
    pid = svr->pid;
    stop = XTC_SWAP(&svr->stop, NULL, ACQ_REL);
    if (stop != NULL) {
        stop->from = xtc_self();
        if (!xtc__pid_tell(pid, stop)) {
            xtc__block_free(stop);
        }
    }
    return XTC_OK;
}

static void svr_stop_joining(void *svr) {
    XTC_STORE(&((xtc_svr_t *)svr)->joining, false, RELEASE);
}

int xtc_svr_join(xtc_svr_t *svr, int64_t timeout_ns) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__cleanup cleanup = {0};
    int rc;

    if (svr == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the server is NULL");
    }
    if (self != NULL && self->id == svr->pid) {
        return xtc__fail(XTC_E_DEADLK, __func__, "a server cannot join itself");
    }
    xtc__runtime_enter();
    /* This comes before the checkpoint, so that no other join frees the handle while we yield. */
    if (XTC_SWAP(&svr->joining, true, ACQ_REL)) {
        return xtc__fail(XTC_E_INVAL, __func__, "someone else is joining the server");
    }
    xtc__cleanup_push(self, &cleanup, svr_stop_joining, svr);
    rc = self != NULL ? xtc__checkpoint(__func__, self) : XTC_OK;
    xtc__cleanup_pop(self, &cleanup);
    if (rc != XTC_OK) {
        svr_stop_joining(svr);
        return rc;
    }
    rc = xtc__await_end(svr->pid, (uintptr_t)svr,
                        !xtc__has_expired(timeout_ns) ? xtc__deadline_after(timeout_ns) : 0);
    if (rc == XTC_OK) {
        svr_free(svr);
        return XTC_OK;
    }
    svr_stop_joining(svr);
    if (rc == XTC_E_DEADLK) {
        return xtc__wait_fail(__func__, XTC_E_DEADLK);
    }
    if (rc == XTC_E_AGAIN) {
        return xtc__fail(XTC_E_AGAIN, __func__, "timed out waiting for the server to end");
    }
    return rc == XTC_E_ABORTED ? xtc__abort_deliver(__func__, self)
                               : xtc__fail_cannot_wait(__func__);
}

xtc_pid_t xtc_svr_pid(const xtc_svr_t *svr) {
    return svr != NULL ? svr->pid : XTC_PID_NONE;
}
