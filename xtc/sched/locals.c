#include "xtc/sched/locals.h"

#include "xtc/base/hooks.h"
#include "xtc/mem/block.h"
#include "xtc/sched/fiber.h"

/* As for POSIX thread-specific data: destructors that keep setting values get this many turns. */
enum { LOCALS_DESTRUCTOR_ROUNDS = 4 };

struct xtc__locals *xtc__locals_of(const char *call, struct xtc__task *task) {
    if (task->locals == NULL) {
        task->locals = xtc__alloc(call, sizeof *task->locals);
        if (task->locals != NULL) {
            *task->locals = (struct xtc__locals){0};
        }
    }
    return task->locals;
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
    return XTC_OK;
}

/* The hook is gone before it runs, as it may never return. */
static void locals_remove_hook(struct xtc__locals *locals, struct xtc__exit_hook **at, bool run) {
    struct xtc__exit_hook hook = **at;

    xtc_free(*at);
    *at = hook.earlier;
    locals->n_deferred -= hook.deferred;
    if (run) {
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
    locals_remove_hook(task->locals, at, run != 0);
    return XTC_OK;
}

void xtc__locals_wind_up(struct xtc__task *task) {
    struct xtc__locals *locals = task->locals;
    int round = 0;

    do {
        while (locals->hooks != NULL) {
            locals_remove_hook(locals, &locals->hooks, true);
        }
    } while (round++ < LOCALS_DESTRUCTOR_ROUNDS && xtc__fls_destroy_values(locals));
    xtc__exit_if_forked();
    if (locals->holder != NULL) {
        XTC_HOOK(release_holder)(locals->holder, task);
    }
    task->locals = NULL;
    xtc_free(locals->values);
    xtc_free(locals);
}
