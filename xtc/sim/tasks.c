/*
 * The records are in a hash table with open addressing, keyed by the slot's address. None is ever
 * removed, but slots are reused, so the table grows only with the peak number of tasks and timers.
 */
#include "xtc/sim/tasks.h"

#include <stdlib.h>

#include "xtc/sched/loop.h"
#include "xtc/sim/threads.h"

enum { TASKS_FIRST_CAP = 32 };

struct xtc__sim_tasks {
    size_t count, cap;
    uint64_t n_seen;
    struct xtc__sim_task entries[];
};

/* Returns the entry for `slot`, or else the free entry where it belongs. */
static struct xtc__sim_task *tasks_entry(struct xtc__sim_tasks *tasks, const void *slot) {
    for (size_t at = xtc__sim_mix((uintptr_t)slot);; at++) {
        struct xtc__sim_task *entry = &tasks->entries[at & (tasks->cap - 1)];

        if (entry->slot == slot || entry->slot == NULL) {
            return entry;
        }
    }
}

static void tasks_grow(struct xtc__sim *sim) {
    struct xtc__sim_tasks *old = sim->tasks;
    size_t cap = old != NULL ? 2 * old->cap : TASKS_FIRST_CAP;

    sim->tasks = xtc__sim_alloc(sizeof *old + cap * sizeof old->entries[0]);
    sim->tasks->cap = cap;
    if (old != NULL) {
        sim->tasks->count = old->count;
        sim->tasks->n_seen = old->n_seen;
        for (const struct xtc__sim_task *each = old->entries; each < old->entries + old->cap;
             each++) {
            if (each->slot != NULL) {
                *tasks_entry(sim->tasks, each->slot) = *each;
            }
        }
        free(old);
    }
}

static struct xtc__sim_task *tasks_entry_made(struct xtc__sim *sim, const void *slot) {
    struct xtc__sim_task *entry;

    if (sim->tasks == NULL || 2 * sim->tasks->count >= sim->tasks->cap) {
        tasks_grow(sim);
    }
    entry = tasks_entry(sim->tasks, slot);
    sim->tasks->count += entry->slot == NULL;
    entry->slot = slot;
    return entry;
}

struct xtc__sim_task *xtc__sim_task_of(struct xtc__sim *sim, const struct xtc__task *task) {
    struct xtc__sim_task *entry = tasks_entry_made(sim, task);

    if (entry->id != task->id) {
        *entry = (struct xtc__sim_task){task, task->id, ++sim->tasks->n_seen, NULL};
    }
    return entry;
}

void *xtc__sim_host_of(struct xtc__sim *sim, const void *slot) {
    return slot != NULL && sim->tasks != NULL ? tasks_entry(sim->tasks, slot)->host : NULL;
}

void **xtc__sim_own_host(struct xtc__sim *sim) {
    const struct xtc__task *task = xtc__current();

    return task != NULL ? &xtc__sim_task_of(sim, task)->host
                        : xtc__sim_thread_host(sim, XTC_THREAD(loop) != NULL);
}

void xtc__sim_slot_made(int kind, void *slot) {
    struct xtc__sim *sim = xtc__sim_inside();
    void *host;

    if (kind != XTC__SLOTS_TASKS && kind != XTC__SLOTS_TIMERS) {
        return;
    }
    host = *xtc__sim_own_host(sim);
    if (kind == XTC__SLOTS_TASKS) {
        xtc__sim_trace(sim, "spawns #%" PRIu64, xtc__sim_task_of(sim, slot)->ordinal, 0, 0);
    }
    tasks_entry_made(sim, slot)->host = host;
}

void xtc__sim_tasks_free(struct xtc__sim *sim) {
    free(sim->tasks);
}
