/*
 * A wait queue whose grants can be taken back. Without that, a lock or a semaphore's units could be
 * granted to a waiter whose loop is held, and the waiters of all other loops would be stuck too.
 *
 * A waiter in such a queue is a *contender*. Contenders are kept in one *group* for each *place*
 * where they run: a loop for pinned fibers, an executor for migratable fibers, or NULL for all
 * plain threads. The groups are linked into the wait queue's `sleepers`. Each contender has a
 * ticket number, which gives the order of arrival across the groups. A group is stored inside one
 * of its contenders, the *leader*, and moves to another when the leader leaves.
 *
 * The primitive makes an *offer* to the first contender, which accepts it by running and leaving
 * the queue. Meanwhile the leaders of the other groups sleep with a timer. If an offer is not
 * accepted within a grace period, one of those leaders takes it back and marks its group as
 * *stalled*. The primitive then passes over that group until one of its contenders runs. They keep
 * their tickets, and a contender's grace period doubles each time it is passed over, so even one on
 * a slow loop is served in the end.
 *
 * While there is only one group, no timer is set and the clock is not read. Every function here
 * must be called with the wait queue's lock held.
 */
#ifndef XTC_LOCK_HANDOFF_H
#define XTC_LOCK_HANDOFF_H

#include "xtc/lock/waitq.h"

enum xtc__contender_state {
    XTC__CONTENDER_WAITING,
    XTC__CONTENDER_OFFERED,  /* it has been woken with a result that can still be taken back */
    XTC__CONTENDER_FINISHED, /* it has been woken with a result that is final */
    XTC__CONTENDER_STATES,
};

struct xtc__wait_group {
    struct xtc__list in_queue;
    struct xtc__list members[XTC__CONTENDER_STATES]; /* a list for each state, oldest first */
    const void *place;
    uint64_t last_ticket;
    int64_t noticed_ns; /* when another group first saw an unaccepted offer here, or XTC_NEVER */
    bool is_stalled;
    bool has_check_timer; /* its leader sleeps with a timer, to check the other groups' offers */
};

/*
 * A waiter in a handoff queue. It lives on the stack of the fiber or thread that waits, and may be
 * the first member of a larger struct.
 */
struct xtc__contender {
    struct xtc__sleeper sleeper; /* its verdict is 0 only while it is asleep and needs a wake */
    struct xtc__list in_group;
    const void *place;
    uint64_t ticket;
    uint8_t state;    /* an enum xtc__contender_state */
    uint8_t result;   /* a value that the primitive defines; meaningless in the waiting state */
    uint8_t n_passed; /* how often it has been passed over; set it before xtc__handoff_join() */
    struct xtc__wait_group group; /* used only in a leader */
};

/* What a primitive provides. Both functions are called with the queue's lock held. */
struct xtc__handoff_rules {
    /* Makes all the offers that are possible now, and then calls xtc__handoff_alert(). */
    void (*serve)(struct xtc__waitq *queue, struct xtc__wake_list *wakes);
    /*
     * Undoes the offer to a contender, which has just been put back in the waiting state. It is
     * NULL for a primitive that makes no offers.
     */
    void (*take_back)(struct xtc__waitq *queue, struct xtc__contender *contender,
                      struct xtc__wake_list *wakes);
};

static inline struct xtc__wait_group *xtc__wait_group_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__wait_group, in_queue);
}

static inline struct xtc__contender *xtc__contender_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__contender, in_group);
}

/* Returns the group of a contender, which must be in the queue. */
static inline struct xtc__wait_group *xtc__wait_group_of(struct xtc__waitq *queue,
                                                         const struct xtc__contender *contender) {
    struct xtc__list *link = queue->sleepers.next;

    while (XTC_UNLIKELY(xtc__wait_group_at(link)->place != contender->place)) {
        link = link->next;
    }
    return xtc__wait_group_at(link);
}

static inline bool xtc__handoff_has_several_groups(const struct xtc__waitq *queue) {
    return XTC_UNLIKELY(queue->sleepers.next != queue->sleepers.prev);
}

/* Adds the caller to the queue. Its waiter must have been set up with xtc__waiter_init(). */
void xtc__handoff_join(struct xtc__waitq *queue, struct xtc__contender *self);

