/*
 * The deadlock check: one depth-first search of the waits, with every partition's lock held.
 *
 * A wait has an edge to the wait of each other locker whose hold blocks it, and to each conflicting
 * wait ahead of it in the queue. A wait is *clear* once it has been chosen as a victim, or all its
 * edges lead to clear waits. The waits for one object and mode have the same edges, except that a
 * later one has more waits ahead of it. So they share the cursors with which the search goes
 * through the edges, and a queue of n waits costs n steps although it has n * n / 2 edges.
 *
 * The search keeps its state in the waits (struct xtc__lm_visit), so it neither allocates nor
 * recurses. It resets that state when it first reaches an object's queue, which saves a separate
 * pass over all the waits.
 */
#include "xtc/lock/lockmgr/deadlock.h"

#include "xtc/lock/lockmgr/grant.h"
#include "xtc/lock/lockmgr/locker.h"

enum { LM_UNSEEN, LM_ON_PATH, LM_CLEAR };

/* The search starts from the arrays of lockers while they hold at most this many for each wait. */
enum { LM_DENSE = 4 };

/* The victims in the order in which they were chosen, linked through `visit.from`. */
struct lm_victims {
    struct xtc__lm_wait *first, **end;
};

/* Resets the search state of all the waits for an object, for the check numbered `check`. */
static void lm_prepare_queue(struct xtc__lm_object *object, uint64_t check) {
    struct xtc__lm_wait *leaders[XTC_LOCK_MODES_MAX];
    uint32_t position = 0, led = 0;

    XTC_LIST_EACH(node, &object->waits) {
        struct xtc__lm_wait *wait = xtc__lm_wait_in_object(node);

        if ((led >> wait->mode & 1) == 0) {
            led |= 1U << wait->mode;
            leaders[wait->mode] = wait;
        }
        wait->visit = (struct xtc__lm_visit){.leader = leaders[wait->mode],
                                             .next_hold = object->holds.next,
                                             .next_wait = object->waits.next,
                                             .check = check,
                                             .position = position++,
                                             .state = LM_UNSEEN};
    }
}

static inline uint8_t lm_state(const xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait) {
    if (wait->visit.check != mgr->n_checks) {
        lm_prepare_queue(wait->object, mgr->n_checks);
    }
    return wait->visit.state;
}

/*
 * Advances a cursor to the next hold that blocks `wait` and whose locker has a wait that is not
 * clear. Returns that locker's wait, or NULL if there is no such hold.
 */
static inline struct xtc__lm_wait *lm_seek_holder(const xtc_lockmgr_t *mgr,
                                                  const struct xtc__lm_wait *wait,
                                                  struct xtc__list **cursor) {
    for (; *cursor != &wait->object->holds; *cursor = (*cursor)->next) {
        struct xtc__lm_hold *hold = XTC_CONTAINER_OF(*cursor, struct xtc__lm_hold, in_object);
        struct xtc__lm_locker *holder = hold->locker;

        if ((hold->modes & mgr->blocked_by[wait->mode]) != 0 &&
            XTC_LOAD(&holder->is_waiting, RELAXED) && lm_state(mgr, &holder->wait) != LM_CLEAR) {
            return &holder->wait;
        }
    }
    return NULL;
}

/*
 * Returns a wait that `wait` has an edge to and that is not clear, or NULL. Edges to holders come
 * first, so that a wait which merely stands in the same queue is less likely to become a victim.
 */
static struct xtc__lm_wait *lm_next_edge(const xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait) {
    struct xtc__lm_visit *shared = &wait->visit.leader->visit;
    struct xtc__lm_wait *to = lm_seek_holder(mgr, wait, &shared->next_hold);

    if (to == wait) {
        if (wait->visit.past_own == NULL) {
            wait->visit.past_own = shared->next_hold->next;
        }
        to = lm_seek_holder(mgr, wait, &wait->visit.past_own);
    }
    if (to != NULL) {
        return to;
    }
    for (;; shared->next_wait = shared->next_wait->next) {
        to = xtc__lm_wait_in_object(shared->next_wait);
        if (to->visit.position >= wait->visit.position) {
            return NULL;
        }
        if (to->visit.state != LM_CLEAR &&
            (xtc__lm_clashes(mgr, wait->mode) >> to->mode & 1) != 0) {
            return to;
        }
    }
}

/* The locker with the highest score in a cycle is the victim. A tie goes to the youngest. */
static int64_t lm_victim_score(xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker) {
    switch (mgr->victim) {
    case XTC_LOCK_VICTIM_RANDOM:
        return xtc__this_seam()->random(&mgr->random_state);
    case XTC_LOCK_VICTIM_OLDEST:
        return -(int64_t)locker->serial;
    case XTC_LOCK_VICTIM_MIN_LOCKS:
        return -(int64_t)xtc__lm_locker_n_holds(mgr, locker);
    case XTC_LOCK_VICTIM_MAX_LOCKS:
        return xtc__lm_locker_n_holds(mgr, locker);
    default:
        return 0;
    }
}

