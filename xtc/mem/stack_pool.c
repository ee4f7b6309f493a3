#include "xtc/mem/stack_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/cpu/cpu.h"
#include "platforms/cpu/sanitizer.h"
#include "xtc/base/fork.h"
#include "xtc/mem/guard_set.h"
#include "xtc/mem/trim.h"

enum {
    ARENA_MIN_BYTES = 8 << 20,
    ARENA_MAX_BYTES = 256 << 20,
    /* The first touch of a page costs microseconds, so this many bytes of each class stay warm. */
    POOL_WARM_BYTES = 256 << 20,
    POOL_COOL_BATCH = 64,
    POOL_GUARD_BATCH = 16,
    /* The resident size of a stack is not known, so trim.h is told its size divided by this. */
    POOL_RESIDENT_DIVISOR = 8,
    /* A run of adjacent cold stacks of this size is sure to cover a whole page table. */
    POOL_UNGUARD_BYTES = 4 << 20,
};

_Static_assert(XTC__STACK_GUARD_BYTES >= XTC_STACK_PROBE_STEP, "a probed frame touches the guard");

/* This bit is set in an entry of `cold` if the stack's guard region is not installed. */
#define ENTRY_NEEDS_GUARD ((uintptr_t)1)

struct stack_class {
    size_t capacity; /* how many stacks of this class exist, in use or not */
    size_t n_reserved;
    struct xtc__free *warm; /* the warm stacks, the most recently used first */
    size_t n_warm;
    uintptr_t *cold; /* the tops of the cold stacks; an array, so their pages stay untouched */
    size_t n_cold;
};

static struct XTC_CACHE_ALIGNED {
    xtc__spinlock_t lock; /* protects the other fields */
    struct stack_class classes[XTC__STACK_CLASSES];
} stack_pool;

static void pool_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&stack_pool.lock, XTC__RANK_POOL);
    } else {
        xtc__spin_unlock(&stack_pool.lock, XTC__RANK_POOL);
    }
}

static void pool_lock(void) {
    xtc__fork_register(XTC__FORK_STACKS, pool_fork);
    xtc__spin_lock(&stack_pool.lock, XTC__RANK_POOL);
}

static void pool_unlock(void) {
    xtc__spin_unlock(&stack_pool.lock, XTC__RANK_POOL);
}

/*
 * Removes a free stack, a warm one if possible, and returns its top, which may have
 * ENTRY_NEEDS_GUARD set. The caller holds the lock.
 */
static uintptr_t pool_pop(struct stack_class *stacks) {
    struct xtc__free *link = stacks->warm;

    if (link == NULL) {
        XTC_ASSERT(stacks->n_cold != 0);
        return stacks->cold[--stacks->n_cold];
    }
    stacks->warm = link->next;
    stacks->n_warm--;
    return (uintptr_t)xtc__stack_top_of(link);
}

/* Adds an arena of stacks, and returns whether it could. The caller holds the lock. */
static bool pool_grow(unsigned size_class) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    size_t stride = xtc__stack_stride(size_class);
    size_t bytes = stacks->capacity * stride;
    bool under_valgrind = xtc__under_valgrind();
    uintptr_t flags = xtc__guards_are(XTC__GUARDS_ARE_REGIONS) ? ENTRY_NEEDS_GUARD : 0;
    size_t count;
    uintptr_t *cold;
    char *arena;

    /* Each arena doubles the class's capacity. */
    bytes = bytes > ARENA_MAX_BYTES ? ARENA_MAX_BYTES : bytes;
    bytes = bytes < ARENA_MIN_BYTES ? ARENA_MIN_BYTES : bytes;
    count = bytes / stride + 1;
    while ((arena = xtc__pages_map(count * stride)) == NULL && count > 1) {
        count /= 2;
    }
    if (arena == NULL) {
        return false;
    }
    cold = realloc(stacks->cold, (stacks->capacity + count) * sizeof *cold);
    if (cold == NULL) {
        xtc__pages_unmap(arena, count * stride);
        return false;
    }
    stacks->cold = cold;
    xtc__pages_keep_apart(arena, count * stride);
    for (size_t i = count; i > 0; i--) {
        char *top = arena + i * stride;

        if (under_valgrind) {
            xtc__valgrind_add_stack(top - xtc__stack_bytes(size_class),
                                    xtc__stack_bytes(size_class));
        }
        cold[stacks->n_cold++] = (uintptr_t)top | flags;
    }
    stacks->capacity += count;
    return true;
}

