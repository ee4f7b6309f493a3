#include "xtc/lock/handoff.h"

/*
 * How long a contender has to accept an offer, before any doubling. It is long enough for a loop
 * that is merely busy to run the contender, so that the order of arrival is seldom upset.
 */
#define HANDOFF_GRACE_NS (4 * XTC_MS)

enum { HANDOFF_DOUBLINGS_MAX = 20 };

static const void *handoff_place_of(const struct xtc__task *task) {
    if (task == NULL) {
        return NULL;
    }
    return task->migratable ? (const void *)task->home->exec : (const void *)XTC_PEEK(&task->loop);
}

void xtc__handoff_join(struct xtc__waitq *queue, struct xtc__contender *self) {
    const void *place = handoff_place_of(self->sleeper.waiter.task);
    struct xtc__wait_group *group = NULL;
    uint64_t ticket = 0;

    XTC_ASSERT(XTC_PEEK(&queue->lock.held) != 0);
    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *other = xtc__wait_group_at(link);

        ticket = other->last_ticket > ticket ? other->last_ticket : ticket;
        group = other->place == place ? other : group;
    }
    if (group == NULL) {
        group = &self->group;
        for (int state = 0; state < XTC__CONTENDER_STATES; state++) {
            xtc__list_init(&group->members[state]);
        }
        group->place = place;
        group->noticed_ns = XTC_NEVER;
        group->is_stalled = false;
        group->has_check_timer = false;
        xtc__list_append(&queue->sleepers, &group->in_queue);
    }
    self->sleeper.verdict = 1; /* the caller is awake, so it must not be put on a wake list */
    self->place = place;
    self->ticket = group->last_ticket = ticket + 1;
    self->state = XTC__CONTENDER_WAITING;
    xtc__list_append(&group->members[XTC__CONTENDER_WAITING], &self->in_group);
}

/* Puts the node `to` in the place of `from`, which may be the head of a list. */
static void handoff_move_node(struct xtc__list *to, struct xtc__list *from) {
    xtc__list_append(from, to);
    xtc__list_remove(from);
}

/* The newest contender becomes the leader. It is likely to stay longest, so moves are rare. */
void xtc__handoff_change_leader(struct xtc__wait_group *group) {
    struct xtc__list *members = group->members;
    struct xtc__wait_group *moved;

    while (xtc__list_empty(members)) {
        if (++members == group->members + XTC__CONTENDER_STATES) {
            xtc__list_remove(&group->in_queue);
            return;
        }
    }
    moved = &xtc__contender_at(members->prev)->group;
    *moved = *group;
    moved->has_check_timer = false;
    handoff_move_node(&moved->in_queue, &group->in_queue);
    for (int state = 0; state < XTC__CONTENDER_STATES; state++) {
        handoff_move_node(&moved->members[state], &group->members[state]);
    }
}

void xtc__handoff_finish_all(struct xtc__waitq *queue, unsigned result,
                             bool (*spares)(const struct xtc__contender *),
                             struct xtc__wake_list *wakes) {
    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__list *members = &xtc__wait_group_at(link)->members[XTC__CONTENDER_WAITING];

        for (struct xtc__list *node = members->next, *next; node != members; node = next) {
            next = node->next;
            if (spares == NULL || !spares(xtc__contender_at(node))) {
                xtc__handoff_give(queue, xtc__contender_at(node), XTC__CONTENDER_FINISHED, result,
                                  wakes);
            }
        }
    }
}

/*
 * Returns whether the group has an open offer that the other groups should check. An offer to a
 * plain thread needs no check, since a thread runs as soon as it is woken.
 */
static bool handoff_has_offer_to_check(const struct xtc__wait_group *group) {
    return group->place != NULL && !xtc__list_empty(&group->members[XTC__CONTENDER_OFFERED]);
}

void xtc__handoff_alert_leaders(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    int n_with_offers = 0;

    XTC_LIST_EACH(link, &queue->sleepers) {
        n_with_offers += handoff_has_offer_to_check(xtc__wait_group_at(link));
    }
    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *group = xtc__wait_group_at(link);
        struct xtc__sleeper *leader =
            &XTC_CONTAINER_OF(group, struct xtc__contender, group)->sleeper;

        if (n_with_offers > handoff_has_offer_to_check(group) && !group->has_check_timer &&
            leader->verdict == 0) {
            xtc__wake_list_add(wakes, leader, 1);
        }
    }
}

static bool handoff_is_overdue(const struct xtc__wait_group *group,
                               const struct xtc__contender *contender, int64_t now_ns) {
    return now_ns - group->noticed_ns >= HANDOFF_GRACE_NS << contender->n_passed;
}

static void handoff_count_pass(struct xtc__contender *contender) {
    contender->n_passed += contender->n_passed < HANDOFF_DOUBLINGS_MAX;
}

bool xtc__handoff_pass_over(struct xtc__waitq *queue, struct xtc__contender *contender) {
    const struct xtc__wait_group *group = xtc__wait_group_of(queue, contender);

    if (!group->is_stalled ||
        !handoff_is_overdue(group, contender, xtc__this_seam()->clock_mono())) {
        return false;
    }
    handoff_count_pass(contender);
    return true;
}

