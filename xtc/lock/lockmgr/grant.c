#include "xtc/lock/lockmgr/grant.h"

uint32_t xtc__lm_hold_blocks(const xtc_lockmgr_t *mgr, const struct xtc__lm_hold *hold) {
    uint32_t blocked = 0;

    for (uint32_t modes = hold->modes; modes != 0;) {
        blocked |= mgr->blocks[xtc__lm_next_mode(&modes)];
    }
    return blocked;
}

bool xtc__lm_is_blocked(const xtc_lockmgr_t *mgr, const struct xtc__lm_object *object,
                        const struct xtc__lm_hold *own, unsigned mode) {
    uint32_t own_modes = own != NULL ? own->modes : 0;

    for (uint32_t modes = object->held.modes & mgr->blocked_by[mode]; modes != 0;) {
        unsigned held = xtc__lm_next_mode(&modes);

        if (object->held.counts[held] > (own_modes >> held & 1)) {
            return true;
        }
    }
    return false;
}

void xtc__lm_hold_replace(struct xtc__lm_hold *hold, uint32_t dropped, unsigned mode) {
    xtc__lm_tally_remove(&hold->object->held, dropped);
    xtc__lm_tally_add(&hold->object->held, mode);
    hold->modes = (hold->modes & ~dropped) | 1U << mode;
    hold->latest_mode = (uint8_t)mode;
}

void xtc__lm_hold_extend(const xtc_lockmgr_t *mgr, struct xtc__lm_partition *partition,
                         struct xtc__lm_hold *hold, unsigned mode) {
    uint32_t covered = 0;

    for (uint32_t modes = hold->modes; modes != 0;) {
        unsigned held = xtc__lm_next_mode(&modes);

        if ((mgr->blocks[held] & ~mgr->blocks[mode]) == 0) {
            covered |= 1U << held;
        }
    }
    if (covered != 0 || (mgr->blocks[mode] & ~xtc__lm_hold_blocks(mgr, hold)) != 0) {
        xtc__lm_hold_replace(hold, covered, mode);
    }
    partition->n_acquires++;
}

struct xtc__list *xtc__lm_place(const xtc_lockmgr_t *mgr, struct xtc__lm_object *object,
                                const struct xtc__lm_hold *own, unsigned mode) {
    bool blocked = xtc__lm_is_blocked(mgr, object, own, mode);
    struct xtc__list *before = &object->waits;
    uint32_t ahead = object->wanted.modes;

    /*
     * A locker that already holds the object goes ahead of the first wait that its hold blocks.
     * Waiting behind that one would be a needless deadlock.
     */
    if (own != NULL) {
        uint32_t stopped = xtc__lm_hold_blocks(mgr, own);

        if (!blocked && (mgr->blocks[mode] & ~stopped) == 0) {
            return NULL;
        }
        ahead = 0;
        for (before = object->waits.next; before != &object->waits; before = before->next) {
            uint32_t wanted = 1U << xtc__lm_wait_in_object(before)->mode;

            if ((wanted & stopped) != 0) {
                break;
            }
            ahead |= wanted;
        }
    }
    return blocked || (ahead & xtc__lm_clashes(mgr, mode)) != 0 ? before : NULL;
}

void xtc__lm_wait_start(struct xtc__lm_wait *wait, struct xtc__list *before) {
    struct xtc__lm_partition *partition = wait->partition;

    XTC_ASSERT(XTC_PEEK(&xtc__lm_wait_locker(wait)->is_waiting));
    xtc__list_append(before, &wait->in_object);
    xtc__handoff_join(&partition->queue, wait->contender);
    xtc__list_append(&partition->waits, &wait->in_partition);
    xtc__lm_tally_add(&wait->object->wanted, wait->mode);
    xtc__lm_wait_locker(wait)->shares[partition->index].wait = wait;
    partition->n_waiting++;
}

void xtc__lm_wait_end(struct xtc__lm_wait *wait, struct xtc__lm_deferred *deferred) {
    struct xtc__lm_partition *partition = wait->partition;

    xtc__list_remove(&wait->in_object);
    xtc__list_remove(&wait->in_partition);
    xtc__lm_tally_remove_one(&wait->object->wanted, wait->mode);
    xtc__lm_wait_locker(wait)->shares[partition->index].wait = NULL;
    partition->n_waiting--;
    if (wait->spare != NULL) {
        xtc__lm_spare_give(&partition->spare_holds, &wait->spare->chain, deferred);
    }
    /* Release: pairs with lm_begin_wait() for the next wait, which may be in another partition. */
    XTC_STORE(&xtc__lm_wait_locker(wait)->is_waiting, false, RELEASE);
}

void xtc__lm_wait_finish(struct xtc__lm_wait *wait, enum xtc__lm_verdict verdict,
                         struct xtc__lm_deferred *deferred) {
    xtc__handoff_give(&wait->partition->queue, wait->contender, XTC__CONTENDER_FINISHED, verdict,
                      &deferred->wakes);
    xtc__lm_wait_end(wait, deferred);
}

/*
 * Grants a wait that is not blocked. A locker's first hold on an object is an offer, which can be
 * taken back. An upgrade is final, since the locker would hold the object in any case.
 */
static void lm_grant(const xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait,
                     struct xtc__lm_deferred *deferred) {
    struct xtc__waitq *queue = &wait->partition->queue;

    if (wait->own != NULL) {
        xtc__lm_hold_extend(mgr, wait->partition, wait->own, wait->mode);
        xtc__lm_wait_finish(wait, XTC__LM_GRANTED, deferred);
    } else if (xtc__handoff_pass_over(queue, wait->contender)) {
        xtc__lm_wait_finish(wait, XTC__LM_PASSED_OVER, deferred);
    } else {
        xtc__lm_hold_start(wait->partition, wait->spare, wait->object, xtc__lm_wait_locker(wait),
                           wait->mode);
        wait->spare = NULL;
        xtc__handoff_give(queue, wait->contender, XTC__CONTENDER_OFFERED, XTC__LM_GRANTED,
                          &deferred->wakes);
        xtc__handoff_alert(queue, &deferred->wakes);
        xtc__lm_wait_end(wait, deferred);
    }
}

void xtc__lm_promote(const xtc_lockmgr_t *mgr, struct xtc__lm_object *object,
                     struct xtc__lm_deferred *deferred) {
    uint32_t barred = 0; /* the modes that conflict with an earlier wait that stays queued */

    for (struct xtc__list *node = object->waits.next, *next;
         node != &object->waits && (object->wanted.modes & ~barred) != 0; node = next) {
        struct xtc__lm_wait *wait = xtc__lm_wait_in_object(node);

        next = node->next;
        if ((barred >> wait->mode & 1) != 0 ||
            xtc__lm_is_blocked(mgr, object, wait->own, wait->mode)) {
            barred |= xtc__lm_clashes(mgr, wait->mode);
        } else {
            lm_grant(mgr, wait, deferred);
        }
    }
}

void xtc__lm_refuse(const xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait,
                    enum xtc__lm_verdict verdict, struct xtc__lm_deferred *deferred) {
    struct xtc__lm_object *object = wait->object;

    xtc__lm_wait_finish(wait, verdict, deferred);
    xtc__lm_promote(mgr, object, deferred);
}
