#include "tools/endurance/actor.h"

enum { STEPS_PER_ACTOR = 400 };

actor_t actors[N_ACTORS];

static void step_yield(actor_t *self) {
    (void)self;
    xtc_yield();
}

static const struct {
    void (*take)(actor_t *self);
    uint32_t weight;
} steps[] = {
    {step_send, 290},   {step_receive, 290}, {step_yield, 60},  {step_spawn, 60},
    {step_link, 10},    {step_monitor, 10},  {step_kill, 1},    {step_mutex, 30},
    {step_rwlock, 20},  {step_lwlock, 20},   {step_sleep, 10},  {step_timer, 30},
    {step_call, 40},    {step_compute, 4},   {step_socket, 25}, {step_file, 15},
    {step_blocking, 5}, {step_channel, 49},  {step_group, 15},  {step_stream, 15},
    {step_program, 1},
};

enum { TOTAL_WEIGHT = 1000 };

static void take_a_step(actor_t *self) {
    uint32_t ticket = draw(&self->random, TOTAL_WEIGHT);
    size_t i = 0;

    while (ticket >= steps[i].weight) {
        ticket -= steps[i++].weight;
    }
    steps[i].take(self);
}

static void close_socket(void *actor) {
    xtc_net_close(((actor_t *)actor)->socket);
}

void actor_main(void *actor) {
    actor_t *self = actor;

    check(xtc_proc_at_exit(mail_take_the_rest, self));
    check(xtc_proc_at_exit(close_socket, self));
    check(xtc_proc_trap_exit((int)draw(&self->random, 2)));
    for (int step = 0; step < STEPS_PER_ACTOR; step++) {
        take_a_step(self);
    }
    if (settings.plant == PLANT_HANG) {
        self->n_monitors++;
    }
    /* It monitors only those that cannot be waiting for it, so a DOWN that is lost is a hang. */
    while (self->n_monitors > 0) {
        EXPECT(mail_take(self, XTC_FOREVER));
    }
}
