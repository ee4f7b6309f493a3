/* The processes of a wave, and the steps that they draw from. */
#ifndef TOOLS_ENDURANCE_ACTOR_H
#define TOOLS_ENDURANCE_ACTOR_H

#include "tools/endurance/run.h"

enum { N_ACTORS = 48, REASON_KILLED = 7 };

/* What one actor knows of its traffic with another. */
typedef struct ledger {
    uint32_t n_sent;
    uint32_t n_owed; /* of those, how many were queued before the other began its last look */
    uint32_t n_received;
} ledger_t;

/* All that is not atomic is the actor's own until it has ended, and then the lead's. */
typedef struct actor {
    _Atomic xtc_pid_t pid;
    atomic_bool is_closing;
    uint32_t index;
    uint64_t random;
    int n_monitors; /* whose DOWN has not come */
    int socket;
    ledger_t ledgers[N_ACTORS];
} actor_t;

extern actor_t actors[N_ACTORS];

void actor_main(void *actor);

static inline actor_t *any_actor(uint64_t *random) {
    return &actors[draw(random, N_ACTORS)];
}

/* From 0 to 0.3 ms, so that it often passes just as the wait would end. */
static inline int64_t short_time_from(uint64_t *random) {
    return draw(random, 4) == 0 ? 0 : draw(random, 300 * XTC_US);
}

static inline int64_t short_time(actor_t *self) {
    return short_time_from(&self->random);
}

static inline int64_t timeout_or_none(actor_t *self) {
    return draw(&self->random, 2) == 0 ? XTC_FOREVER : short_time(self);
}

/* ---- mail.c ---- */

void step_send(actor_t *self);
void step_receive(actor_t *self);

/* False if nothing came in time. */
bool mail_take(actor_t *self, int64_t timeout_ns);

/* The actor's exit hook. */
void mail_take_the_rest(void *actor);

/* After a wave. Returns how many messages were received. */
uint64_t mail_audit(void);

/* ---- lives.c ---- */

void step_spawn(actor_t *self);
void step_link(actor_t *self);
void step_monitor(actor_t *self);
void step_kill(actor_t *self);

/* On any loop, and migratable or not, by the draw. `opts` needs no more than a name. */
xtc_loop_t *any_place(uint64_t *random, xtc_proc_opts_t *opts);

bool children_have_ended(void);

/* ---- waits.c ---- */

void waits_open(void);
void waits_close(void);
void step_mutex(actor_t *self);
void step_rwlock(actor_t *self);
void step_lwlock(actor_t *self);
void step_sleep(actor_t *self);
void step_timer(actor_t *self);
void step_call(actor_t *self);
void step_compute(actor_t *self);
bool timers_have_ended(void);

/* ---- io.c ---- */

void io_open(void);
void io_close(void);
void step_socket(actor_t *self);
void step_file(actor_t *self);
void step_blocking(actor_t *self);
bool connections_have_ended(void);

/* ---- channels.c ---- */

/* Around each wave. The close checks that every item has been received or dropped, once. */
void channels_open(void);
void channels_close(void);

void step_channel(actor_t *self);
void step_group(actor_t *self);

/* ---- streams.c ---- */

/* Around the run, in a process. */
void servers_start(void);
void servers_stop(void);

/* Around each wave. */
void pools_open(void);
void pools_close(void);

void step_stream(actor_t *self);
void step_program(actor_t *self);
bool streams_have_ended(void);
bool programs_are_reaped(void);

#endif