int xtc__stack_pool_reserve(const char *call, unsigned size_class, uint32_t wanted) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    size_t count = 0;

    if (xtc__guard_set_prepare()) {
        pool_lock();
        if (stacks->n_reserved < stacks->capacity || pool_grow(size_class)) {
            count = stacks->capacity - stacks->n_reserved;
            count = count < wanted ? count : wanted;
            stacks->n_reserved += count;
        }
        pool_unlock();
    }
    return count != 0 ? (int)count : xtc__mem_fail(call, xtc__stack_bytes(size_class), ENOMEM);
}

/*
 * Installs the guard regions of the next few cold stacks with one system call, which is cheaper
 * than one call each. The caller holds the lock.
 */
static void pool_guard_ahead(unsigned size_class) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    uintptr_t *end = stacks->cold + stacks->n_cold, *first = end;
    struct iovec guards[POOL_GUARD_BATCH];
    size_t count = 0;

    for (; count < POOL_GUARD_BATCH && first > stacks->cold && (first[-1] & ENTRY_NEEDS_GUARD) != 0;
         first--) {
        uintptr_t guard = (first[-1] & ~ENTRY_NEEDS_GUARD) - xtc__stack_stride(size_class);

        guards[count++] = (struct iovec){(void *)guard, xtc__stack_guard_bytes(size_class)};
    }
    if (count > 1 && xtc__guard_regions_install_together(guards, count)) {
        for (; first < end; first++) {
            *first &= ~ENTRY_NEEDS_GUARD;
        }
    }
}

char *xtc__stack_pool_take(unsigned size_class) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    uintptr_t entry;
    bool is_warm;
    char *top;

    pool_lock();
    is_warm = stacks->warm != NULL;
    if (!is_warm) {
        pool_guard_ahead(size_class);
    }
    entry = pool_pop(stacks);
    pool_unlock();
    if (is_warm) {
        xtc__trim_count_reused(XTC__TRIM_STACKS,
                               xtc__stack_bytes(size_class) / POOL_RESIDENT_DIVISOR);
    }
    top = (char *)(entry & ~ENTRY_NEEDS_GUARD);
    if ((entry & ENTRY_NEEDS_GUARD) != 0) {
        char *guard = top - xtc__stack_stride(size_class);
        size_t guard_bytes = xtc__stack_guard_bytes(size_class);

        if (xtc__guard_region_install(guard, guard_bytes, (size_t)(top - guard)) != 0 &&
            xtc__guard_protect(guard, guard_bytes) != 0) {
            pool_lock();
            stacks->cold[stacks->n_cold++] = entry;
            pool_unlock();
            return NULL;
        }
    }
    return top;
}

/*
 * Gives the memory of some stacks back to the system. It sorts `tops`, so that adjacent stacks can
 * be discarded as one range.
 */
static void pool_discard(unsigned size_class, uintptr_t *tops, size_t count) {
    size_t stride = xtc__stack_stride(size_class);
    struct iovec ranges[POOL_COOL_BATCH];
    size_t n_ranges = 0;

    for (size_t i = 1; i < count; i++) {
        for (size_t at = i; at > 0 && tops[at - 1] > tops[at]; at--) {
            uintptr_t higher = tops[at - 1];

            tops[at - 1] = tops[at];
            tops[at] = higher;
        }
    }
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        uintptr_t start = tops[first] - stride + xtc__stack_guard_bytes(size_class);

        while (last + 1 < count && tops[last + 1] == tops[last] + stride) {
            last++;
        }
        ranges[n_ranges++] = (struct iovec){(void *)start, tops[last] - start};
    }
    if (n_ranges > 1 && !xtc__guards_need_mappings() &&
        xtc__pages_discard_together(ranges, n_ranges)) {
        return;
    }
    for (size_t i = 0; i < n_ranges; i++) {
        xtc__pages_discard(ranges[i].iov_base, ranges[i].iov_len);
    }
}

/*
 * Makes the first batch of stacks in `list` cold, and returns the rest of the list. Each stack must
 * have a reservation, since it is outside the pool, and that is released here. The caller must not
 * hold the lock.
 */
static struct xtc__free *pool_cool(unsigned size_class, struct xtc__free *list) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    uintptr_t tops[POOL_COOL_BATCH];
    size_t count = 0;

    for (; list != NULL && count < POOL_COOL_BATCH; list = list->next) {
        if (xtc__guards_need_mappings()) {
            xtc__guard_remove(size_class, xtc__stack_top_of(list));
        }
        tops[count++] = (uintptr_t)xtc__stack_top_of(list);
    }
    pool_discard(size_class, tops, count);
    pool_lock();
    memcpy(stacks->cold + stacks->n_cold, tops, count * sizeof *tops);
    stacks->n_cold += count;
    stacks->n_reserved -= count;
    pool_unlock();
    return list;
}

