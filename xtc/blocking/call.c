/* xtc_blocking_call(): work that its caller may leave behind while it runs. */
#include "xtc/blocking/job.h"
#include "xtc/blocking/pool.h"
#include "xtc/mem/block.h"

/* It is on the heap, and belongs to the pool once its caller has given up. */
struct blocking_call {
    struct xtc__job job; /* first, since the work passes this address to both of its functions */
    struct xtc__work work;
    void (*abandoned)(void *arg);
};

static void blocking_call_ignore(void *arg) {
    (void)arg;
}

static void blocking_call_discard(void *arg) {
    struct blocking_call *call = arg;
    void (*abandoned)(void *) = call->abandoned;
    void *user = call->job.arg;

    xtc_free(call);
    abandoned(user);
}

/* Checks all that can refuse a call before it is queued. A kill here may end the fiber. */
static int blocking_call_check(const char *name, xtc_blocking_fn fn, int64_t timeout_ns) {
    struct xtc__task *task = xtc__current_fiber();
    int rc = task != NULL ? xtc__checkpoint(name, task) : XTC_OK;

    if (rc != XTC_OK || fn == NULL) {
        return rc != XTC_OK ? rc : xtc__fail(XTC_E_INVAL, name, "the function is NULL");
    }
    if (xtc__has_expired(timeout_ns)) {
        return xtc__fail(XTC_E_AGAIN, name, "timed out");
    }
    return task == NULL && XTC_THREAD(loop) != NULL ? xtc__fail_cannot_wait(name) : XTC_OK;
}

int xtc_blocking_call(xtc_blocking_fn fn, void *arg, void (*abandoned)(void *arg), int *result,
                      int64_t timeout_ns) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__cleanup cleanup = {0};
    struct blocking_call *call;
    int rc;

    abandoned = abandoned != NULL ? abandoned : blocking_call_ignore;
    xtc__cleanup_push(task, &cleanup, abandoned, arg);
    rc = blocking_call_check(__func__, fn, timeout_ns);
    xtc__cleanup_pop(task, &cleanup);
    call = rc == XTC_OK ? xtc__alloc(__func__, sizeof *call) : NULL;
    if (call == NULL) {
        abandoned(arg);
        return rc != XTC_OK ? rc : XTC_E_NOMEM;
    }
    xtc__job_init(&call->job, fn, arg);
    call->abandoned = abandoned;
    call->work =
        (struct xtc__work){.fn = xtc__job_run, .arg = call, .discard = blocking_call_discard};
    (void)xtc__waiter_init(&call->work.waiter);
    rc = xtc__work_run(__func__, &call->work, xtc__deadline_after(timeout_ns));
    if (rc != XTC_OK) {
        return rc == XTC_E_RESOURCE ? rc : xtc__wait_fail(__func__, rc);
    }
    if (result != NULL) {
        *result = call->work.result;
    }
    xtc_free(call);
    return XTC_OK;
}
