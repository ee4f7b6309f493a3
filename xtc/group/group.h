/*
 * A group: an owner, its children, and the spawners that wait for a place.
 *
 * Each child has a *place* from before its spawn until its end. The join ends when no place is
 * taken. Whoever sees that happen closes the group, under its lock, by clearing `live_token`; only
 * then does the owner free it. So a group exists for as long as a caller is its owner or has a
 * place. Anyone else must lock it and check the token, which is always safe because a group is a
 * slot.
 *
 * A child that ends hands its place straight to the first waiting spawner, if there is one.
 */
#ifndef XTC_GROUP_GROUP_H
#define XTC_GROUP_GROUP_H

#include <xtc_group.h>

#include "xtc/lock/waitq.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/locals.h"

/* The top bits of a group's token. No other token and no address has them. */
enum { XTC__GROUP_TOKEN_TAG = 0x2003 };

/* The verdicts of a spawner that has waited. */
enum { XTC__GROUP_HAS_PLACE = 1, XTC__GROUP_CANCELLED };

/* The queue's lock protects the fields that have no note. tools/gdb reads this struct. */
struct xtc__group {
    struct xtc__slot slot;
    struct xtc__waitq queue;    /* its sleepers are the spawners that wait for a place */
    uint64_t live_token;        /* atomic: the slot's token until the group is closed, and then 0 */
    struct xtc__list running;   /* the children that no cancel has reached */
    struct xtc__list cancelled; /* the others */
    size_t n_places;
    size_t n_children_waiting; /* sleepers that are children, and so keep a place while they wait */
    struct xtc__waiter *joiner;
    int result;
    char *cause;   /* the text for a result other than 0, or NULL */
    uint64_t kill; /* atomic: what a cancel kills each child with, or 0 until then */

    /* These two are atomic, and guide the placing of children on loops. */
    size_t n_started;             /* children that have started and not ended */
    struct xtc__task *last_moved; /* the latest child that was sent to another loop */

    /* These are set at creation and never changed. */
    xtc_pid_t owner; /* also read atomically, through a token that may be stale */
    struct xtc_loop *loop;
    struct xtc__child_opts child_opts; /* owns its copy of the name */
    size_t limit;
    void *server; /* whose handlers these are, or whose handler is above them; or NULL */
    bool keep_going;
    bool spreads; /* children may run on any loop of the executor */

    struct xtc__list in_owner; /* only the owner touches it */
};

/* One child. It is the argument of the child's task. */
struct xtc__group_child {
    struct xtc__list link; /* in `running` or `cancelled`, and protected by the group's lock */
    struct xtc__group *group;
    xtc_pid_t pid;
    int (*fn)(void *arg);
    void *arg;
    int64_t deadline_ns;
    struct xtc__span *span; /* what its spawner has lent it, until it starts; or NULL */
    int result;
    bool is_counted; /* in the group's `n_started` */
};

extern XTC_HIDDEN const struct xtc__fiber_class xtc__group_child_class;

/* Returns the slot that a token names, even if it is stale, or NULL if it was never a group. */
static inline struct xtc__group *xtc__group_find(uint64_t token) {
    return XTC_LIKELY(token >> XTC__TOKEN_TAG_SHIFT == XTC__GROUP_TOKEN_TAG)
               ? (struct xtc__group *)xtc__slot_find(XTC__SLOTS_GROUPS, sizeof(struct xtc__group),
                                                     token)
               : NULL;
}

/* Whether the token is live and `task`, which may be NULL, is its owner. It needs no lock. */
static inline bool xtc__group_is_owned_by(const struct xtc__group *group, uint64_t token,
                                          const struct xtc__task *task) {
    return task != NULL && XTC_LOAD(&group->live_token, ACQUIRE) == token &&
           XTC_PEEK(&group->owner) == task->id;
}

/* Whether `task`, which is the running one or NULL, is a child of the group. */
static inline bool xtc__group_has_child(const struct xtc__group *group,
                                        const struct xtc__task *task) {
    return task != NULL && (task->scope & XTC__SCOPE_GROUP) != 0 &&
           ((const struct xtc__group_child *)task->arg)->group == group;
}

/*
 * Notes that the owner's frames, from the caller's upwards, may be lent to a child. It must be
 * inlined into a public call, whose own frame lies below all of those.
 */
XTC_INLINE void xtc__group_lend_stack(struct xtc__locals *locals) {
    char *frame = (char *)__builtin_frame_address(0);

    if (locals->lent_from == NULL || (uintptr_t)frame < (uintptr_t)locals->lent_from) {
        locals->lent_from = frame;
    }
}

/* Sets the last error of `call` to say that the token is no live group. Returns XTC_E_INVAL. */
int xtc__group_fail_stale(const char *call);

/*
 * Refuses new children, and kills the present ones with `kill`. Call it with the group's lock,
 * which it releases. The group may be gone by the time it returns.
 */
void xtc__group_cancel(struct xtc__group *group, uint64_t kill);

/* Returns the `server` of the group whose child the running `task` is, or NULL. */
static inline void *xtc__group_server_of(const struct xtc__task *task) {
    return task != NULL && (task->scope & XTC__SCOPE_GROUP) != 0
               ? ((const struct xtc__group_child *)task->arg)->group->server
               : NULL;
}

/*
 * xtc_group_spawn() in steps, for an owner who is the group's only spawner. It waits until a place
 * is free, and later makes a child on `loop`. That does not run until xtc__proc_start().
 */
int xtc__group_await_room(const char *call, struct xtc__group *group);
int xtc__group_make_child(const char *call, uintptr_t site, struct xtc__group *group,
                          struct xtc_loop *loop, const char *name, int (*fn)(void *arg), void *arg,
                          struct xtc__proc **out);

/* The `describe` function of a join, and of a wait for a place. */
bool xtc__group_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out);

#endif
