#include "xtc/mem/guard_set.h"

#include "platforms/cpu/sanitizer.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/mem/stack_pool.h"

enum {
    /* A guard takes two mappings, and half of all mappings are left to the rest of the program. */
    GUARDS_LIMIT_DIVISOR = 4,
    GUARDS_MAX = 1 << 21,
    GUARDS_FIXED_DIVISOR = 4,
    /* Mappings for this many guards are held back, in case the program uses up all others. */
    GUARDS_SPARE = 16,
};

struct guarded_stack {
    char *top;
    unsigned size_class;
};

uint8_t xtc__guard_mode;

static struct XTC_CACHE_ALIGNED {
    xtc__spinlock_t lock; /* protects the other fields, and each store to a stack's `guard` */
    bool is_off;          /* atomic as well */
    bool has_reported;
    size_t forced_limit;
    uint32_t n_fixed, fixed_max;
    uint32_t n_movable, total_max;
    struct guarded_stack *movable; /* an array of `total_max` */
    struct xtc__guard_hazard *hazards;
    char *spare;
    uint64_t random_state;
} guards;

static void guards_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&guards.lock, XTC__RANK_POOL);
    } else {
        xtc__spin_unlock(&guards.lock, XTC__RANK_POOL);
    }
}

static void guards_lock(void) {
    xtc__fork_register(XTC__FORK_GUARDS, guards_fork);
    xtc__spin_lock(&guards.lock, XTC__RANK_POOL);
}

static void guards_unlock(void) {
    xtc__spin_unlock(&guards.lock, XTC__RANK_POOL);
}

int xtc_set_stack_guards(int enabled) {
    XTC_POKE(&guards.is_off, enabled == 0);
    return XTC_OK;
}

void xtc__guards_force_mprotect(size_t max_map_count) {
    guards_lock();
    guards.forced_limit = max_map_count != 0 ? max_map_count : xtc__mappings_max();
    if (xtc__guards_are(XTC__GUARDS_ARE_REGIONS)) {
        XTC_POKE(&xtc__guard_mode, XTC__GUARDS_UNKNOWN);
    }
    guards_unlock();
}

static size_t guards_spare_bytes(void) {
    return (2 * GUARDS_SPARE + 1) * xtc__page_size();
}

/* The caller holds the lock, as for each static function from here on. */
static bool guards_make_set(void) {
    size_t limit = guards.forced_limit != 0 ? guards.forced_limit : xtc__mappings_max();
    size_t page = xtc__page_size();

    limit /= GUARDS_LIMIT_DIVISOR;
    guards.total_max = limit < GUARDS_MAX ? (uint32_t)limit : GUARDS_MAX;
    guards.fixed_max = guards.total_max / GUARDS_FIXED_DIVISOR;
    guards.movable = xtc__pages_map(guards.total_max * sizeof *guards.movable);
    if (guards.movable == NULL) {
        return false;
    }
    guards.spare = xtc__pages_map(guards_spare_bytes());
    for (size_t i = 0; guards.spare != NULL && i < GUARDS_SPARE; i++) {
        (void)xtc__guard_protect(guards.spare + (2 * i + 1) * page, page);
    }
    return true;
}

bool xtc__guard_set_prepare(void) {
    if (XTC_UNLIKELY(xtc__guards_are(XTC__GUARDS_UNKNOWN))) {
        guards_lock();
        if (xtc__guards_are(XTC__GUARDS_UNKNOWN)) {
            /* valgrind does not know guard regions, and faults when its leak check reads one. */
            if (guards.forced_limit == 0 && !xtc__under_valgrind() && xtc__guard_regions_work()) {
                XTC_POKE(&xtc__guard_mode, XTC__GUARDS_ARE_REGIONS);
            } else if (guards_make_set()) {
                XTC_POKE(&xtc__guard_mode, XTC__GUARDS_ARE_FIXED);
            }
        }
        guards_unlock();
    }
    return !xtc__guards_are(XTC__GUARDS_UNKNOWN);
}

static void guards_mark(char *top, uint32_t guard) {
    __atomic_store_n(&xtc__stack_head_of(top)->guard, guard, __ATOMIC_SEQ_CST);
}

static bool guards_protect(struct guarded_stack stack) {
    return xtc__guard_protect(stack.top - xtc__stack_stride(stack.size_class),
                              xtc__stack_guard_bytes(stack.size_class)) == 0;
}

