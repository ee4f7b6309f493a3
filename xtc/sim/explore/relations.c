/*
 * Steps that spawn, kill, link and monitor. They check that the end of a process is reported once,
 * with the right reason, and only to those who asked.
 */
#include <string.h>

#include "xtc/sim/explore/program.h"

/* A monitor is OWED if its demonitor came too late, so its DOWN must still be received. */
enum monitor_state { MONITOR_SET, MONITOR_OWED, MONITOR_OVER };

struct monitor {
    const struct actor *owner;
    struct actor *target;
    uint64_t ref;
    enum monitor_state state;
};

/* Only the lower-numbered actor of a pair links and unlinks, so the model knows which came last. */
struct link {
    bool was_tried, is_made, is_heard;
};

static struct monitor monitors[ACTORS_MAX * STEPS_MAX];
static int n_monitors;
static struct link links[ACTORS_MAX][ACTORS_MAX];

void relations_reset(void) {
    n_monitors = 0;
    memset(links, 0, sizeof links);
}

static struct link *link_between(const struct actor *a, const struct actor *b) {
    return a->index < b->index ? &links[a->index][b->index] : &links[b->index][a->index];
}

static struct link *link_try(struct actor *self, struct actor *peer) {
    struct link *link = link_between(self, peer);

    link->was_tried = true;
    self->may_be_killed |= !self->is_trapping;
    peer->may_be_killed |= !peer->is_trapping;
    return link;
}

static struct monitor *monitor_add(const struct actor *self, struct actor *target, uint64_t ref) {
    monitors[n_monitors] = (struct monitor){self, target, ref, MONITOR_SET};
    return &monitors[n_monitors++];
}

void step_spawn(struct actor *self) {
    struct actor *child = actor_make(&self->dice);
    unsigned choice = roll(&self->dice, 3);
    xtc_loop_t *loop;
    uint64_t ref = 0;
    int rc;

    if (child == NULL) {
        return;
    }
    loop = xtc_exec_loop(program.exec, child->home);
    if (choice == 0) {
        rc = xtc_proc_spawn(loop, actor_main, child, &child->opts, &child->pid);
    } else if (choice == 1) {
        struct link *link = link_try(self, child);

        rc = xtc_proc_spawn_link(loop, actor_main, child, &child->opts, &child->pid);
        link->is_made = rc == XTC_OK;
    } else {
        rc = xtc_proc_spawn_monitor(loop, actor_main, child, &child->opts, &child->pid, &ref);
        if (rc == XTC_OK) {
            (void)monitor_add(self, child, ref);
        }
    }
    actor_spawned(child, ALLOW(rc, 0));
    tally_if(rc == XTC_OK, SAW_SPAWN);
}

void relations_kill(struct actor *victim, int reason) {
    victim->may_be_killed = true;
    if (ALLOW(xtc_exit_pid(victim->pid, reason), MAY(XTC_E_INVAL)) != XTC_OK) {
        REQUIRE(victim->has_ended, "a live process was taken for ended");
    }
    victim->must_die = true;
}

void step_kill(struct actor *self) {
    step_pause(self);
    relations_kill(actor_choose(self), self->index % 2 == 0 ? -1 : 1);
}

void step_link(struct actor *self) {
    struct actor *peer = actor_choose(self);
    struct link *link = link_between(self, peer);
    int rc;

    if (peer->index <= self->index) {
        return;
    }
    if (!link->is_made) {
        (void)link_try(self, peer);
        rc = ALLOW(xtc_link(peer->pid), MAY(XTC_E_INVAL));
        REQUIRE(rc != XTC_E_INVAL || peer->has_ended, "a live process was taken for ended");
        link->is_made = rc == XTC_OK;
        step_pause(self);
    }
    if (link->is_made && one_in(&self->dice, 3)) {
        link->is_made = false;
        INSIST(xtc_unlink(peer->pid));
        tally(SAW_UNLINK);
    }
}

static void monitor_end(struct monitor *monitor) {
    bool was_in_time = ALLOW(xtc_demonitor(monitor->ref), MAY(XTC_E_NOTFOUND)) == XTC_OK;

    monitor->state = was_in_time ? MONITOR_OVER : MONITOR_OWED;
    tally(was_in_time ? SAW_DEMONITOR : SAW_DEMONITOR_TOO_LATE);
}

