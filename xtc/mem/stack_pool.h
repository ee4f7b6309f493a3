/*
 * The process-wide side of stacks: arenas, guards, and the stacks that no thread holds.
 *
 * For each class, capacity is never below the number of reservations, and every stack outside the
 * pool is covered by one. So whoever has a reservation and no stack finds one here.
 */
#ifndef XTC_MEM_STACK_POOL_H
#define XTC_MEM_STACK_POOL_H

#include "xtc/mem/magazine.h"

XTC_BEGIN_DECLS

/* A warm stack is linked through its last bytes. */
static inline struct xtc__free *xtc__stack_link_of(char *top) {
    return (struct xtc__free *)(void *)top - 1;
}

static inline char *xtc__stack_top_of(struct xtc__free *link) {
    return (char *)(link + 1);
}

/* Makes from 1 to `wanted` reservations and returns how many. `call` may be NULL. */
int xtc__stack_pool_reserve(const char *call, unsigned size_class, uint32_t wanted);

char *xtc__stack_pool_take(unsigned size_class);

/* Takes back a list of stacks, and `n_reservations`, which include theirs. */
void xtc__stack_pool_give(unsigned size_class, struct xtc__free *list, uint32_t n_reservations);

/* Between these no stack is unmapped, so one that a fiber had at the first can be read. */
void xtc__stack_pool_freeze(void);
void xtc__stack_pool_thaw(void);

XTC_END_DECLS

#endif
