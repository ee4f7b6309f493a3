#include "xtc/lock/handoff.h"

/* Long enough for a loop that is merely busy to reach the waiter, so that order is seldom upset. */
#define HANDOFF_GRACE_NS (4 * XTC_MS)

enum { HANDOFF_DOUBLINGS_MAX = 20 };

static const void *handoff_place_of(const struct xtc__task *task) {
    if (task == NULL) {
        return NULL;
    }
    return task->migratable ? (const void *)task->home->exec : (const void *)task->home;
}

void xtc__handoff_join(struct xtc__waitq *queue, struct xtc__contender *self) {
    const void *place = handoff_place_of(self->sleeper.waiter.task);
    struct xtc__wait_group *group = NULL;
    uint64_t ticket = 0;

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
        group->is_watching = false;
        xtc__list_append(&queue->sleepers, &group->in_queue);
    }
    self->sleeper.verdict = 1;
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

/* The newest waiter is likely to stay the longest, so the group seldom moves. */
void xtc__handoff_change_leader(struct xtc__wait_group *group) {
    struct xtc__wait_group *moved = NULL;

    for (int state = 0; state < XTC__CONTENDER_STATES && moved == NULL; state++) {
        if (!xtc__list_empty(&group->members[state])) {
            moved = &xtc__contender_at(group->members[state].prev)->group;
        }
    }
    if (moved == NULL) {
        xtc__list_remove(&group->in_queue);
        return;
    }
    *moved = *group;
    moved->is_watching = false;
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

/* A plain thread runs as soon as it is woken, so nobody watches an offer to one. */
static bool handoff_needs_watching(const struct xtc__wait_group *group) {
    return group->place != NULL && !xtc__list_empty(&group->members[XTC__CONTENDER_OFFERED]);
}

void xtc__handoff_alert_leaders(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    int n_watched = 0;

    XTC_LIST_EACH(link, &queue->sleepers) {
        n_watched += handoff_needs_watching(xtc__wait_group_at(link));
    }
    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *group = xtc__wait_group_at(link);
        struct xtc__sleeper *leader =
            &XTC_CONTAINER_OF(group, struct xtc__contender, group)->sleeper;

        if (n_watched > handoff_needs_watching(group) && !group->is_watching &&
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

/* Takes back the offers of a group if the oldest is overdue. True if it did. */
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
    /* Newest first, which keeps their order. A rule may add offers to the end of the list. */
    for (struct xtc__list *node = offered->prev, *older; node != offered; node = older) {
        older = node->prev;
        handoff_count_pass(xtc__contender_at(node));
        xtc__handoff_requeue(queue, xtc__contender_at(node));
        rules->take_back(queue, xtc__contender_at(node), wakes);
    }
    return true;
}

/* Checks the groups of all places but the caller's. True if any of them has an open offer left. */
static bool handoff_check_others(struct xtc__waitq *queue, const void *place,
                                 const struct xtc__handoff_rules *rules,
                                 struct xtc__wake_list *wakes) {
    bool is_open = false;

    XTC_LIST_EACH(link, &queue->sleepers) {
        struct xtc__wait_group *group = xtc__wait_group_at(link);

        if (group->place != place && handoff_needs_watching(group) &&
            handoff_check_group(queue, group, rules, wakes)) {
            rules->serve(queue, wakes);
        }
    }
    XTC_LIST_EACH(link, &queue->sleepers) {
        const struct xtc__wait_group *group = xtc__wait_group_at(link);

        is_open = is_open || (group->place != place && handoff_needs_watching(group));
    }
    return is_open;
}

void xtc__handoff_poll(struct xtc__waitq *queue, const struct xtc__handoff_rules *rules,
                       struct xtc__wake_list *wakes) {
    (void)handoff_check_others(queue, handoff_place_of(xtc__current()), rules, wakes);
}

/*
 * What a contender does whenever it is awake and other groups are involved. Returns when it should
 * look again, or XTC_NEVER. A leader that `lingers` watches for one period even if no offer is
 * open, so that a lock in heavy use does not have to alert it at each release.
 */
XTC_NOINLINE static int64_t handoff_look_around(struct xtc__waitq *queue,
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
            group->is_watching =
                self->state == XTC__CONTENDER_WAITING &&
                (handoff_check_others(queue, self->place, rules, &wakes) || lingers);
        }
        if (wakes.first == NULL) {
            return group == &self->group && group->is_watching
                       ? xtc__deadline_after(HANDOFF_GRACE_NS)
                       : XTC_NEVER;
        }
        xtc__waitq_unlock_and_wake(queue, &wakes);
        xtc__waitq_lock(queue);
    }
}

int xtc__handoff_wait(struct xtc__waitq *queue, struct xtc__contender *self,
                      const struct xtc__handoff_rules *rules, int64_t deadline_ns) {
    int64_t look_ns = XTC_NEVER;
    int rc = XTC_OK;

    for (;;) {
        struct xtc__wait_group *group = xtc__wait_group_at(queue->sleepers.next);
        bool is_over = rc != XTC_OK && (rc != XTC_E_AGAIN || deadline_ns <= look_ns);

        if (xtc__handoff_has_several_groups(queue) || XTC_UNLIKELY(group->is_stalled)) {
            look_ns =
                handoff_look_around(queue, self, rules, rc == XTC_OK && rules->take_back != NULL);
        } else {
            look_ns = group->noticed_ns = XTC_NEVER;
            group->is_watching = false;
        }
        if (self->state != XTC__CONTENDER_WAITING) {
            return XTC_OK;
        }
        if (is_over) {
            return rc;
        }
        xtc__list_init(&self->sleeper.waiter.link); /* a sleep that fails unlinks it */
        rc = xtc__waitq_sleep(queue, &self->sleeper, look_ns < deadline_ns ? look_ns : deadline_ns);
        if (XTC_LIKELY(rc == XTC_OK)) {
            xtc__waitq_lock(queue);
        }
        self->sleeper.verdict = 1;
    }
}
