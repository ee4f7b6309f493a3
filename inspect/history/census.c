#include "inspect/history/census.h"

#include "inspect/history/depth.h"
#include "inspect/history/store.h"
#include "inspect/tasks.h"
#include "inspect/who.h"
#include "platforms/os/pages.h"

enum {
    AGES_TIME_NS = 1500000,
    AGES_SLOTS_PER_CLOCK_READ = 256,
    AGES_STACKS_PER_TICK = 256,
    AGES_EMPTY_SLOTS_PER_STACK = 16, /* passing these counts as much as measuring a stack */
};

/* When the census first saw a slot's task. The table is indexed as the slots are. */
struct ages_entry {
    uint32_t generation, tick;
};

static struct {
    struct ages_entry *chunks[XTC__SLOT_CHUNKS_MAX];
    uint32_t next_slot, next_stack;
} ages;

static struct ages_entry *ages_entry_of(uint32_t slot) {
    struct ages_entry **chunk = &ages.chunks[slot / XTC__SLOTS_PER_CHUNK];

    if (*chunk == NULL) {
        *chunk = xtc__pages_map(XTC__SLOTS_PER_CHUNK * sizeof **chunk);
    }
    return *chunk != NULL ? &(*chunk)[slot % XTC__SLOTS_PER_CHUNK] : NULL;
}

/* Returns the site of the task in a slot, or NULL if it is free. */
static struct xtc__site_state *ages_find(uint32_t slot, struct xtc__task **task, uint64_t *id) {
    uint64_t state;

    if ((*task = xtc__task_in_slot(slot, &state)) == NULL) {
        return NULL;
    }
    *id = XTC_PEEK(&(*task)->id);
    return xtc__site_at(xtc__site_of(*task, *id));
}

__attribute__((no_sanitize("thread"), noinline)) static uintptr_t
ages_function_of(const volatile struct xtc__task *task) {
    return (uintptr_t)task->fn.proc;
}

static void ages_visit(uint32_t slot, uint32_t n_ticks) {
    struct xtc__task *task;
    uint64_t id = 0;
    struct xtc__site_state *site = ages_find(slot, &task, &id);
    struct ages_entry *entry = site != NULL ? ages_entry_of(slot) : NULL;

    if (entry == NULL) {
        return;
    }
    if (entry->generation != xtc__token_generation(id) || entry->tick > n_ticks) {
        *entry = (struct ages_entry){xtc__token_generation(id), n_ticks};
    }
    if (site->n_seen++ == 0 || entry->tick < site->oldest_tick) {
        site->oldest_tick = entry->tick;
        site->oldest_id = id;
        site->oldest_entry = ages_function_of(task);
    }
}

static void ages_end_round(uint32_t n_ticks) {
    for (int index = 1; index <= xtc__sites_count(); index++) {
        struct xtc__site_state *site = xtc__site_at(index);
        struct xtc__who oldest = {0};

        if (site == NULL) {
            continue;
        }
        if (site->n_seen != 0) {
            oldest = (struct xtc__who){.pid = site->oldest_id, .entry = site->oldest_entry};
            xtc__copy_name_of(oldest.pid, oldest.name, sizeof oldest.name);
        }
        xtc__store_lock();
        site->record.n_live = site->n_seen;
        site->record.oldest = oldest;
        site->record.oldest_age_ns =
            site->n_seen != 0 ? (n_ticks - site->oldest_tick) * XTC_SEC : 0;
        xtc__store_unlock();
        site->n_seen = 0;
    }
}

static void ages_measure_stacks(uint32_t n_slots) {
    int budget = AGES_STACKS_PER_TICK * AGES_EMPTY_SLOTS_PER_STACK;

    for (uint32_t i = 0; i < n_slots && budget > 0; i++) {
        struct xtc__task *task;
        uint64_t id = 0;
        struct xtc__site_state *site = ages_find(ages.next_stack++ % n_slots, &task, &id);

        if (site != NULL) {
            xtc__depth_measure(task, id, site);
        }
        budget -= site != NULL ? AGES_EMPTY_SLOTS_PER_STACK : 1;
    }
}

void xtc__census_go_on(uint32_t n_ticks) {
    int64_t end_ns = xtc__real_seam.clock_mono() + AGES_TIME_NS;
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);

    while (ages.next_slot < n_slots) {
        ages_visit(ages.next_slot++, n_ticks);
        if (ages.next_slot % AGES_SLOTS_PER_CLOCK_READ == 0 &&
            xtc__real_seam.clock_mono() >= end_ns) {
            break;
        }
    }
    if (ages.next_slot >= n_slots) {
        ages.next_slot = 0;
        ages_end_round(n_ticks);
    }
    ages_measure_stacks(n_slots);
}