/*
 * Sleeps until the caller has an offer or a final result, and returns XTC_OK; or returns a failure
 * of xtc__wait(). Either way the lock is held again, and the caller is still in the queue.
 */
int xtc__handoff_wait(struct xtc__waitq *queue, struct xtc__contender *self,
                      const struct xtc__handoff_rules *rules, int64_t deadline_ns);

/* Moves a group out of its departing leader, or removes the group if it has nobody left. */
void xtc__handoff_change_leader(struct xtc__wait_group *group);

/*
 * Takes the caller out of the queue. If other offers may be open, the caller must then serve the
 * queue or call xtc__handoff_alert(), so that the group's new leader starts to check them.
 */
static inline void xtc__handoff_leave(struct xtc__waitq *queue, struct xtc__contender *self) {
    xtc__list_remove(&self->in_group);
    if (xtc__wait_group_of(queue, self) == &self->group) {
        xtc__handoff_change_leader(&self->group);
    }
}

/* Returns the oldest contender that is waiting and is not in a stalled group, or NULL. */
static inline struct xtc__contender *xtc__handoff_first(struct xtc__waitq *queue) {
    struct xtc__contender *first = NULL;

    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *group = xtc__wait_group_at(link);
        struct xtc__list *waiting = &group->members[XTC__CONTENDER_WAITING];

        if (!group->is_stalled && !xtc__list_empty(waiting) &&
            (first == NULL || xtc__contender_at(waiting->next)->ticket < first->ticket)) {
            first = xtc__contender_at(waiting->next);
        }
    }
    return first;
}

/*
 * Gives a waiting contender a result, which `state` makes either an offer or final. The contender
 * goes on the wake list unless it is awake already.
 */
static inline void xtc__handoff_give(struct xtc__waitq *queue, struct xtc__contender *contender,
                                     enum xtc__contender_state state, unsigned result,
                                     struct xtc__wake_list *wakes) {
    XTC_ASSERT(contender->state == XTC__CONTENDER_WAITING && state != XTC__CONTENDER_WAITING);
    xtc__list_remove(&contender->in_group);
    xtc__list_append(&xtc__wait_group_of(queue, contender)->members[state], &contender->in_group);
    contender->state = (uint8_t)state;
    contender->result = (uint8_t)result;
    if (contender->sleeper.verdict == 0) {
        xtc__wake_list_add(wakes, &contender->sleeper, 1);
    }
}

/* Puts a contender that has an offer back in the waiting state, at the front of its group. */
static inline void xtc__handoff_requeue(struct xtc__waitq *queue,
                                        struct xtc__contender *contender) {
    XTC_ASSERT(contender->state == XTC__CONTENDER_OFFERED);
    xtc__list_remove(&contender->in_group);
    xtc__list_append(xtc__wait_group_of(queue, contender)->members[XTC__CONTENDER_WAITING].next,
                     &contender->in_group);
    contender->state = XTC__CONTENDER_WAITING;
}

/*
 * Gives a final result to every waiting contender, except those for which `spares` returns true.
 * `spares` may be NULL.
 */
void xtc__handoff_finish_all(struct xtc__waitq *queue, unsigned result,
                             bool (*spares)(const struct xtc__contender *),
                             struct xtc__wake_list *wakes);

/*
 * Puts on the wake list each leader that sleeps without a timer although another group has an open
 * offer. When it runs, it sets a timer to check that offer.
 */
void xtc__handoff_alert_leaders(struct xtc__waitq *queue, struct xtc__wake_list *wakes);

/* Calls xtc__handoff_alert_leaders(), unless there is only one group. */
static inline void xtc__handoff_alert(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    if (xtc__handoff_has_several_groups(queue)) {
        xtc__handoff_alert_leaders(queue, wakes);
    }
}

/*
 * Takes back overdue offers, as a leader would. A caller that fails without waiting calls this,
 * since there may be no leader in another group to do it.
 */
void xtc__handoff_poll(struct xtc__waitq *queue, const struct xtc__handoff_rules *rules,
                       struct xtc__wake_list *wakes);

/*
 * Returns true if the contender should get no offer, because its group is stalled and its grace
 * period has run out. That counts as passing it over, and so doubles its grace period.
 */
bool xtc__handoff_pass_over(struct xtc__waitq *queue, struct xtc__contender *contender);

#endif