/* Chooses the victim of the cycle that the search path forms from `first` to `last`. */
static struct xtc__lm_wait *lm_choose_victim(xtc_lockmgr_t *mgr, const struct xtc__lm_wait *first,
                                             struct xtc__lm_wait *last) {
    struct xtc__lm_wait *victim = last;
    int64_t highest = lm_victim_score(mgr, xtc__lm_wait_locker(last));

    for (struct xtc__lm_wait *wait = last->visit.from; wait != NULL && wait != first->visit.from;
         wait = wait->visit.from) {
        int64_t score = lm_victim_score(mgr, xtc__lm_wait_locker(wait));

        if (score > highest || (score == highest && xtc__lm_wait_locker(wait)->serial >
                                                        xtc__lm_wait_locker(victim)->serial)) {
            victim = wait;
            highest = score;
        }
    }
    return victim;
}

/*
 * Searches from `root` until it is clear, and returns how many waits were cleared. When a victim is
 * chosen, the waits beyond it on the path are marked as unseen again.
 */
static uint32_t lm_search(xtc_lockmgr_t *mgr, struct xtc__lm_wait *root,
                          struct lm_victims *victims) {
    uint32_t n_cleared = 0;

    root->visit.from = NULL;
    root->visit.state = LM_ON_PATH;
    for (struct xtc__lm_wait *last = root; last != NULL;) {
        struct xtc__lm_wait *to = lm_next_edge(mgr, last);

        if (to == NULL) {
            last->visit.state = LM_CLEAR;
            n_cleared++;
            last = last->visit.from;
        } else if (to->visit.state == LM_UNSEEN) {
            to->visit.state = LM_ON_PATH;
            to->visit.from = last;
            last = to;
        } else {
            struct xtc__lm_wait *victim = lm_choose_victim(mgr, to, last);

            for (; last != victim; last = last->visit.from) {
                last->visit.state = LM_UNSEEN;
            }
            last = victim->visit.from;
            victim->visit.state = LM_CLEAR;
            n_cleared++;
            victim->visit.from = NULL;
            *victims->end = victim;
            victims->end = &victim->visit.from;
        }
    }
    return n_cleared;
}

/*
 * Searches from each waiting locker in the order of memory, and returns how many waits were
 * cleared. When many lockers wait, that is cheaper than following the lists of waits, which misses
 * the cache at each step. It stops at the first chunk that is too large for the number of waits.
 */
static uint32_t lm_search_lockers(xtc_lockmgr_t *mgr, uint32_t n_waiting,
                                  struct lm_victims *victims) {
    uint32_t n_cleared = 0;

    for (unsigned n = (unsigned)__builtin_ctz(XTC__LM_FIRST_INDEX);
         n < XTC__LM_INDEX_BITS && n_cleared != n_waiting && 2U << n <= n_waiting * LM_DENSE; n++) {
        /* Acquire: pairs with the store that publishes the chunk. */
        struct xtc__lm_locker *chunk = XTC_LOAD(&mgr->chunks[n], ACQUIRE);

        for (uint32_t i = 0; chunk != NULL && i < 1U << n && n_cleared != n_waiting; i++) {
            if (XTC_LOAD(&chunk[i].is_waiting, RELAXED) &&
                lm_state(mgr, &chunk[i].wait) == LM_UNSEEN) {
                n_cleared += lm_search(mgr, &chunk[i].wait, victims);
            }
        }
    }
    return n_cleared;
}

static struct xtc__lm_wait *lm_find_victims(xtc_lockmgr_t *mgr) {
    struct lm_victims victims = {NULL, &victims.first};
    uint32_t n_left = 0;

    for (uint32_t i = 0; i < mgr->n_partitions; i++) {
        n_left += mgr->partitions[i].n_waiting;
    }
    n_left -= lm_search_lockers(mgr, n_left, &victims);
    for (uint32_t i = 0; i < mgr->n_partitions && n_left != 0; i++) {
        XTC_LIST_EACH(node, &mgr->partitions[i].waits) {
            struct xtc__lm_wait *wait = xtc__lm_wait_in_partition(node);

            if (lm_state(mgr, wait) == LM_UNSEEN) {
                n_left -= lm_search(mgr, wait, &victims);
            }
        }
    }
    return victims.first;
}

int xtc__lm_break_cycles(xtc_lockmgr_t *mgr) {
    struct xtc__lm_deferred deferred = {0};
    int n_victims = 0;

    xtc__lm_lock_all(mgr);
    mgr->n_checks++;
    /*
     * No victim's cycle contains an earlier victim. So failing one victim never grants a later one,
     * which is still waiting when this loop reaches it.
     */
    for (struct xtc__lm_wait *wait = lm_find_victims(mgr); wait != NULL; wait = wait->visit.from) {
        xtc__lm_refuse(mgr, wait, XTC__LM_VICTIM, &deferred);
        n_victims++;
    }
    mgr->n_victims += (uint64_t)n_victims;
    xtc__lm_unlock_all(mgr);
    xtc__lm_run_deferred(&deferred);
    return n_victims;
}

int xtc_lockmgr_check_deadlocks(xtc_lockmgr_t *mgr, int *n_victims) {
    int found;

    if (mgr == NULL) {
        return xtc__lm_fail_null(__func__);
    }
    found = xtc__lm_break_cycles(mgr);
    if (n_victims != NULL) {
        *n_victims = found;
    }
    return XTC_OK;
}
