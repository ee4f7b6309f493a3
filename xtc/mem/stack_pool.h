/*
 * The program-wide side of stacks: the arenas that they are carved from, their guard regions, and
 * the stacks that no thread has. A free stack is *warm* if its pages are still resident, and *cold*
 * if they have never been touched or have been given back to the system.
 *
 * For each class, the number of stacks is never below the number of reservations, and every stack
 * outside the pool is covered by a reservation. So a caller that has a reservation and no stack
 * always finds one here.
 */
#ifndef XTC_MEM_STACK_POOL_H
#define XTC_MEM_STACK_POOL_H

#include "platforms/os/pages.h"
#include "xtc/mem/stack.h"

/* A warm stack's free-list link lies between the two highest places that its head can have. */
static inline struct xtc__free *xtc__stack_link_of(char *top) {
    return (struct xtc__free *)(void *)(top - sizeof(struct xtc__stack_head)) - 1;
}

static inline char *xtc__stack_top_of(struct xtc__free *link) {
    return (char *)(link + 1) + sizeof(struct xtc__stack_head);
}

/*
 * The distance from one stack to the next: a guard, then whole pages of stack. It is an odd number
 * of pages, so that the tops of the stacks spread over all the sets of the TLB. With an even
 * number, a switch among 1,000 fibers takes nearly twice as long.
 */
static inline size_t xtc__stack_stride(unsigned size_class) {
    size_t page = xtc__page_size();
    size_t n_pages = (XTC__STACK_GUARD_BYTES + xtc__stack_bytes(size_class) + page - 1) / page;

    return (n_pages | 1) * page;
}

/*
 * Returns the guard's size: the whole pages of a stride that are not stack. That is
 * XTC__STACK_GUARD_BYTES, or one page more.
 */
static inline size_t xtc__stack_guard_bytes(unsigned size_class) {
    return (xtc__stack_stride(size_class) - xtc__stack_bytes(size_class)) & ~(xtc__page_size() - 1);
}

/*
 * Makes from 1 to `wanted` reservations and returns how many, or a negative error code. A failure
 * sets the last error of `call`, unless that is NULL.
 */
int xtc__stack_pool_reserve(const char *call, unsigned size_class, uint32_t wanted);

/* Takes a stack for the caller's reservation. Returns NULL if its guard cannot be installed. */
char *xtc__stack_pool_take(unsigned size_class);

/*
 * Returns a list of stacks, which may be empty, to the pool and releases `n_reservations`. That
 * number includes one reservation for each stack in the list. If the pool has enough warm stacks,
 * these are made cold: at once, or with `can_wait` by the next trim.
 */
void xtc__stack_pool_give(unsigned size_class, struct xtc__free *list, uint32_t n_reservations,
                          bool can_wait);

#endif
