/*
 * Copies the processes that are alive at one moment, without holding up spawns and exits for long.
 *
 * That moment is the end of the copy. A loop with many tasks is copied beforehand, a slice at a
 * time, and whoever reaps a process meanwhile strikes it out of the copy. New tasks join the end of
 * their loop's list. So at the last step, which locks every list at once, few are left to copy.
 */
#include <string.h>

#include "inspect/snapshot.h"
#include "xtc/sched/registry.h"

enum {
    COPIER_SLICE = 256,      /* the most tasks that are copied while one list is locked */
    COPIER_SPARE_ITEMS = 64, /* room for processes that are spawned during the copy */
    COPIER_ROUNDS_MAX = 8,   /* over all loops, to catch up with their spawns */
    COPIER_PAUSE_SPINS = 64, /* between slices, since a spinlock is not fair */
};

struct copier_walk {
    struct xtc__owned_walk walk;
    struct xtc_loop *loop;
    struct copier *copier;
};

struct copier {
    struct xtc__snapshot *snapshot;
    size_t room;
    bool has_overflowed;
    /* For each slot, the number from 1 of its process's item, or 0. Each is atomic. */
    uint32_t *item_numbers;
    size_t n_slots;
    struct copier_walk *walks;
    size_t n_walks;
};

static size_t copier_slot_of(const struct xtc__task *task) {
    return (size_t)((uint32_t)task->id >> XTC__GENERATION_BITS) * XTC__SLOTS_PER_CHUNK +
           (uint16_t)(task->id >> 32);
}

static void copier_forget(struct xtc__owned_walk *walk, const struct xtc__task *task) {
    struct copier *copier = XTC_CONTAINER_OF(walk, struct copier_walk, walk)->copier;
    size_t slot = copier_slot_of(task);
    uint32_t number = slot < copier->n_slots ? XTC_PEEK(&copier->item_numbers[slot]) : 0;

    if (number != 0) {
        copier->snapshot->items[number - 1].proc.pid = XTC_PID_NONE;
        XTC_POKE(&copier->item_numbers[slot], 0);
    }
}

/* Copies up to `max` tasks that follow `*last`, and returns how many. The list must be locked. */
static size_t copier_copy(struct copier *copier, struct xtc_loop *loop, struct xtc__list **last,
                          size_t max) {
    struct xtc__snapshot *snapshot = copier->snapshot;
    size_t count = 0;

    for (; count < max && (*last)->next != &loop->owned.tasks; count++, *last = (*last)->next) {
        struct xtc__task *task = XTC_CONTAINER_OF((*last)->next, struct xtc__task, owned_link);
        size_t slot = copier_slot_of(task);
        uint64_t state;

        /* A process that cannot be struck out must be left for the last step. */
        if (max != SIZE_MAX && slot >= copier->n_slots) {
            break;
        }
        if (snapshot->count == copier->room) {
            copier->has_overflowed = true;
            break;
        }
        /* This fails for an exiting process, whose monitors may already have been told. */
        if (xtc__proc_lock_live(xtc__proc_of(task), task->id, &state)) {
            xtc__proc_read_info(xtc__proc_of(task), state,
                                &snapshot->items[snapshot->count++].proc);
            xtc__proc_unlock(xtc__proc_of(task), state);
            if (max != SIZE_MAX) {
                XTC_POKE(&copier->item_numbers[slot], (uint32_t)snapshot->count);
            }
        }
    }
    return count;
}

/* Copies a loop's tasks until it reaches the end of their list. Returns how many slices it took. */
static size_t copier_catch_up(struct copier_walk *walk) {
    struct xtc__owned_tasks *owned = &walk->loop->owned;

    for (size_t n_slices = 1;; n_slices++) {
        size_t count;

        xtc__spin_lock(&owned->lock, XTC__RANK_OWNED);
        count = copier_copy(walk->copier, walk->loop, &walk->walk.last, COPIER_SLICE);
        xtc__spin_unlock(&owned->lock, XTC__RANK_OWNED);
        if (count < COPIER_SLICE) {
            return n_slices;
        }
        for (int i = 0; i < COPIER_PAUSE_SPINS; i++) {
            xtc__real_seam.relax(0);
        }
    }
}

