/*
 * The referee, which checks for lost wakes (program.h). It is a timer callback, so it runs before
 * any task of its loop.
 */
#include "xtc/sim/explore/program.h"

#define STANDSTILL_NS (3600 * XTC_SEC)

static xtc_timer_t *referee_timer;

static bool has_reason_to_wait(const struct actor *actor) {
    if (actor->wait_timeout_ns != XTC_FOREVER || actor->must_die || relations_death_is_due(actor)) {
        return false;
    }
    switch (actor->wait) {
    case WAIT_RECV:
    case WAIT_RECV_MATCH:
    case WAIT_HIBERNATE:
        return !mail_is_due(actor);
    case WAIT_SEND:
        return !mail_has_room_for(actor);
    case WAIT_COND:
        return !locks_item_is_due();
    case WAIT_READ:
        return !io_input_is_due();
    case WAIT_FD_OR_MAIL:
        return !io_input_is_due() && !mail_is_unread(actor);
    default:
        return false;
    }
}

static void referee_check(void *unused) {
    struct actor *waiting[ACTORS_MAX];
    unsigned n_waiting = 0;
    struct actor *chosen;

    (void)unused;
    tally(SAW_STANDSTILL);
    for (int i = 0; i < program.n_actors; i++) {
        struct actor *actor = &program.actors[i];

        if (!actor->has_ended) {
            if (!has_reason_to_wait(actor)) {
                fail(__func__, "a wake was lost", wait_name(actor->wait));
            }
            waiting[n_waiting++] = actor;
        }
    }
    REQUIRE(n_waiting != 0 && (int)n_waiting == program.n_live, "an exit hook is stuck");
    errands_require_done();
    tree_require_whole();
    referee_start();
    chosen = waiting[roll(&program.dice, n_waiting)];
    if (!mail_unblock(chosen)) {
        relations_kill(chosen, 1);
    }
}

void referee_start(void) {
    INSIST(xtc_timer_set(roll_loop(&program.dice), STANDSTILL_NS, referee_check, NULL,
                         &referee_timer));
}

void referee_stop(void) {
    INSIST(xtc_timer_try_cancel(referee_timer));
}