void xtc__stack_pool_give(unsigned size_class, struct xtc__free *list, uint32_t n_reservations,
                          bool can_wait) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    size_t warm_max = can_wait && xtc__trim_is_reliable()
                          ? SIZE_MAX
                          : POOL_WARM_BYTES / xtc__stack_bytes(size_class);
    size_t n_stacks = 0;

    pool_lock();
    for (; list != NULL && stacks->n_warm < warm_max; n_stacks++) {
        struct xtc__free *link = list;

        list = link->next;
        link->next = stacks->warm;
        stacks->warm = link;
        stacks->n_warm++;
    }
    for (const struct xtc__free *link = list; link != NULL; link = link->next) {
        n_reservations--;
        n_stacks++;
    }
    XTC_ASSERT(n_reservations <= stacks->n_reserved);
    stacks->n_reserved -= n_reservations;
    pool_unlock();
    while (list != NULL) {
        list = pool_cool(size_class, list);
    }
    if (n_stacks != 0) {
        xtc__trim_count_freed(XTC__TRIM_STACKS,
                              n_stacks * xtc__stack_bytes(size_class) / POOL_RESIDENT_DIVISOR);
    }
}

/* ---- Trimming ---- */

/*
 * Makes the warm stacks of a class cold. They leave the pool while their pages are discarded, so
 * each is given a reservation for that time.
 */
static void pool_cool_all(unsigned size_class) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    size_t n_left;

    pool_lock();
    n_left = stacks->n_warm; /* and no more, since other threads may keep adding stacks */
    pool_unlock();
    for (;;) {
        struct xtc__free *list = NULL;

        pool_lock();
        for (int n = 0; n < POOL_COOL_BATCH && n_left != 0 && stacks->warm != NULL &&
                        stacks->n_reserved < stacks->capacity;
             n++, n_left--) {
            struct xtc__free *link = xtc__stack_link_of((char *)pool_pop(stacks));

            link->next = list;
            list = link;
            stacks->n_reserved++;
        }
        pool_unlock();
        if (list == NULL) {
            return;
        }
        (void)pool_cool(size_class, list);
    }
}

/*
 * Reserves up to `max` cold stacks that have guard regions, and moves them from the pool to `tops`.
 * Returns how many it moved.
 */
static size_t pool_take_guarded(struct stack_class *stacks, uintptr_t *tops, size_t max) {
    size_t count = 0, n_kept = 0;

    pool_lock();
    for (size_t i = 0; i < stacks->n_cold; i++) {
        /* Leave a batch of stacks unreserved, for spawns that happen during the trim. */
        if ((stacks->cold[i] & ENTRY_NEEDS_GUARD) == 0 && count < max &&
            stacks->n_reserved + POOL_COOL_BATCH < stacks->capacity) {
            tops[count++] = stacks->cold[i];
            stacks->n_reserved++;
        } else {
            stacks->cold[n_kept++] = stacks->cold[i];
        }
    }
    stacks->n_cold = n_kept;
    pool_unlock();
    return count;
}

static int pool_compare_descending(const void *a, const void *b) {
    uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;

    return (first < second) - (first > second);
}

/*
 * Removes the guard regions from long runs of adjacent cold stacks, because a guard region keeps
 * its page table allocated. A stack gets its guard back when it is next taken.
 */
static void pool_unguard_cold(unsigned size_class) {
    struct stack_class *stacks = &stack_pool.classes[size_class];
    size_t stride = xtc__stack_stride(size_class);
    uintptr_t *tops;
    size_t count;

    pool_lock();
    count = xtc__guards_need_mappings() ? 0 : stacks->n_cold;
    pool_unlock();
    if (count == 0 || (tops = malloc(count * sizeof *tops)) == NULL) {
        return;
    }
    count = pool_take_guarded(stacks, tops, count);
    qsort(tops, count, sizeof *tops, pool_compare_descending);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        size_t bytes = stride;

        for (; end < count && tops[end] == tops[first] - bytes && bytes < ARENA_MAX_BYTES; end++) {
            bytes += stride;
        }
        if (bytes >= POOL_UNGUARD_BYTES &&
            xtc__guard_regions_remove((char *)tops[first] - bytes, bytes)) {
            for (size_t i = first; i < end; i++) {
                tops[i] |= ENTRY_NEEDS_GUARD;
            }
        }
    }
    pool_lock();
    memcpy(stacks->cold + stacks->n_cold, tops, count * sizeof *tops);
    stacks->n_cold += count;
    stacks->n_reserved -= count;
    pool_unlock();
    free(tops);
}

void xtc__stack_pool_trim(void) {
    for (unsigned size_class = 0; size_class < XTC__STACK_CLASSES; size_class++) {
        pool_cool_all(size_class);
        pool_unguard_cold(size_class);
    }
}
