#include "xtc/sched/locals.h"

#include "xtc/base/report.h"
#include "xtc/mem/block.h"
#include "xtc/sched/fiber.h"

/*
 * A destructor may set new values. As with POSIX thread-specific data, the destructors are run for
 * at most this many rounds.
 */
enum { LOCALS_DESTRUCTOR_ROUNDS = 4 };

struct xtc__locals *xtc__locals_of(const char *call, struct xtc__task *task) {
    if (task->locals == NULL) {
        task->locals = xtc__alloc(call, sizeof *task->locals);
        if (task->locals != NULL) {
            *task->locals = (struct xtc__locals){0};
            xtc__list_init(&task->locals->groups);
        }
    }
    return task->locals;
}

/* Whether `address` is in the fiber's stack, and below `limit`. */
static bool locals_is_on_stack_below(const struct xtc__task *task, const void *address,
                                     const void *limit) {
    return task->fiber != NULL && (uintptr_t)address < (uintptr_t)limit &&
           (uintptr_t)task->fiber->stack_top - (uintptr_t)address - 1 <
               xtc__stack_bytes(task->stack_class);
}

bool xtc__is_on_own_stack(const struct xtc__task *task, const void *address) {
    return locals_is_on_stack_below(task, address, task->fiber);
}

XTC_COLD static void locals_report_dead(const struct xtc__task *task, const char *what,
                                        const char *advice) {
    char who[384] = "";

    task->fiber_class->describe(task, who, sizeof who);
    xtc__report("%s left %s whose argument is a local variable of a function that has returned, so "
                "it is not called; %s",
                who, what, advice);
}

int xtc__exit_hook_add(const char *call, struct xtc__task *task, void (*fn)(void *), void *arg,
                       bool deferred) {
    struct xtc__locals *locals;
    struct xtc__exit_hook *hook;

    if (fn == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the function is NULL");
    }
    locals = xtc__locals_of(call, task);
    hook = locals != NULL ? xtc__alloc(call, sizeof *hook) : NULL;
    if (hook == NULL) {
        return XTC_E_NOMEM;
    }
    *hook = (struct xtc__exit_hook){locals->hooks, fn, arg, deferred};
    locals->hooks = hook;
    locals->n_deferred += deferred;
    locals->needs_stack |= !deferred && xtc__is_on_own_stack(task, arg);
    return XTC_OK;
}

void *xtc__exit_hook_find(const struct xtc__task *task, void (*fn)(void *)) {
    const struct xtc__exit_hook *hook = task->locals != NULL ? task->locals->hooks : NULL;

    while (hook != NULL && hook->fn != fn) {
        hook = hook->earlier;
    }
    return hook != NULL ? hook->arg : NULL;
}

/*
 * Removes the hook at `*at`, and calls it if `run` is set. It is removed first because it may never
 * return. `live` is the lowest stack address that still belongs to a frame. If the hook's argument
 * points below that, the hook is reported instead of called.
 */
static void locals_remove_hook(struct xtc__task *task, struct xtc__exit_hook **at, bool run,
                               const void *live) {
    struct xtc__exit_hook hook = **at;

    xtc_free(*at);
    *at = hook.earlier;
    task->locals->n_deferred -= hook.deferred;
    if (run && locals_is_on_stack_below(task, hook.arg, live)) {
        locals_report_dead(task, hook.deferred ? "a deferred hook" : "an exit hook",
                           hook.deferred ? "call xtc_defer_pop() before that function returns"
                                         : "end with xtc_exit_self(), or keep it off the stack");
    } else if (run) {
        hook.fn(hook.arg);
    }
}

int xtc_defer_push(void (*fn)(void *arg), void *arg) {
    struct xtc__task *task = xtc__current_fiber();

    if (task == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is not a fiber");
    }
    return xtc__exit_hook_add(__func__, task, fn, arg, true);
}

int xtc_defer_pop(int run) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__exit_hook **at;

    if (task == NULL || task->locals == NULL || task->locals->n_deferred == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller has no deferred hook");
    }
    for (at = &task->locals->hooks; !(*at)->deferred;) {
        at = &(*at)->earlier;
    }
    locals_remove_hook(task, at, run != 0, __builtin_frame_address(0));
    return XTC_OK;
}

void xtc__locals_after_return(struct xtc__task *task) {
    struct xtc__locals *locals = task->locals;

    xtc__runtime_enter();
    if (locals->lent_from != NULL) {
        locals->end_groups(task, true);
    }
    for (struct xtc__exit_hook **at = &locals->hooks; *at != NULL;) {
        if (xtc__is_on_own_stack(task, (*at)->arg)) {
            locals_remove_hook(task, at, true, task->fiber);
        } else {
            at = &(*at)->earlier;
        }
    }
    for (uint32_t index = 0; index < locals->n_values; index++) {
        if (xtc__is_on_own_stack(task, locals->values[index].value) &&
            xtc__fls_has_destructor(locals->values[index].key)) {
            locals->values[index].value = NULL;
            locals_report_dead(task, "a fiber-local destructor",
                               "set the value to NULL before that function returns");
        }
    }
}

bool xtc__locals_need_stack(const struct xtc__task *task) {
    const struct xtc__locals *locals = task->locals;
    bool needs = locals->n_deferred != 0 || locals->needs_stack || locals->lent_from != NULL ||
                 locals->n_outer_limits != 0;

    for (uint32_t index = 0; index < locals->n_values && !needs; index++) {
        needs = xtc__is_on_own_stack(task, xtc_fls_get(locals->values[index].key));
    }
    return needs;
}

void xtc__locals_tear_down(struct xtc__task *task) {
    struct xtc__locals *locals = task->locals;
    int round = 0;

    locals->wait_label = NULL; /* a kill has ended the wait that it named */
    for (;;) {
        /* Children end first, since a hook or a destructor may free what they are using. */
        if (locals->lent_from != NULL) {
            locals->end_groups(task, false);
        } else if (locals->hooks != NULL) {
            locals_remove_hook(task, &locals->hooks, true, __builtin_frame_address(0));
        } else if (round++ == LOCALS_DESTRUCTOR_ROUNDS || !xtc__fls_destroy_values(locals)) {
            break;
        }
    }
    xtc__exit_if_forked();
    if (locals->locks != NULL) {
        locals->locks->run(locals->locks);
    }
    task->locals = NULL;
    xtc_free(locals->outer_limits);
    xtc_free(locals->values);
    xtc_free(locals);
}

void xtc__locals_unmask_deadlines(struct xtc__task *task) {
    struct xtc__locals *locals = task->locals;
    uint32_t level = xtc__mask_level(task);
    size_t count = locals != NULL ? locals->n_outer_limits : 0;
    size_t first = count;
    int64_t outer_ns = XTC_NEVER;

    while (first != 0 && locals->outer_limits[first - 1].mask_level > level) {
        first--;
    }
    if (first != 0 && locals->outer_limits[first - 1].mask_level == level) {
        outer_ns = locals->outer_limits[first - 1].deadline_ns;
    }
    for (size_t i = first; i <= count; i++) {
        struct xtc__time_limit *limit = i < count ? &locals->outer_limits[i] : &task->fiber->limit;

        *limit = (struct xtc__time_limit){xtc__earlier(limit->deadline_ns, outer_ns), level};
    }
}
