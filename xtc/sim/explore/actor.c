/* The life of an actor, and the checks that apply to every one of its waits. */
#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"
#include "xtc/sim/explore/program.h"

/* ---- The choice of steps ---- */

/*
 * A *theme* is a set of steps that belong together. A program uses only a few themes, so that its
 * actors often contend for the same things.
 */
static const struct theme {
    step_fn *steps[4];
    void (*open)(void);
} themes[] = {
    {{step_send, step_recv}, NULL},
    {{step_send_wait, step_send_wait, step_recv}, NULL},
    {{step_send, step_send_wait, step_recv_match, step_recv}, NULL},
    {{step_send, step_send_after, step_hibernate, step_recv}, NULL},
    {{step_spawn, step_link, step_monitor, step_recv}, NULL},
    {{step_mutex}, NULL},
    {{step_rwlock}, NULL},
    {{step_sem}, NULL},
    {{step_produce, step_consume}, NULL},
    {{step_transaction}, transactions_open},
    {{step_timer, step_future, step_await, step_pause}, NULL},
    {{step_blocking, step_blocking, step_recv}, NULL},
    {{step_handoff}, NULL},
    {{step_write, step_read, step_read, step_file}, io_open},
    {{step_call, step_call, step_cast}, server_open},
    {{step_disturb_tree, step_pause}, tree_open},
};

enum { THEMES_MAX = 3, MENU_PER_THEME = 12 };

static step_fn *menu[THEMES_MAX * MENU_PER_THEME];
static unsigned menu_size;
static unsigned kill_odds; /* one step in so many is a kill; 0 for none */

void steps_choose(void) {
    bool is_open[COUNT_OF(themes)] = {false};

    menu_size = 0;
    for (unsigned n = 1 + roll(&program.dice, THEMES_MAX); n > 0; n--) {
        unsigned index = roll(&program.dice, COUNT_OF(themes));
        const struct theme *theme = &themes[index];

        for (size_t i = 0, at = 0; i < MENU_PER_THEME; i++) {
            menu[menu_size++] = theme->steps[at++];
            at = at < COUNT_OF(theme->steps) && theme->steps[at] != NULL ? at : 0;
        }
        if (theme->open != NULL && !is_open[index]) {
            theme->open();
        }
        is_open[index] = true;
    }
    kill_odds = 6 * roll(&program.dice, 3);
}

/* ---- Waits ---- */

/*
 * Whether a wait may last until the referee ends it with a kill. A masked actor must give such a
 * wait a timeout, because the mask would hold the kill off.
 */
static bool may_stand_still(enum wait wait) {
    return wait == WAIT_RECV || wait == WAIT_RECV_MATCH || wait == WAIT_SEND || wait == WAIT_COND ||
           wait == WAIT_READ || wait == WAIT_FD_OR_MAIL;
}

void wait_begin_for(struct actor *self, enum wait wait, int64_t timeout_ns) {
    self->wait = wait;
    self->wait_timeout_ns = timeout_ns;
    self->wait_start_ns = xtc_clock_mono();
}

int64_t wait_begin(struct actor *self, enum wait wait) {
    unsigned choice = roll(&self->dice, 8);
    bool is_endless = choice >= 4 && !(self->is_masked && may_stand_still(wait));

    wait_begin_for(self, wait,
                   is_endless    ? XTC_FOREVER
                   : choice == 0 ? 0
                                 : roll_delay(&self->dice));
    return self->wait_timeout_ns;
}

static bool time_is_up(const struct actor *self) {
    return self->wait_timeout_ns >= 0 &&
           xtc_clock_mono() - self->wait_start_ns >= self->wait_timeout_ns;
}

static void require_in_place(const struct actor *self) {
    REQUIRE(xtc_self() == self->pid, "another process is running this stack");
    REQUIRE(self->opts.migratable || xtc_exec_loop_id() == self->home, "a pinned one has moved");
    REQUIRE(!xtc__timer_is_armed(&xtc__current()->timer), "a timer has outlived its wait");
    tally_if(xtc_exec_loop_id() != self->home, SAW_MIGRATION);
}

int wait_end(struct actor *self, int rc, unsigned allowed) {
    require_in_place(self);
    REQUIRE(self->wait != WAIT_NONE && !self->has_ended, "a wait has returned twice");
    if (rc == XTC_E_AGAIN) {
        REQUIRE(time_is_up(self), "a wait timed out early");
        if (self->wait_timeout_ns != 0) {
            tally_wait(self->wait, OUTCOME_TIMED_OUT);
        }
    } else if (rc == XTC_E_ABORTED && self->unwinds && !self->is_masked && xtc_proc_killed(NULL)) {
        tally(SAW_UNWINDING);
        self->steps_left = 0;
    } else if (allow(wait_name(self->wait), rc, allowed) >= XTC_OK) {
        tally_wait(self->wait, OUTCOME_DONE);
    }
    self->wait = WAIT_NONE;
    return rc;
}

void step_pause(struct actor *self) {
    unsigned choice = roll(&self->dice, 4);

    if (choice == 0) {
        xtc_sim_switch_point();
    } else if (choice == 1) {
        wait_begin_for(self, WAIT_YIELD, 0);
        xtc_yield();
        (void)wait_end(self, XTC_OK, 0);
    } else if (choice == 2) {
        wait_begin_for(self, WAIT_SLEEP, roll_delay(&self->dice));
        if (wait_end(self, xtc_proc_sleep(self->wait_timeout_ns), 0) == XTC_OK) {
            REQUIRE(time_is_up(self), "a sleep ended early");
        }
    }
}

