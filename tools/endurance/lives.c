/* The steps that start, tie and end processes. */
#include "tools/endurance/actor.h"

static atomic_int n_children;

xtc_loop_t *any_place(uint64_t *random, xtc_proc_opts_t *opts) {
    opts->migratable = draw(random, 3) != 0;
    opts->stack_size = draw(random, 4) == 0 ? 2 * xtc_stack_size() : 0;
    return xtc_exec_loop(executor, (int)draw(random, (uint32_t)settings.n_loops));
}

bool children_have_ended(void) {
    return atomic_load(&n_children) == 0;
}

static void count_child_out(void *unused) {
    (void)unused;
    EXPECT(atomic_fetch_sub(&n_children, 1) > 0);
}

static void child_wakes(void *unused) {
    (void)unused;
}

static void child_hibernates(void *unused) {
    (void)unused;
    check(xtc_proc_at_exit(count_child_out, NULL));
    check(xtc_proc_hibernate(child_wakes, NULL));
}

static void child_sleeps(void *ns) {
    check(xtc_proc_at_exit(count_child_out, NULL));
    check(xtc_proc_sleep((int64_t)(uintptr_t)ns));
}

void step_spawn(actor_t *self) {
    xtc_proc_opts_t opts = {.name = "child"};
    xtc_loop_t *loop = any_place(&self->random, &opts);
    bool hibernates = draw(&self->random, 3) == 0;
    xtc_proc_fn fn = hibernates ? child_hibernates : child_sleeps;
    void *ns = (void *)(uintptr_t)short_time(self);
    bool is_linked = draw(&self->random, 4) == 0;
    xtc_pid_t child;

    atomic_fetch_add(&n_children, 1);
    if (is_linked) {
        check(xtc_proc_spawn_link(loop, fn, ns, &opts, &child));
    } else {
        check(xtc_proc_spawn_monitor(loop, fn, ns, &opts, &child, NULL));
        self->n_monitors++;
    }
    if (!is_linked && draw(&self->random, 3) == 0) {
        (void)succeeds_unless(XTC_E_INVAL, xtc_exit_pid(child, REASON_KILLED));
    } else if (hibernates) {
        check(xtc_send(child, NULL, 0));
    }
}

void step_link(actor_t *self) {
    xtc_pid_t other = atomic_load(&any_actor(&self->random)->pid);

    if (succeeds_unless(XTC_E_INVAL, xtc_link(other))) {
        check(xtc_proc_sleep(short_time(self)));
        check(xtc_unlink(other));
    }
}

void step_monitor(actor_t *self) {
    xtc_pid_t other = atomic_load(&any_actor(&self->random)->pid);
    uint64_t ref;

    if (other != XTC_PID_NONE && other != xtc_self()) {
        check(xtc_monitor(other, &ref));
        self->n_monitors++;
        check(xtc_proc_sleep(short_time(self)));
        self->n_monitors -= succeeds_unless(XTC_E_NOTFOUND, xtc_demonitor(ref));
    }
}

void step_kill(actor_t *self) {
    xtc_pid_t other = atomic_load(&any_actor(&self->random)->pid);

    (void)succeeds_unless(XTC_E_INVAL, xtc_exit_pid(other, REASON_KILLED));
}
