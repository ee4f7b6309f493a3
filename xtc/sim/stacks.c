#include "xtc/sim/stacks.h"

#include <errno.h>
#include <xtc_sim.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/os/pages.h"

enum { SIM_STACK_GUARD_BYTES = 64 << 10, SIM_STACKS_KEPT = 32 };

/*
 * The spare stacks of each simulation number. Only that simulation uses them, so no lock is needed.
 */
static struct sim_stack_store {
    char *bottoms[SIM_STACKS_KEPT];
    int count;
} sim_stack_stores[XTC_SIM_OPEN_MAX];

char *xtc__sim_stack_take(int sim_number) {
    struct sim_stack_store *store = &sim_stack_stores[sim_number];
    char *start;
    int errnum;

    if (store->count != 0) {
        return store->bottoms[--store->count];
    }
    if ((start = xtc__pages_map(SIM_STACK_GUARD_BYTES + XTC__SIM_STACK_BYTES)) == NULL) {
        return NULL;
    }
    if ((errnum = xtc__guard_protect(start, SIM_STACK_GUARD_BYTES)) != 0) {
        xtc__pages_unmap(start, SIM_STACK_GUARD_BYTES + XTC__SIM_STACK_BYTES);
        errno = errnum;
        return NULL;
    }
    xtc__valgrind_add_stack(start + SIM_STACK_GUARD_BYTES, XTC__SIM_STACK_BYTES);
    return start + SIM_STACK_GUARD_BYTES;
}

void xtc__sim_stack_give(int sim_number, char *bottom) {
    struct sim_stack_store *store = &sim_stack_stores[sim_number];

    if (store->count < SIM_STACKS_KEPT) {
        store->bottoms[store->count++] = bottom;
    } else {
        xtc__pages_unmap(bottom - SIM_STACK_GUARD_BYTES,
                         SIM_STACK_GUARD_BYTES + XTC__SIM_STACK_BYTES);
    }
}
