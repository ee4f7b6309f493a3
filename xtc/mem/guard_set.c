#include "xtc/mem/guard_set.h"

#include <errno.h>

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
    GUARDS_SPARE = 64,
    GUARDS_RETRIES_MAX = 8,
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
    /* The first `n_inherited` entries are from before a fork, and `n_movable` follow them. */
    struct guarded_stack *movable;
    uint32_t n_inherited;
    struct xtc__guard_hazard *hazards;
    char *spare; /* a page, and then a guard and a page for each of `n_spare` */
    size_t n_spare;
    uint64_t random_state;
} guards;

/*
 * In a forked child, Linux never joins the mappings that an inherited guard has split. So those
 * guards stay where they are, and the child's own take half of the mappings that are left.
 */
static void guards_write_off_inherited(void) {
    guards.total_max -= (guards.n_fixed + guards.n_movable + 1) / 2;
    guards.fixed_max = guards.fixed_max != 0 ? guards.total_max / GUARDS_FIXED_DIVISOR : 0;
    guards.n_inherited += guards.n_movable;
    guards.n_fixed = guards.n_movable = 0;
}

static void guards_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&guards.lock, XTC__RANK_POOL);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        guards_write_off_inherited();
    }
    xtc__spin_unlock(&guards.lock, XTC__RANK_POOL);
}

static void guards_lock(void) {
    xtc__fork_register(XTC__FORK_GUARDS, guards_fork);
    xtc__spin_lock(&guards.lock, XTC__RANK_POOL);
}

static void guards_unlock(void) {
    xtc__spin_unlock(&guards.lock, XTC__RANK_POOL);
}

int xtc_set_stack_guards(int enabled) {
    guards_lock();
    /* Fibers that started meanwhile have no guard, so every resume must check from now on. */
    if (enabled != 0 && guards.is_off && xtc__guards_are(XTC__GUARDS_ARE_FIXED)) {
        XTC_POKE(&xtc__guard_mode, XTC__GUARDS_MOVE);
    }
    XTC_POKE(&guards.is_off, enabled == 0);
    guards_unlock();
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

/* The caller holds the lock, as for each static function from here on. */
static bool guards_make_set(void) {
    size_t limit = guards.forced_limit != 0 ? guards.forced_limit : xtc__mappings_max();
    size_t page = xtc__page_size();

    limit /= GUARDS_LIMIT_DIVISOR;
    guards.total_max = limit < GUARDS_MAX ? (uint32_t)limit : GUARDS_MAX;
    guards.fixed_max = guards.total_max / GUARDS_FIXED_DIVISOR;
    /* Over any number of forks, the inherited guards add up to at most twice the first limit. */
    guards.movable = xtc__pages_map((size_t)3 * guards.total_max * sizeof *guards.movable);
    if (guards.movable == NULL) {
        return false;
    }
    guards.spare = xtc__pages_map((2 * GUARDS_SPARE + 1) * page);
    while (guards.spare != NULL && guards.n_spare < GUARDS_SPARE &&
           xtc__guard_protect(guards.spare + (2 * guards.n_spare + 1) * page, page) == 0) {
        guards.n_spare++;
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

/* Returns 0 or an errno. */
static int guards_protect(struct guarded_stack stack) {
    return xtc__guard_protect(stack.top - xtc__stack_stride(stack.size_class),
                              xtc__stack_guard_bytes(stack.size_class));
}

/* If this fails, the guard stays where it is, which costs mappings and nothing else. */
static void guards_unprotect(struct guarded_stack stack) {
    (void)xtc__guard_unprotect(stack.top - xtc__stack_stride(stack.size_class),
                               xtc__stack_guard_bytes(stack.size_class));
}

/* Closes the gap that a removed guard leaves in the array. */
static void guards_vacate(uint32_t index) {
    uint32_t last = guards.n_inherited + --guards.n_movable;

    if (index != last) {
        guards.movable[index] = guards.movable[last];
        guards_mark(guards.movable[index].top, index + 1);
    }
}

static bool guards_may_be_running(const struct xtc__stack_head *head) {
    for (const struct xtc__guard_hazard *at = guards.hazards; at != NULL; at = at->next) {
        if (__atomic_load_n(&at->head, __ATOMIC_SEQ_CST) == head) {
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
        uint32_t index = guards.n_inherited + (first + i) % guards.n_movable;
        struct guarded_stack victim = guards.movable[index];

        guards_mark(victim.top, XTC__GUARD_NONE);
        if (!guards_may_be_running(xtc__stack_head_of(victim.top))) {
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
 * guards are fixed, so that there are some to move. Spare mappings go two at a time, or the rest of
 * the program could take them.
 */
static bool guards_make_room(void) {
    size_t page = xtc__page_size();

    guards.fixed_max = 0;
    if (guards.n_spare == 0) {
        return guards_evict();
    }
    xtc__pages_unmap(guards.spare + (2 * --guards.n_spare + 1) * page, 2 * page);
    return true;
}

static bool guards_protect_somehow(struct guarded_stack stack) {
    int errnum = guards_protect(stack);

    for (int i = 0; errnum == ENOMEM && i < GUARDS_RETRIES_MAX && guards_make_room(); i++) {
        errnum = guards_protect(stack);
    }
    return errnum == 0;
}

/* Returns false if the stack has to go without a guard. */
static bool guards_install(struct guarded_stack stack) {
    bool has_room = guards.n_fixed + guards.n_movable < guards.total_max || guards_evict();
    bool is_protected = has_room && guards_protect_somehow(stack);

    if (is_protected && guards.n_fixed < guards.fixed_max) {
        guards.n_fixed++;
        guards_mark(stack.top, XTC__GUARD_FIXED);
        return true;
    }
    if (!xtc__guards_are(XTC__GUARDS_MOVE)) {
        XTC_POKE(&xtc__guard_mode, XTC__GUARDS_MOVE);
    }
    if (is_protected) {
        uint32_t index = guards.n_inherited + guards.n_movable++;

        guards.movable[index] = stack;
        guards_mark(stack.top, index + 1);
    }
    return is_protected;
}

void xtc__guard_install(struct xtc__guard_hazard *hazard, unsigned size_class, char *top) {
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
            guards.n_fixed -= guards.n_fixed != 0; /* it may be from before a fork */
        } else if (guard > guards.n_inherited) {
            guards_vacate(guard - 1);
        }
    }
    guards_unlock();
}
