#include "xtc/sched/registry.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/context.h"
#include "platforms/descriptors.h"
#include "xtc/base/fork.h"
#include "xtc/base/hooks.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/lanes.h"
#include "xtc/sched/observe.h"
#include "xtc/sched/overflow.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/worker.h"

/* It is not static, so that a debugger finds it under a name of ours (tools/gdb). */
struct xtc__registry {
    xtc__spinlock_t lock; /* over the rest */
    int n_loops;
    int n_numbered; /* atomic, and not under the lock */
    struct xtc__list live;
    struct xtc__list spare;
    struct xtc__list inherited; /* never used again */
} xtc__registry = {
    .live = XTC_LIST_INIT(xtc__registry.live),
    .spare = XTC_LIST_INIT(xtc__registry.spare),
    .inherited = XTC_LIST_INIT(xtc__registry.inherited),
};

/* A forked child starts up anew, as a daemon must. */
static pthread_once_t registry_once = PTHREAD_ONCE_INIT;

static struct xtc_exec *registry_exec(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc_exec, registry);
}

/* In a forked child. The threads that held these locks do not exist here. */
static void registry_disown(struct xtc__list *list) {
    while (!xtc__list_empty(list)) {
        struct xtc_exec *exec = registry_exec(list->next);

        xtc__list_remove(&exec->registry);
        xtc__list_append(&xtc__registry.inherited, &exec->registry);
        exec->status = XTC__EXEC_INHERITED;
        for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
            loop->roster.lock.held = 0;
            loop->roster.open = false;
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
        registry_once = (pthread_once_t)PTHREAD_ONCE_INIT;
        xtc__worker_leave();
        xtc__this_thread()->seam = NULL;
    }
    xtc__spin_unlock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

void xtc__exit_forked(void) {
    exit(0);
}

void xtc__registry_lock(void) {
    xtc__fork_watch(XTC__FORK_LOOPS, registry_fork);
    xtc__spin_lock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

void xtc__registry_unlock(void) {
    xtc__spin_unlock(&xtc__registry.lock, XTC__RANK_REGISTRY);
}

int xtc__registry_n_loops(void) {
    return xtc__registry.n_loops;
}

struct xtc_loop *xtc__registry_next(struct xtc_loop *loop) {
    struct xtc__list *next = loop != NULL ? loop->exec->registry.next : xtc__registry.live.next;

    if (loop != NULL && loop + 1 < loop->exec->loops + loop->exec->n_loops) {
        return loop + 1;
    }
    return next != &xtc__registry.live ? registry_exec(next)->loops : NULL;
}

/* At exit, before LeakSanitizer looks: what a suspended fiber points to is not a leak. */
static void registry_keep_stacks_reachable(void) {
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->roster.lock, XTC__RANK_ROSTER);
        XTC_LIST_EACH(node, &loop->roster.tasks) {
            const struct xtc__fiber *fiber =
                XTC_CONTAINER_OF(node, struct xtc__task, roster)->fiber;

            if (fiber != NULL) {
                xtc__san_keep_reachable(fiber->san.bottom, fiber->san.bytes);
            }
        }
        xtc__spin_unlock(&loop->roster.lock, XTC__RANK_ROSTER);
    }
    xtc__registry_unlock();
}

static void registry_start_up(void) {
    XTC_HOOK_SET(fiber_error, xtc__fiber_error);
    if (XTC_ASAN) {
        (void)atexit(registry_keep_stacks_reachable);
    }
    xtc__start_from_environment();
}

void xtc__registry_start_up(void) {
    (void)pthread_once(&registry_once, registry_start_up);
}

/* A late waker may still read a loop's seam, so between real uses it is not written. */
void xtc__exec_set_seam(struct xtc_exec *exec, const struct xtc__seam *seam) {
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        if (loop->seam != seam) {
            loop->seam = seam;
            loop->is_simulated = seam->sim != NULL;
            XTC__ATOMIC(xtc__loop_set_detour(loop, XTC__DETOUR_SIMULATED, loop->is_simulated));
        }
    }
}

static struct xtc_exec *registry_reuse(int n_loops, bool standalone) {
    struct xtc_exec *found = NULL;

    xtc__registry_lock();
    XTC_LIST_EACH(node, &xtc__registry.spare) {
        struct xtc_exec *exec = registry_exec(node);

        if (exec->n_loops == n_loops && (exec->loops->index < 0) == standalone) {
            found = exec;
            break;
        }
    }
    if (found != NULL) {
        xtc__list_remove(&found->registry);
    }
    xtc__registry_unlock();
    return found;
}

/* Sets what stays the same through every reuse. */
static struct xtc_exec *registry_allocate(int n_loops, bool standalone) {
    size_t bytes = (size_t)n_loops * sizeof(struct xtc_loop);
    struct xtc_exec *exec = calloc(1, sizeof *exec);
    struct xtc_loop *loops = aligned_alloc(XTC_CACHE_LINE, bytes);
    int first_number;

