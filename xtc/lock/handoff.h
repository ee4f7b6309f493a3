/*
 * A wait queue that can take back what it has offered, so that a waiter whose loop is held does not
 * keep a lock, or a semaphore's units, from the waiters of other loops.
 *
 * Waiters are kept in one *group* for each place where they run: a loop, an executor for migratable
 * fibers, or NULL for all plain threads. The groups are linked into the wait queue's `sleepers`,
 * and tickets give the order of arrival across them. A group is stored in one of its members, the
 * *leader*, and moves to another when that one leaves.
 *
 * A primitive makes an *offer* to the first waiter, which accepts it by running and leaving the
 * queue. Meanwhile the leaders of the other groups sleep with a timer. If an offer stays open for
 * the whole grace period, a leader takes it back and marks that group *stalled*. The primitive then
 * passes over the group until one of its members runs. They keep their tickets, and a waiter's
 * grace doubles each time it is passed over, so one on a slow loop is served in the end.
 *
 * With a single group none of this costs a timer or a clock read. Every function here needs the
 * wait queue's lock.
 */
#ifndef XTC_LOCK_HANDOFF_H
#define XTC_LOCK_HANDOFF_H

#include "xtc/lock/waitq.h"

XTC_BEGIN_DECLS

enum xtc__contender_state {
    XTC__CONTENDER_WAITING,
    XTC__CONTENDER_OFFERED,  /* it has been woken with a result that can still be taken back */
    XTC__CONTENDER_FINISHED, /* it has been woken with a result that is final */
    XTC__CONTENDER_STATES,
};

struct xtc__wait_group {
    struct xtc__list in_queue;
    struct xtc__list members[XTC__CONTENDER_STATES]; /* by state, oldest first */
    const void *place;
    uint64_t last_ticket;
    int64_t noticed_ns; /* when another group first saw its open offer, or XTC_NEVER */
    bool is_stalled;
    bool is_watching; /* its leader sleeps with a timer, to look at the other groups */
};

/* A waiter. It lives on the waiter's own stack, perhaps as the first member of something larger. */
struct xtc__contender {
    struct xtc__sleeper sleeper; /* its verdict is 0 only while it sleeps and needs a wake */
    struct xtc__list in_group;
    const void *place;
    uint64_t ticket;
    uint8_t state;    /* an enum xtc__contender_state */
    uint8_t result;   /* the primitive's to choose; it means nothing in the waiting state */
    uint8_t n_passed; /* how often it has been passed over; the caller sets it before the join */
    struct xtc__wait_group group; /* used only in a leader */
};

struct xtc__handoff_rules {
    /* Makes all the offers that are possible now, and ends with xtc__handoff_alert(). */
    void (*serve)(struct xtc__waitq *queue, struct xtc__wake_list *wakes);
    /* Undoes the offer to a contender, which is waiting again. NULL if no offers are made. */
    void (*take_back)(struct xtc__waitq *queue, struct xtc__contender *contender,
                      struct xtc__wake_list *wakes);
};

static inline struct xtc__wait_group *xtc__wait_group_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__wait_group, in_queue);
}

static inline struct xtc__contender *xtc__contender_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__contender, in_group);
}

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

/* Queues the caller, whose waiter has been set up with xtc__waiter_init(). */
void xtc__handoff_join(struct xtc__waitq *queue, struct xtc__contender *self);

/*
 * Sleeps until the caller has a result (XTC_OK), or fails as xtc__waitq_sleep() does. It returns
 * with the lock held and the caller still in the queue.
 */
int xtc__handoff_wait(struct xtc__waitq *queue, struct xtc__contender *self,
                      const struct xtc__handoff_rules *rules, int64_t deadline_ns);

void xtc__handoff_change_leader(struct xtc__wait_group *group);

/* The caller then serves the queue, which also alerts a new leader. */
static inline void xtc__handoff_leave(struct xtc__waitq *queue, struct xtc__contender *self) {
    xtc__list_remove(&self->in_group);
    if (xtc__wait_group_of(queue, self) == &self->group) {
        xtc__handoff_change_leader(&self->group);
    }
}

/* The oldest contender that is waiting and is not in a stalled group, or NULL. */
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

/* Gives a contender a result, as an offer or for good, and picks it unless it is awake already. */
static inline void xtc__handoff_give(struct xtc__waitq *queue, struct xtc__contender *contender,
                                     enum xtc__contender_state state, unsigned result,
                                     struct xtc__wake_list *wakes) {
    xtc__list_remove(&contender->in_group);
    xtc__list_append(&xtc__wait_group_of(queue, contender)->members[state], &contender->in_group);
    contender->state = (uint8_t)state;
    contender->result = (uint8_t)result;
    if (contender->sleeper.verdict == 0) {
        xtc__wake_list_add(wakes, &contender->sleeper, 1);
    }
}

/* Puts a contender that has an offer back in front of those that wait in its group. */
static inline void xtc__handoff_requeue(struct xtc__waitq *queue,
                                        struct xtc__contender *contender) {
    xtc__list_remove(&contender->in_group);
    xtc__list_append(xtc__wait_group_of(queue, contender)->members[XTC__CONTENDER_WAITING].next,
                     &contender->in_group);
    contender->state = XTC__CONTENDER_WAITING;
}

/* Gives a final result to each waiting contender, but for any that `spares`, which may be NULL. */
void xtc__handoff_finish_all(struct xtc__waitq *queue, unsigned result,
                             bool (*spares)(const struct xtc__contender *),
                             struct xtc__wake_list *wakes);

void xtc__handoff_alert_leaders(struct xtc__waitq *queue, struct xtc__wake_list *wakes);

/* Picks each leader that should be watching another group's offer and is not. */
static inline void xtc__handoff_alert(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    if (xtc__handoff_has_several_groups(queue)) {
        xtc__handoff_alert_leaders(queue, wakes);
    }
}

/* For a caller that gives up without waiting: takes back overdue offers, as a leader would. */
void xtc__handoff_poll(struct xtc__waitq *queue, const struct xtc__handoff_rules *rules,
                       struct xtc__wake_list *wakes);

/* Whether a contender's group has been stalled for its whole grace. That counts as a pass. */
bool xtc__handoff_pass_over(struct xtc__waitq *queue, struct xtc__contender *contender);

XTC_END_DECLS

#endif
