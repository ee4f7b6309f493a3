#include "xtc/sim/life.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/blocking/pool.h"
#include "xtc/sched/exec/create.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sim/buggify.h"
#include "xtc/sim/chance.h"
#include "xtc/sim/disk.h"
#include "xtc/sim/net.h"
#include "xtc/sim/run.h"
#include "xtc/sim/sweep.h"
#include "xtc/sim/tasks.h"
#include "xtc/sim/threads.h"

_Static_assert(XTC_SIM_OPEN_MAX == XTC__SLOT_RANGES, "a range of slots for each");

/* The simulations' records are static, so a stale pointer to one's seam is harmless. */
static struct xtc__sim life_simulations[XTC_SIM_OPEN_MAX];
static bool life_is_taken[XTC_SIM_OPEN_MAX]; /* atomic */

void *xtc__sim_resize(void *memory, size_t bytes) {
    memory = realloc(memory, bytes != 0 ? bytes : 1);
    if (memory == NULL) {
        xtc__report_always("the simulator cannot get %zu bytes for its own records", bytes);
        abort();
    }
    return memory;
}

void *xtc__sim_alloc(size_t bytes) {
    return memset(xtc__sim_resize(NULL, bytes), 0, bytes);
}

struct xtc__sim *xtc__sim_required(const char *call) {
    struct xtc__sim *sim = xtc__sim_here();

    if (sim == NULL) {
        (void)xtc__fail(XTC_E_INVAL, call, "the caller is not inside a simulation");
    }
    return sim;
}

int xtc__sim_enter(const char *call, struct xtc__sim *sim) {
    struct xtc__cache *cache = xtc__this_cache();
    int n_entries = 0;

    if (xtc__sim_here() == sim) {
        (void)XTC_FETCH_ADD(&sim->n_entries, 1, RELAXED);
        return XTC_OK;
    }
    if (xtc__sim_here() != NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the caller is inside another simulation");
    }
    if (cache == NULL) {
        return xtc__mem_fail(call, sizeof *cache, ENOMEM);
    }
    /* Acquire: pairs with the last xtc__sim_leave(), which another thread may have called. */
    if (!XTC_CAS(&sim->n_entries, &n_entries, 1, ACQUIRE)) {
        return xtc__fail(XTC_E_INVAL, call, "another thread is inside that simulation");
    }
    (void)XTC_FETCH_OR(&cache->slow, XTC__CACHE_SIMULATED, RELAXED);
    xtc__this_thread()->seam = &sim->seam;
    return XTC_OK;
}

void xtc__sim_leave(struct xtc__sim *sim) {
    if (XTC_FETCH_SUB(&sim->n_entries, 1, RELEASE) == 1) {
        (void)XTC_FETCH_AND(&xtc__this_cache()->slow, ~(unsigned)XTC__CACHE_SIMULATED, RELAXED);
        xtc__this_thread()->seam = NULL;
    }
}

/*
 * Takes the free record with the lowest number, so that simulations which run one after another get
 * the same pids. Returns NULL if all are taken.
 */
static struct xtc__sim *life_take(void) {
    for (int number = 0; number < XTC_SIM_OPEN_MAX; number++) {
        if (!XTC_SWAP(&life_is_taken[number], true, ACQUIRE)) {
            life_simulations[number] =
                (struct xtc__sim){.number = number, .slots.number = number, .steps_left = -1};
            return &life_simulations[number];
        }
    }
    return NULL;
}

