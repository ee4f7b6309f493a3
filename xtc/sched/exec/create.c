#include "xtc/sched/exec/create.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/cpu/context.h"
#include "platforms/os/descriptors.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/overflow.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

/* The structures that each loop points to. They follow the array of loops, in one allocation. */
struct create_loop_parts {
    XTC_CACHE_ALIGNED struct xtc__worker worker;
    struct xtc__preemption preemption;
    struct xtc__loop_record record;
};

/*
 * Runs at exit, before LeakSanitizer's check. It marks the stacks of suspended fibers as roots, so
 * that what they point to is not reported as a leak.
 */
static void create_keep_stacks_reachable(void) {
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        XTC_LIST_EACH(node, &loop->owned.tasks) {
            const struct xtc__fiber *fiber =
                XTC_CONTAINER_OF(node, struct xtc__task, owned_link)->fiber;

            if (fiber != NULL) {
                xtc__san_keep_reachable(fiber->san.bottom, fiber->san.bytes);
            }
        }
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
}

static void create_start_up(void) {
    XTC_STORE(&xtc__error_of_fiber, xtc__fiber_error, RELAXED);
    if (xtc__tsan_needs_telling()) {
        (void)XTC_FETCH_OR(&xtc__recorder_mode, XTC__RECORDER_TELLS_TSAN, RELAXED);
    }
    if (XTC_ASAN) {
        (void)atexit(create_keep_stacks_reachable);
    }
    xtc__start_from_environment();
}

void xtc__start_up(void) {
    (void)pthread_once(&xtc__registry.start_up, create_start_up);
}

/*
 * A late waker may still be reading a reused loop's seam, so that is written only if it changes. It
 * does not change from one real use to the next.
 */
void xtc__exec_set_seam(struct xtc_exec *exec, const struct xtc__seam *seam) {
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        if (loop->seam != seam) {
            loop->seam = seam;
            xtc__loop_set_slow_path(loop, XTC__SLOW_SIMULATED, seam->sim != NULL);
        }
    }
}

static struct xtc_exec *create_reuse(int n_loops, bool standalone) {
    struct xtc_exec *found = NULL;

    xtc__registry_lock();
    XTC_LIST_EACH(node, &xtc__registry.spare) {
        struct xtc_exec *exec = XTC_CONTAINER_OF(node, struct xtc_exec, registry);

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

/* Allocates an executor, and sets the fields that stay the same through every reuse. */
static struct xtc_exec *create_allocate(int n_loops, bool standalone) {
    size_t bytes = (size_t)n_loops * (sizeof(struct xtc_loop) + sizeof(struct create_loop_parts));
    struct xtc_exec *exec = aligned_alloc(XTC_CACHE_LINE, sizeof *exec);
    struct xtc_loop *loops = aligned_alloc(XTC_CACHE_LINE, bytes);
    int first_number;

    if (exec == NULL || loops == NULL) {
        free(exec);
        free(loops);
        return NULL;
    }
    first_number = __atomic_fetch_add(&xtc__registry.n_numbered, n_loops, __ATOMIC_RELAXED);
    *exec = (struct xtc_exec){.loops = memset(loops, 0, bytes), .n_loops = n_loops};
    for (int i = 0; i < n_loops; i++) {
        struct create_loop_parts *parts = (struct create_loop_parts *)(loops + n_loops) + i;

        loops[i].worker = &parts->worker;
        loops[i].preemption = &parts->preemption;
        xtc__observe_attach(&loops[i], &parts->record);
        loops[i].exec = exec;
        loops[i].timers.loop = loops[i].shared_timers.loop = &loops[i];
        loops[i].seam = &xtc__real_seam;
        loops[i].index = standalone ? -1 : i;
        loops[i].number = first_number + i;
        loops[i].has_peers = n_loops > 1;
        xtc__list_init(&loops[i].owned.tasks);
        xtc__list_init(&loops[i].pinned_branches.tasks);
        xtc__list_init(&loops[i].stealable_branches.tasks);
    }
    return exec;
}

static void create_reset_loop(struct xtc_loop *loop) {
    XTC_STORE(&loop->tasks_run, 0, RELAXED);
    XTC_STORE(&loop->rescuable_until_ns, 0, RELAXED);
    loop->stealable_turn = loop->may_have_branches = loop->had_time_for_branches = false;
    XTC_POKE(&loop->last_released, 0);
    XTC_POKE(&loop->stealable.stream_end, XTC_PEEK(&loop->stealable.tail));
    loop->pinned_branches.n_releases = loop->stealable_branches.n_releases = 0;
    loop->for_items = loop->for_room = (struct xtc__pace){0};
    xtc__worker_reset(loop);
    xtc__preempt_reset(loop);
    xtc__timers_open(loop);
    xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    loop->owned.open = true;
    xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
}

int xtc__exec_create(const char *call, int n_loops, bool standalone, struct xtc_exec **out) {
    const struct xtc__sim_calls *sim = xtc__this_sim();
    struct xtc_exec *exec;
    int rc;

    xtc__os_reserve_stdio(); /* so that no later file can become stderr and get the reports */
    /*
     * The switch does not work with shadow stacks. Our own build never claims support for them, but
     * users compile the amalgamation with their own flags.
     */
    if (xtc__context_has_shadow_stack()) {
        return xtc__fail(
            XTC_E_NOSYS, call,
            "fibers cannot run with a shadow stack; build xtc.c without support for one");
    }
    xtc__start_up();
    exec = create_reuse(n_loops, standalone);
    exec = exec != NULL ? exec : create_allocate(n_loops, standalone);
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
        create_reset_loop(&exec->loops[i]);
    }
    XTC_STORE(&exec->ending, 0, RELAXED);
    XTC_STORE(&exec->n_placed, 0, RELAXED);
    XTC_STORE(&exec->uses_rescue, false, RELAXED);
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

void xtc__exec_recycle(struct xtc_exec *exec) {
    const struct xtc__sim_calls *sim = exec->loops->seam->sim;

    XTC_ASSERT(XTC_PEEK(&exec->n_keep_alives) == 0);
    if (sim != NULL) {
        (void)sim->leave(NULL, exec);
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