    if (exec == NULL || loops == NULL) {
        free(exec);
        free(loops);
        return NULL;
    }
    first_number = __atomic_fetch_add(&xtc__registry.n_numbered, n_loops, __ATOMIC_RELAXED);
    exec->loops = memset(loops, 0, bytes);
    exec->n_loops = n_loops;
    for (int i = 0; i < n_loops; i++) {
        loops[i].exec = exec;
        loops[i].timers.loop = loops[i].shared_timers.loop = &loops[i];
        loops[i].seam = &xtc__real_seam;
        loops[i].index = standalone ? -1 : i;
        loops[i].number = first_number + i;
        loops[i].has_peers = n_loops > 1;
        xtc__list_init(&loops[i].roster.tasks);
    }
    return exec;
}

static void registry_reset_loop(struct xtc_loop *loop) {
    XTC_STORE(&loop->tasks_run, 0, RELAXED);
    XTC_STORE(&loop->steals, 0, RELAXED);
    XTC_STORE(&loop->budget_ns, 0, RELAXED);
    XTC_STORE(&loop->ticked_turn, 0, RELAXED);
    loop->budget_turn = 0;
    loop->batch_turns = XTC__BATCH_TURNS_INITIAL;
    loop->stealable_turn = false;
    loop->spin_pays = false;
    loop->next_rescue_ns = 0;
    XTC_STORE(&loop->exposed_until_ns, 0, RELAXED);
    loop->random_state = (uint64_t)loop->index + 1;
    xtc__lanes_reset(loop);
    xtc__timers_open(loop);
    xtc__spin_lock(&loop->roster.lock, XTC__RANK_ROSTER);
    loop->roster.open = true;
    xtc__spin_unlock(&loop->roster.lock, XTC__RANK_ROSTER);
}

int xtc__registry_open(const char *call, int n_loops, bool standalone, struct xtc_exec **out) {
    const struct xtc__sim_calls *sim = xtc__this_sim();
    struct xtc_exec *exec;
    int rc;

    xtc__os_reserve_stdio(); /* so that no file opened from now on receives the reports */
    /* Our own objects never claim support, but the amalgamation's are the user's to compile. */
    if (xtc__context_has_shadow_stack()) {
        return xtc__fail(
            XTC_E_NOSYS, call,
            "fibers cannot run with a shadow stack; build xtc.c without support for one");
    }
    xtc__registry_start_up();
    exec = registry_reuse(n_loops, standalone);
    exec = exec != NULL ? exec : registry_allocate(n_loops, standalone);
    if (exec == NULL) {
        return xtc__mem_fail(call, (size_t)n_loops * sizeof(struct xtc_loop), ENOMEM);
    }
    xtc__exec_set_seam(exec, sim != NULL ? xtc__this_seam() : &xtc__real_seam);
    rc = xtc__polling_reset(call, exec);
    if (rc != XTC_OK) {
        xtc__registry_lock();
        xtc__list_append(&xtc__registry.spare, &exec->registry);
        xtc__registry_unlock();
        return rc;
    }
    for (int i = 0; i < n_loops; i++) {
        registry_reset_loop(&exec->loops[i]);
    }
    XTC_STORE(&exec->ending, 0, RELAXED);
    XTC_STORE(&exec->n_placed, 0, RELAXED);
    XTC_STORE(&exec->was_exposed, false, RELAXED);
    XTC_STORE(&exec->tick_ns, 0, RELAXED);
    XTC_STORE(&exec->status, XTC__EXEC_READY, RELEASE);
    xtc__registry_lock();
    if (xtc__registry.n_loops == 0) {
        xtc__overflow_install();
    }
    for (int i = 0; i < n_loops; i++) {
        xtc__observe_reset(&exec->loops[i]);
    }
    xtc__registry.n_loops += n_loops;
    xtc__list_append(&xtc__registry.live, &exec->registry);
    xtc__registry_unlock();
    if (sim != NULL) {
        sim->exec_made(exec);
    }
    *out = exec;
    return XTC_OK;
}

void xtc__registry_close(struct xtc_exec *exec) {
    const struct xtc__sim_calls *sim = exec->loops->seam->sim;

    if (sim != NULL) {
        sim->exec_finished(exec);
        xtc__exec_set_seam(exec, &xtc__real_seam);
    }
    XTC_STORE(&exec->status, XTC__EXEC_FINISHED, RELEASE);
    xtc__registry_lock();
    xtc__list_remove(&exec->registry);
    xtc__list_append(&xtc__registry.spare, &exec->registry);
    xtc__registry.n_loops -= exec->n_loops;
    if (xtc__registry.n_loops == 0) {
        xtc__overflow_uninstall();
    }
    xtc__registry_unlock();
}
