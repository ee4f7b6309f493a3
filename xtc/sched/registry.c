#include "xtc/sched/registry.h"

#include <stdlib.h>

#include "xtc/base/fork.h"

struct xtc__registry xtc__registry = {
    .live = XTC_LIST_INIT(xtc__registry.live),
    .spare = XTC_LIST_INIT(xtc__registry.spare),
    .inherited = XTC_LIST_INIT(xtc__registry.inherited),
    .start_up = PTHREAD_ONCE_INIT,
};

static struct xtc_exec *registry_exec(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc_exec, registry);
}

/*
 * In a forked child, marks each executor in `list` as inherited and closes its loops to new work.
 * It also clears their locks, since the threads that held those do not exist in the child.
 */
static void registry_disown(struct xtc__list *list) {
    while (!xtc__list_empty(list)) {
        struct xtc_exec *exec = registry_exec(list->next);

        xtc__list_remove(&exec->registry);
        xtc__list_append(&xtc__registry.inherited, &exec->registry);
        exec->status = XTC__EXEC_INHERITED;
        for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
            loop->owned.lock.held = 0;
            loop->owned.open = false;
            loop->timers.lock.held = loop->shared_timers.lock.held = 0;
            loop->timers.open = loop->shared_timers.open = false;
        }
    }
}

static void registry_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&xtc__registry.lock, XTC__RANK_REGISTRY);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        registry_disown(&xtc__registry.live);
        registry_disown(&xtc__registry.spare);
        xtc__registry.n_loops = xtc__registry.n_numbered = 0;
        xtc__registry.start_up = (pthread_once_t)PTHREAD_ONCE_INIT;
        xtc__this_thread()->task = NULL;
        xtc__this_thread()->loop = NULL;
        xtc__this_thread()->seam = NULL;
    }
    xtc__spin_unlock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

void xtc__exit_forked(void) {
    exit(0);
}

void xtc__registry_lock(void) {
    xtc__fork_register(XTC__FORK_LOOPS, registry_fork);
    xtc__spin_lock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

void xtc__registry_unlock(void) {
    xtc__spin_unlock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

struct xtc_loop *xtc__registry_next(struct xtc_loop *loop) {
    struct xtc__list *next = loop != NULL ? loop->exec->registry.next : xtc__registry.live.next;

    if (loop != NULL && loop + 1 < loop->exec->loops + loop->exec->n_loops) {
        return loop + 1;
    }
    return next != &xtc__registry.live ? registry_exec(next)->loops : NULL;
}
