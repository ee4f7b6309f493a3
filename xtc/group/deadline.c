/* The stack of a fiber's deadlines. The park routine and the checkpoint enforce the top one. */
#include <string.h>
#include <xtc_deadline.h>

#include "xtc/mem/block.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/wait.h"

enum { DEADLINE_FIRST_CAP = 4 };

static int deadline_make_room(const char *call, struct xtc__locals *locals) {
    size_t cap = locals->outer_limits_cap != 0 ? 2 * locals->outer_limits_cap : DEADLINE_FIRST_CAP;
    struct xtc__time_limit *limits = xtc__alloc(call, cap * sizeof *limits);

    if (limits == NULL) {
        return XTC_E_NOMEM;
    }
    if (locals->outer_limits != NULL) {
        memcpy(limits, locals->outer_limits, locals->n_outer_limits * sizeof *limits);
        xtc_free(locals->outer_limits);
    }
    locals->outer_limits = limits;
    locals->outer_limits_cap = cap;
    return XTC_OK;
}

int xtc_deadline_push(int64_t timeout_ns) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__locals *locals;

    if (task == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is not a fiber");
    }
    locals = xtc__locals_of(__func__, task);
    if (locals == NULL || (locals->n_outer_limits == locals->outer_limits_cap &&
                           deadline_make_room(__func__, locals) != XTC_OK)) {
        return XTC_E_NOMEM;
    }
    locals->outer_limits[locals->n_outer_limits++] = xtc__time_limit_of(task);
    xtc__deadline_shorten(task, xtc__deadline_after(timeout_ns));
    return XTC_OK;
}

int xtc_deadline_pop(void) {
    struct xtc__task *task = xtc__current_fiber();

    if (task == NULL || task->locals == NULL || task->locals->n_outer_limits == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller has pushed no deadline");
    }
    xtc__time_limit_set(task, task->locals->outer_limits[--task->locals->n_outer_limits]);
    return XTC_OK;
}

int64_t xtc_deadline_left(void) {
    const struct xtc__task *task = xtc__current_fiber();
    int64_t deadline_ns = task != NULL ? xtc__time_limit_of(task).deadline_ns : XTC_NEVER;
    int64_t left_ns;

    if (deadline_ns == XTC_NEVER) {
        return XTC_FOREVER;
    }
    left_ns = deadline_ns - xtc_clock_mono();
    return left_ns > 0 ? left_ns : 0;
}