/* If the group's oldest offer is overdue, takes back all of its offers and returns true. */
static bool handoff_check_group(struct xtc__waitq *queue, struct xtc__wait_group *group,
                                const struct xtc__handoff_rules *rules,
                                struct xtc__wake_list *wakes) {
    struct xtc__list *offered = &group->members[XTC__CONTENDER_OFFERED];
    const struct xtc__contender *oldest = xtc__contender_at(offered->next);
    int64_t now_ns = xtc__this_seam()->clock_mono();

    if (group->noticed_ns == XTC_NEVER) {
        group->noticed_ns = now_ns;
    }
    if (!handoff_is_overdue(group, oldest, now_ns)) {
        return false;
    }
    group->is_stalled = true;
    /*
     * Each contender goes back to the front of its group, so taking the newest first keeps their
     * order. `take_back` may append new offers to this list, and this walk does not visit those.
     */
    for (struct xtc__list *node = offered->prev, *older; node != offered; node = older) {
        older = node->prev;
        handoff_count_pass(xtc__contender_at(node));
        xtc__handoff_requeue(queue, xtc__contender_at(node));
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): whoever makes offers has it. */
        rules->take_back(queue, xtc__contender_at(node), wakes);
    }
    return true;
}

/*
 * Takes back the overdue offers of every group but that of `place`. Returns true if any of those
 * groups still has an open offer.
 */
static bool handoff_check_others(struct xtc__waitq *queue, const void *place,
                                 const struct xtc__handoff_rules *rules,
                                 struct xtc__wake_list *wakes) {
    bool is_open = false;

    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *group = xtc__wait_group_at(link);

        if (group->place != place && handoff_has_offer_to_check(group) &&
            handoff_check_group(queue, group, rules, wakes)) {
            rules->serve(queue, wakes);
        }
    }
    XTC_LIST_EACH(link, &queue->sleepers) {
        const struct xtc__wait_group *group = xtc__wait_group_at(link);

        is_open = is_open || (group->place != place && handoff_has_offer_to_check(group));
    }
    return is_open;
}

void xtc__handoff_poll(struct xtc__waitq *queue, const struct xtc__handoff_rules *rules,
                       struct xtc__wake_list *wakes) {
    (void)handoff_check_others(queue, handoff_place_of(xtc__current()), rules, wakes);
}

/*
 * A contender calls this whenever it is awake and there are other groups, or its own is stalled. It
 * clears its group's stalled mark and serves the queue, and a leader also checks the other groups'
 * offers. Returns the time of the next check, or XTC_NEVER. It may release and retake the lock.
 *
 * With `lingers`, a leader sets its timer for one period even if no offer is open, so that a lock
 * in heavy use does not have to wake the leader at each release.
 */
XTC_NOINLINE static int64_t handoff_review_groups(struct xtc__waitq *queue,
                                                  struct xtc__contender *self,
                                                  const struct xtc__handoff_rules *rules,
                                                  bool lingers) {
    for (;;) {
        struct xtc__wait_group *group = xtc__wait_group_of(queue, self);
        struct xtc__wake_list wakes = {0};

        group->is_stalled = false;
        group->noticed_ns = XTC_NEVER;
        rules->serve(queue, &wakes);
        if (group == &self->group) {
            group->has_check_timer =
                self->state == XTC__CONTENDER_WAITING &&
                (handoff_check_others(queue, self->place, rules, &wakes) || lingers);
        }
        if (wakes.first == NULL) {
            return group == &self->group && group->has_check_timer
                       ? xtc__deadline_after(HANDOFF_GRACE_NS)
                       : XTC_NEVER;
        }
        xtc__waitq_unlock_and_wake(queue, &wakes);
        xtc__waitq_lock(queue);
    }
}

int xtc__handoff_wait(struct xtc__waitq *queue, struct xtc__contender *self,
                      const struct xtc__handoff_rules *rules, int64_t deadline_ns) {
    int64_t check_ns = XTC_NEVER;
    int rc = XTC_OK;

    self->sleeper.waiter.is_untimed |= deadline_ns == XTC_NEVER;
    for (;;) {
        struct xtc__wait_group *group = xtc__wait_group_at(queue->sleepers.next);
        bool is_over = rc != XTC_OK && (rc != XTC_E_AGAIN || deadline_ns <= check_ns);

        if (xtc__handoff_has_several_groups(queue) || XTC_UNLIKELY(group->is_stalled)) {
            check_ns =
                handoff_review_groups(queue, self, rules, rc == XTC_OK && rules->take_back != NULL);
        } else {
            check_ns = group->noticed_ns = XTC_NEVER;
            group->has_check_timer = false;
        }
        if (self->state != XTC__CONTENDER_WAITING) {
            return XTC_OK;
        }
        if (is_over) {
            return rc;
        }
        /* The link is in no list, but a sleep that fails unlinks it, so it must be valid. */
        xtc__list_init(&self->sleeper.waiter.link);
        rc = xtc__waitq_sleep(queue, &self->sleeper,
                              check_ns < deadline_ns ? check_ns : deadline_ns);
        if (XTC_LIKELY(rc == XTC_OK)) {
            xtc__waitq_lock(queue);
        }
        self->sleeper.verdict = 1;
    }
}