int xtc__sim_open(const char *call, uint64_t seed, struct xtc__sim **out) {
    struct xtc__sim *sim;
    int rc;

    if (xtc__sim_here() != NULL || XTC_THREAD(loop) != NULL) {
        return xtc__fail(XTC_E_INVAL, call,
                         "the caller is on a loop, or inside a simulation until xtc_exec_fini()");
    }
    if ((sim = life_take()) == NULL) {
        return xtc__fail_with(XTC_E_RESOURCE, call,
                              "%" PRIu64 " simulations are open; end each with xtc_exec_fini()",
                              XTC_SIM_OPEN_MAX, 0);
    }
    xtc__start_up();
    xtc__sim_settings_default(&sim->settings);
    xtc__sim_seam_init(&sim->seam);
    sim->seam.slots = &sim->slots;
    sim->seam.pool = xtc__pool_make(&sim->seam);
    rc = sim->seam.pool != NULL ? xtc__sim_enter(call, sim) : xtc__mem_fail(call, 0, ENOMEM);
    if (rc != XTC_OK) {
        free(sim->seam.pool);
        XTC_STORE(&life_is_taken[sim->number], false, RELEASE);
        return rc;
    }
    sim->prints_events = xtc__setting_switch("XTC_SIM_TRACE");
    sim->is_checked = xtc__sim_twice_join();
    sim->hash = 1;
    sim->seed = seed;
    xtc__sim_seed(sim, seed);
    xtc__sim_threads_open(sim);
    xtc__this_tick()->virtual_tick = (struct xtc__virtual_tick){0};
    XTC_STORE(&xtc__sim_latest_trips, 0, RELAXED);
    (void)XTC_FETCH_ADD(&xtc_sim_n_open, 1, RELAXED);
    *out = sim;
    return XTC_OK;
}

void xtc__sim_close(struct xtc__sim *sim) {
    xtc__pool_free(sim->seam.pool);
    xtc__sim_fds_free(sim);
    xtc__sim_net_free(sim);
    xtc__sim_disk_free(sim);
    xtc__sim_sites_free(sim);
    xtc__sim_tasks_free(sim);
    xtc__sim_threads_free(sim);
    free(sim->events.heap);
    free(sim->execs);
    (void)XTC_FETCH_SUB(&xtc_sim_n_open, 1, RELAXED);
    XTC_STORE(&sim->n_entries, 1, RELAXED);
    xtc__sim_leave(sim);
    /* If some of its slots may still be in use outside, the number stays taken for ever. */
    if (xtc__slot_range_empty(&sim->slots)) {
        XTC_STORE(&life_is_taken[sim->number], false, RELEASE);
    }
}

int xtc__sim_exec_enter(const char *call, struct xtc_exec *exec) {
    struct xtc__sim *sim = xtc__sim_of(exec->loops->seam);
    int rc = xtc__sim_enter(call, sim);

    if (rc == XTC_OK && sim->n_running++ == 0) {
        sim->verdict = XTC_OK;
        sim->last_turn_ns = xtc__sim_now(sim);
    }
    return rc;
}

void xtc__sim_exec_made(struct xtc_exec *exec) {
    struct xtc__sim *sim = xtc__sim_of(exec->loops->seam);

    sim->execs = xtc__sim_resize(sim->execs, ((size_t)sim->n_execs + 1) * sizeof(void *));
    sim->execs[sim->n_execs++] = exec;
    /* Loops are reused, and a surplus announced in their last use would change the schedule. */
    for (int i = 0; i < exec->n_loops; i++) {
        XTC_STORE(&exec->loops[i].has_surplus, false, RELAXED);
    }
    XTC_STORE(&exec->n_with_surplus, 0, RELAXED);
}

static void life_forget_exec(struct xtc__sim *sim, const struct xtc_exec *exec) {
    int at = 0;

    while (sim->execs[at] != exec) {
        at++;
    }
    sim->execs[at] = sim->execs[--sim->n_execs];
}

int xtc__sim_exec_leave(const char *call, struct xtc_exec *exec) {
    struct xtc__sim *sim = xtc__sim_of(exec->loops->seam);
    int rc = call != NULL ? xtc__sim_verdict(call, exec) : XTC_OK;

    if (exec->status == XTC__EXEC_FINISHING) {
        life_forget_exec(sim, exec);
    }
    if (sim->n_execs == 0) {
        xtc__sim_close(sim);
    } else {
        sim->n_running--;
        xtc__sim_leave(sim);
    }
    return rc;
}