/* ---- Life ---- */

/* An actor's own exit reason is above the reason of any direct kill, so they can be told apart. */
enum { OWN_REASON_MIN = 100 };

static void note_watermark(xtc_pid_t pid, size_t depth, size_t cap, void *arg) {
    const struct actor *owner = arg;

    REQUIRE(pid == owner->pid && depth == cap && cap == owner->opts.mailbox_cap,
            "a watermark is another mailbox's");
    tally(SAW_WATERMARK);
}

struct actor *actor_make(uint64_t *dice) {
    struct actor *actor;

    if (program.n_actors == ACTORS_MAX) {
        return NULL;
    }
    actor = &program.actors[program.n_actors];
    actor->index = program.n_actors++;
    program.n_live++;
    actor->dice = roll(dice, UINT32_MAX);
    actor->home = (int)roll(dice, (unsigned)program.n_loops);
    actor->opts.migratable = one_in(dice, 2);
    actor->opts.mailbox_cap = 1 + roll(dice, 3);
    if (!actor->opts.migratable && one_in(dice, 2)) {
        actor->opts.sched_class = program.lanes[actor->home];
    }
    if (one_in(dice, 4)) {
        actor->opts.mailbox_watermark_pct = 100;
        actor->opts.mailbox_watermark_fn = note_watermark;
        actor->opts.mailbox_watermark_user = actor;
    }
    actor->steps_left = 1 + (int)roll(dice, STEPS_MAX);
    actor->own_reason = one_in(dice, 3) ? OWN_REASON_MIN + actor->index : 0;
    actor->traps_exits = one_in(dice, 3);
    actor->unwinds = one_in(dice, 4);
    return actor;
}

void actor_spawned(struct actor *actor, int rc) {
    if (rc == XTC_OK) {
        actor->is_known = true;
    } else {
        REQUIRE(!actor->has_started, "a spawn that failed has run");
        actor->has_ended = true;
        program.n_live--;
    }
}

struct actor *actor_choose(struct actor *self) {
    struct actor *other = &program.actors[roll(&self->dice, (unsigned)program.n_actors)];

    if (other == self) {
        other = &program.actors[roll(&self->dice, (unsigned)program.n_actors)];
    }
    return other->is_known ? other : self;
}

static void actor_ended(void *actor) {
    struct actor *self = actor;

    require_in_place(self);
    REQUIRE(!self->has_ended, "a process has ended twice");
    self->exit_reason = xtc__current()->exit_reason;
    if (xtc__exits_by_kill(xtc__current())) {
        REQUIRE(self->may_be_killed, "a process was killed by nobody");
        REQUIRE(!self->is_masked, "a kill was delivered inside a mask");
        tally_wait(self->wait, OUTCOME_KILLED);
        tally_if(self->exit_reason >= OWN_REASON_MIN, SAW_KILL_BY_LINK);
    } else if (self->has_finished) {
        REQUIRE(self->exit_reason == self->own_reason, "a process has the wrong exit reason");
    } else {
        REQUIRE(program.is_buggified && self->wait == WAIT_HIBERNATE &&
                    self->exit_reason == XTC_E_NOMEM,
                "a process has ended for no reason");
    }
    self->has_ended = true;
    locks_forget(self);
    transactions_forget(self);
    errands_forget(self);
    if (self->wait != WAIT_HIBERNATE && one_in(&self->dice, 8)) {
        INSIST(xtc_proc_sleep(roll_delay(&self->dice)));
    }
    if (--program.n_live == 0) {
        program_tear_down();
    }
}

static void take_step(struct actor *self) {
    bool kills = kill_odds != 0 && one_in(&self->dice, kill_odds);
    step_fn *step = kills ? step_kill : menu[roll(&self->dice, menu_size)];

    if (step == step_hibernate || !one_in(&self->dice, 12)) {
        step(self);
        return;
    }
    INSIST(xtc_mask_enter());
    self->is_masked = true;
    step(self);
    tally_if(self->must_die, SAW_KILL_HELD_OFF);
    self->is_masked = false;
    (void)ALLOW(xtc_mask_leave(), self->unwinds ? MAY(XTC_E_ABORTED) : 0);
}

void actor_go_on(void *actor) {
    struct actor *self = actor;

    while (self->steps_left > 0) {
        self->steps_left--;
        take_step(self);
    }
    relations_settle(self);
    self->has_finished = true;
    if (self->own_reason != 0) {
        (void)xtc_exit_self(self->own_reason);
    }
}

void actor_main(void *actor) {
    struct actor *self = actor;

    REQUIRE(!self->has_started, "a process has started twice");
    self->has_started = self->is_known = true;
    require_in_place(self);
    INSIST(xtc_proc_at_exit(actor_ended, self));
    INSIST(xtc_proc_trap_exit(self->traps_exits));
    self->is_trapping = self->traps_exits;
    INSIST(xtc_proc_unwind_on_kill(self->unwinds));
    actor_go_on(self);
}