/* If this fails, the guard stays where it is, which costs mappings and nothing else. */
static void guards_unprotect(struct guarded_stack stack) {
    (void)xtc__guard_unprotect(stack.top - xtc__stack_stride(stack.size_class),
                               xtc__stack_guard_bytes(stack.size_class));
}

/* Closes the gap that a removed guard leaves in the array. */
static void guards_vacate(uint32_t index) {
    if (index != --guards.n_movable) {
        guards.movable[index] = guards.movable[guards.n_movable];
        guards_mark(guards.movable[index].top, index + 1);
    }
}

static bool guards_may_be_running(const char *top) {
    for (const struct xtc__guard_hazard *at = guards.hazards; at != NULL; at = at->next) {
        if (__atomic_load_n(&at->top, __ATOMIC_SEQ_CST) == top) {
            return true;
        }
    }
    return false;
}

/* Removes a random movable guard. Returns false if all of them belong to running stacks. */
static bool guards_evict(void) {
    uint32_t first;

    guards.random_state = guards.random_state * UINT64_C(6364136223846793005) + 1;
    first = (uint32_t)((guards.random_state >> 32) * guards.n_movable >> 32);
    for (uint32_t i = 0; i < guards.n_movable; i++) {
        uint32_t index = (first + i) % guards.n_movable;
        struct guarded_stack victim = guards.movable[index];

        guards_mark(victim.top, XTC__GUARD_NONE);
        if (!guards_may_be_running(victim.top)) {
            guards_unprotect(victim);
            guards_vacate(index);
            return true;
        }
        guards_mark(victim.top, index + 1);
    }
    return false;
}

/*
 * Frees some mappings after the kernel has refused one, and returns whether it could. No further
 * guards are fixed, so that there is always one to move.
 */
static bool guards_make_room(void) {
    guards.fixed_max = 0;
    if (guards.spare == NULL) {
        return guards_evict();
    }
    xtc__pages_unmap(guards.spare, guards_spare_bytes());
    guards.spare = NULL;
    return true;
}

/* Returns false if the stack has to go without a guard. */
static bool guards_install(struct guarded_stack stack) {
    bool is_protected = guards.n_fixed + guards.n_movable < guards.total_max || guards_evict();

    while (is_protected && !guards_protect(stack)) {
        is_protected = guards_make_room();
    }
    if (is_protected && guards.n_fixed < guards.fixed_max) {
        guards.n_fixed++;
        guards_mark(stack.top, XTC__GUARD_FIXED);
        return true;
    }
    if (!xtc__guards_are(XTC__GUARDS_MOVE)) {
        XTC_POKE(&xtc__guard_mode, XTC__GUARDS_MOVE);
    }
    if (is_protected) {
        guards.movable[guards.n_movable++] = stack;
        guards_mark(stack.top, guards.n_movable);
    }
    return is_protected;
}

void xtc__guard_ensure_slow(struct xtc__guard_hazard *hazard, unsigned size_class, char *top) {
    bool must_report = false;

    if (hazard->is_listed && XTC_PEEK(&guards.is_off)) {
        return;
    }
    guards_lock();
    if (!hazard->is_listed) {
        hazard->is_listed = true;
        hazard->next = guards.hazards;
        guards.hazards = hazard;
    }
    if (XTC_PEEK(&xtc__stack_head_of(top)->guard) == XTC__GUARD_NONE && !XTC_PEEK(&guards.is_off) &&
        !guards_install((struct guarded_stack){top, size_class})) {
        must_report = !guards.has_reported;
        guards.has_reported = true;
    }
    guards_unlock();
    /* This is the middle of a switch, where the program's report function cannot be called. */
    if (must_report) {
        xtc__report_to_stderr("a stack runs without its guard, since the program has used up its "
                              "mappings; raise vm.max_map_count");
    }
}

void xtc__guard_remove(unsigned size_class, char *top) {
    uint32_t guard;

    guards_lock();
    guard = XTC_PEEK(&xtc__stack_head_of(top)->guard);
    if (guard != XTC__GUARD_NONE) {
        guards_mark(top, XTC__GUARD_NONE);
        guards_unprotect((struct guarded_stack){top, size_class});
        if (guard == XTC__GUARD_FIXED) {
            guards.n_fixed--;
        } else {
            guards_vacate(guard - 1);
        }
    }
    guards_unlock();
}