/* Begins a walk on each real loop that has many tasks, up to `max` of them. */
static void copier_begin_walks(struct copier *copier, size_t max) {
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        if (loop->owned.n_alive > COPIER_SLICE && !xtc__loop_is_simulated(loop) &&
            copier->n_walks < max) {
            struct copier_walk *walk = &copier->walks[copier->n_walks++];

            *walk = (struct copier_walk){
                {loop->owned.walks, &loop->owned.tasks, copier_forget}, loop, copier};
            loop->owned.walks = &walk->walk;
        }
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
}

static void copier_end_walk(struct copier_walk *walk) {
    struct xtc__owned_walk **link = &walk->loop->owned.walks;

    while (*link != &walk->walk) {
        link = &(*link)->other;
    }
    *link = walk->walk.other;
    walk->copier = NULL;
}

/*
 * The last step. No list is unlocked until all are copied. Otherwise a process could spawn its
 * successor on a loop that is done, and end before its own loop is reached.
 */
static void copier_finish(struct copier *copier) {
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        struct xtc__list *last = &loop->owned.tasks;

        for (size_t i = 0; i < copier->n_walks; i++) {
            if (copier->walks[i].loop == loop) {
                last = copier->walks[i].walk.last;
                copier_end_walk(&copier->walks[i]);
            }
        }
        (void)copier_copy(copier, loop, &last, SIZE_MAX);
    }
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
    /* What is left are the walks of loops that have finished meanwhile. */
    for (struct copier_walk *walk = copier->walks; walk < copier->walks + copier->n_walks; walk++) {
        if (walk->copier != NULL) {
            xtc__spin_lock(&walk->loop->owned.lock, XTC__RANK_OWNED);
            copier_end_walk(walk);
            xtc__spin_unlock(&walk->loop->owned.lock, XTC__RANK_OWNED);
        }
    }
}

static void copier_run(struct copier *copier, size_t n_loops) {
    struct xtc__snapshot *snapshot = copier->snapshot;
    size_t n_slices = SIZE_MAX, count = 0;

    copier_begin_walks(copier, n_loops);
    for (int round = 0; round < COPIER_ROUNDS_MAX && n_slices > copier->n_walks; round++) {
        n_slices = 0;
        for (size_t i = 0; i < copier->n_walks; i++) {
            n_slices += copier_catch_up(&copier->walks[i]);
        }
    }
    copier_finish(copier);
    for (size_t i = 0; i < snapshot->count; i++) {
        if (snapshot->items[i].proc.pid != XTC_PID_NONE) {
            snapshot->items[count++] = snapshot->items[i];
        }
    }
    snapshot->count = count;
}

static size_t copier_count_procs(size_t *n_loops) {
    size_t count = 0;

    xtc__registry_lock();
    *n_loops = (size_t)xtc__registry.n_loops;
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        count += (size_t)loop->owned.n_procs;
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
    return count;
}

/* The memory is written beforehand, so that no page fault happens while a list is locked. */
struct xtc__snapshot *xtc__snapshot_procs(size_t *room) {
    for (size_t spare = COPIER_SPARE_ITEMS;; spare = *room) {
        size_t n_loops, n_procs = copier_count_procs(&n_loops);
        struct copier copier = {.room = *room = n_procs + n_procs / 8 + spare};
        bool has_memory;

        copier.n_slots = n_procs > COPIER_SLICE ? xtc__slots_count(XTC__SLOTS_TASKS) + *room : 0;
        copier.snapshot = xtc__snapshot_allocate(*room);
        copier.item_numbers = calloc(copier.n_slots + 1, sizeof *copier.item_numbers);
        copier.walks = calloc(n_loops + 1, sizeof *copier.walks);
        has_memory = copier.snapshot != NULL && copier.item_numbers != NULL && copier.walks != NULL;
        if (has_memory) {
            memset(copier.snapshot->items, 0xff, *room * sizeof copier.snapshot->items[0]);
            for (size_t slot = 0; slot < copier.n_slots; slot += COPIER_SLICE) {
                XTC_POKE(&copier.item_numbers[slot], 0);
            }
            copier_run(&copier, n_loops);
        }
        free(copier.item_numbers);
        free(copier.walks);
        if (has_memory && !copier.has_overflowed) {
            return copier.snapshot;
        }
        free(copier.snapshot);
        if (!has_memory) {
            return NULL;
        }
    }
}
