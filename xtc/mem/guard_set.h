/*
 * The guards of stacks on a system without guard regions. There a guard is made with mprotect() and
 * costs two mappings, of which a program may have only some tens of thousands. Only a stack that is
 * running can overflow, so only a bounded set of stacks has a guard at any time.
 *
 * The first few thousand guards are *fixed*: they stay until their stack's memory goes back to the
 * system, and cost a switch nothing. The rest are *movable*. When the set is full, a stack that is
 * about to run takes the guard of a random other stack. Unlike "least recently used", that needs no
 * bookkeeping at a switch, and does not fail on every resume once one stack too many takes turns.
 *
 * A running stack must not lose its guard. So each loop has a hazard pointer:
 *
 *   to run a stack                           to take its guard, under the set's lock
 *   --------------                           ---------------------------------------
 *   store the stack in the hazard pointer    store NONE in the stack's `guard`
 *   load its `guard`; if that is NONE,       load all hazard pointers; if one has the stack,
 *     take the lock and get one                put `guard` back and choose again
 *
 * All four accesses are sequentially consistent, so at least one side sees the other's store. The
 * stack that a loop is leaving is unprotected for the rest of that switch. That is harmless, since
 * the 64 KiB where its guard was are still its own.
 *
 * This header avoids XTC_LOAD() and its kin. Those are switch points in the scheduler, which
 * includes it, and what the set does must not steer a simulation.
 */
#ifndef XTC_MEM_GUARD_SET_H
#define XTC_MEM_GUARD_SET_H

#include "xtc/mem/stack.h"

XTC_BEGIN_DECLS

/* Values of xtc__stack_head.guard. Any other is 1 more than the index of a movable guard. */
#define XTC__GUARD_NONE UINT32_C(0)
#define XTC__GUARD_FIXED UINT32_MAX

/* The mode only ever changes to a later one. */
enum xtc__guard_mode {
    XTC__GUARDS_UNKNOWN,
    XTC__GUARDS_ARE_REGIONS, /* the set is not used */
    XTC__GUARDS_ARE_FIXED,   /* a stack needs xtc__guard_hold() when a fiber takes it */
    XTC__GUARDS_MOVE,        /* it needs that whenever it is about to run */
};

/* Atomic. A relaxed load will do, since whoever is handed a stack has synchronised with its giver.
 */
extern XTC_HIDDEN uint8_t xtc__guard_mode;

static inline bool xtc__guards_are(enum xtc__guard_mode mode) {
    return XTC_PEEK(&xtc__guard_mode) == mode;
}

static inline bool xtc__guards_need_mappings(void) {
    return XTC_PEEK(&xtc__guard_mode) >= XTC__GUARDS_ARE_FIXED;
}

/* A loop's hazard pointer. It starts as zeroes, and its memory must never be freed. */
struct xtc__guard_hazard {
    const struct xtc__stack_head *head; /* atomic */
    struct xtc__guard_hazard *next;     /* protected by the set's lock */
    bool is_listed;                     /* only the loop's thread uses this */
};

/*
 * Chooses the mode, and makes the set if it is needed. Call it before the first stack is made, and
 * with no lock held. Returns false if there is no memory for the set.
 */
bool xtc__guard_set_prepare(void);

/*
 * Keeps a stack's guard where it is until the next call with `hazard`. If this returns false, the
 * stack may have none, and the caller must call xtc__guard_install().
 */
static inline bool xtc__guard_hold(struct xtc__guard_hazard *hazard,
                                   const struct xtc__stack_head *head) {
    if (XTC_PEEK(&head->guard) == XTC__GUARD_FIXED) {
        return true;
    }
    (void)__atomic_exchange_n(&hazard->head, head, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&head->guard, __ATOMIC_SEQ_CST) != XTC__GUARD_NONE && hazard->is_listed;
}

/*
 * Gives a stack a guard unless it has one. The stack must have been written to. Linux joins the
 * parts of a mapping again, when a guard goes, only if it had been written to before it was split.
 */
void xtc__guard_install(struct xtc__guard_hazard *hazard, unsigned size_class, char *top);

/* Removes the guard of a free stack, if it has one. Call it before its memory is discarded. */
void xtc__guard_remove(unsigned size_class, char *top);

/*
 * For tests: act as on a kernel with no guard regions and, unless `max_map_count` is 0, with that
 * limit on mappings. Call it before the first spawn.
 */
void xtc__guards_force_mprotect(size_t max_map_count);

XTC_END_DECLS

#endif
