#include "xtc/lock/holder.h"

#include <errno.h>

#include "xtc/lock/lock.h"
#include "xtc/mem/block.h"

/* Releases a holder's locks and frees its record. It runs in the task or thread that is ending. */
static void holder_release(struct xtc__finalizer *finalizer) {
    struct xtc__holder *holder = (struct xtc__holder *)finalizer;
    const struct xtc__task *task = xtc__current();

    while (!xtc__list_empty(&holder->held)) {
        xtc__lock_abandon(XTC_CONTAINER_OF(holder->held.prev, struct xtc__hold, in_holder), task);
    }
    while (holder->spare != NULL) {
        struct xtc__hold *hold = holder->spare;

        holder->spare = (struct xtc__hold *)(void *)hold->in_holder.next;
        xtc_free(hold);
    }
    xtc_free(holder);
}

/* Returns the address of the pointer to the caller's record, or NULL if there is no memory. */
static struct xtc__finalizer **holder_place(const char *call, struct xtc__task *task) {
    struct xtc__thread *thread = xtc__this_thread();

    if (task != NULL) {
        return xtc__locals_of(call, task) != NULL ? &task->locals->locks : NULL;
    }
    if (!xtc__thread_hook_exit(thread)) {
        (void)xtc__mem_fail(call, sizeof(struct xtc__holder), ENOMEM);
        return NULL;
    }
    return &thread->locks;
}

XTC_NOINLINE struct xtc__holder *xtc__holder_restock(const char *call, struct xtc__task *task) {
    struct xtc__finalizer **place = holder_place(call, task);
    struct xtc__hold *hold;

    if (place != NULL && *place == NULL) {
        struct xtc__holder *holder = xtc__alloc(call, sizeof *holder);

        if (holder != NULL) {
            *holder = (struct xtc__holder){.finalizer.run = holder_release,
                                           .task_id = task != NULL ? task->id : 0,
                                           .is_proc = task != NULL && task->kind == XTC__TASK_PROC};
            xtc__list_init(&holder->held);
        }
        *place = (struct xtc__finalizer *)holder;
    }
    hold = place != NULL && *place != NULL ? xtc__alloc(call, sizeof *hold) : NULL;
    if (hold == NULL) {
        return NULL;
    }
    hold->holder = (struct xtc__holder *)*place;
    xtc__holder_add_spare(hold->holder, hold);
    return hold->holder;
}