void step_monitor(struct actor *self) {
    struct actor *target = actor_choose(self);
    unsigned choice = roll(&self->dice, 3);
    struct monitor *monitor;
    uint64_t ref = 0;

    if (ALLOW(xtc_monitor(target->pid, &ref), 0) != XTC_OK) {
        return;
    }
    monitor = monitor_add(self, target, ref);
    if (choice == 0) {
        step_pause(self);
        monitor_end(monitor);
    } else if (choice == 1 && target != self) {
        mail_await_signal(self);
    }
}

/*
 * An actor calls this before it ends. Each of its monitors must either be removed in time, or have
 * delivered its DOWN.
 */
void relations_settle(struct actor *self) {
    for (int i = 0; i < n_monitors; i++) {
        if (monitors[i].owner == self && monitors[i].state == MONITOR_SET) {
            monitor_end(&monitors[i]);
        }
    }
    mail_drain(self);
    for (int i = 0; i < n_monitors && !xtc_proc_killed(NULL); i++) {
        REQUIRE(monitors[i].owner != self || monitors[i].state == MONITOR_OVER, "a DOWN was lost");
    }
}

static struct actor *hear_down(const struct actor *self, const xtc_down_info_t *info) {
    for (struct monitor *monitor = monitors; monitor < monitors + n_monitors; monitor++) {
        if (monitor->ref == info->ref) {
            REQUIRE(monitor->owner == self, "a DOWN went astray");
            REQUIRE(monitor->state != MONITOR_OVER, "a DOWN came twice, or after a demonitor");
            monitor->state = MONITOR_OVER;
            tally(info->kind == XTC_DOWN_KIND_NOPROC ? SAW_DOWN_NOPROC : SAW_DOWN);
            return monitor->target;
        }
    }
    fail(__func__, "a DOWN came", "for no monitor");
}

static struct actor *hear_exit(const struct actor *self, const xtc_down_info_t *info) {
    for (struct actor *peer = program.actors; peer < program.actors + program.n_actors; peer++) {
        struct link *link = link_between(self, peer);

        if (peer->pid == info->pid) {
            REQUIRE(link->was_tried && self->traps_exits, "an EXIT went astray");
            REQUIRE(!link->is_heard, "an EXIT came twice");
            link->is_heard = true;
            tally(SAW_EXIT_MESSAGE);
            return peer;
        }
    }
    fail(__func__, "an EXIT came", "from no actor");
}

struct actor *relations_hear(struct actor *self, const xtc_down_info_t *info) {
    struct actor *ended = info->ref != 0 ? hear_down(self, info) : hear_exit(self, info);

    REQUIRE(info->pid == ended->pid && ended->has_ended, "a signal told of a live process");
    REQUIRE(info->kind == XTC_DOWN_KIND_NOPROC || info->reason == ended->exit_reason,
            "a signal has the wrong reason");
    return ended;
}

/* ---- At a standstill ---- */

/*
 * Whether a linked peer has ended without the actor being told. With `abnormally`, only an exit
 * reason other than 0 counts.
 */
static bool link_is_broken(const struct actor *actor, bool abnormally) {
    for (int i = 0; i < program.n_actors; i++) {
        const struct actor *peer = &program.actors[i];
        const struct link *link = link_between(actor, peer);

        if (link->is_made && !link->is_heard && peer->has_ended &&
            (!abnormally || peer->exit_reason != 0)) {
            return true;
        }
    }
    return false;
}

bool relations_signal_is_due(const struct actor *actor) {
    for (const struct monitor *monitor = monitors; monitor < monitors + n_monitors; monitor++) {
        if (monitor->owner == actor && monitor->state != MONITOR_OVER &&
            monitor->target->has_ended) {
            return true;
        }
    }
    /*
     * An actor that was linked before it began to trap exits has `may_be_killed` set. A normal end
     * in that interval sends it no EXIT, so the model cannot count on one.
     */
    return actor->traps_exits && !actor->may_be_killed && link_is_broken(actor, false);
}

bool relations_death_is_due(const struct actor *actor) {
    return !actor->traps_exits && link_is_broken(actor, true);
}
