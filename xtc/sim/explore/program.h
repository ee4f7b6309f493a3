/*
 * A random program. Its *actors* are processes that each make a few random calls, and note in a
 * model what must follow from them. Nothing here is a switch point, so the model changes atomically
 * between calls, though others may run within any call.
 *
 * An actor may wait for ever on what nobody will do. The *referee* is a timer so long that it fires
 * only when all else stands still. Each wait that is left must then have a reason in the model, or
 * a wake was lost. The referee ends one of them, and the program goes on.
 *
 * A broken invariant aborts, and the sweep then names the seed.
 */
#ifndef XTC_SIM_EXPLORE_PROGRAM_H
#define XTC_SIM_EXPLORE_PROGRAM_H

#include <stdbool.h>
#include <xtc_proc.h>
#include <xtc_sim.h>

#include "xtc/sim/explore/tally.h"

enum { LOOPS_MAX = 4, ACTORS_MAX = 6, STEPS_MAX = 8 };

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* ---- Invariants (failure.c) ---- */

#define REQUIRE(condition, what)                                                                   \
    ((condition) || program.is_cut_short ? (void)0 : fail(__func__, what, #condition))

/* Any error but those of `allowed`, or XTC_E_NOMEM under buggify, is a failure. Gives `rc`. */
#define ALLOW(rc, allowed) allow(__func__, rc, allowed)
#define MAY(error) (1u << -(error))

/* Repeats a call for as long as buggify refuses it memory. It may fail in no other way. */
#define INSIST(call)                                                                               \
    while (ALLOW(call, 0) == XTC_E_NOMEM) {                                                        \
    }

_Noreturn void fail(const char *function, const char *what, const char *detail);
int allow(const char *function, int rc, unsigned allowed);

/* Holds the library's reports back, since most are expected. A failure prints the latest. */
void reports_hold(void);
void reports_release(void);

/* ---- The program (program.c) ---- */

struct actor {
    int index;
    uint64_t dice;
    xtc_pid_t pid;
    xtc_proc_opts_t opts;
    int home;
    int steps_left;
    int own_reason; /* with which it exits after its last step */
    bool traps_exits, unwinds;

    bool is_known; /* its spawn is through, so others may use its pid */
    bool has_started, is_trapping, is_masked, has_finished, has_ended;
    int exit_reason;
    bool may_be_killed; /* set before the call that may cause it */
    bool must_die;      /* set after one that does */

    enum wait wait;
    int64_t wait_start_ns, wait_timeout_ns;
};

struct program {
    uint64_t dice; /* for the set-up and the referee */
    xtc_exec_t *exec;
    int n_loops;
    bool is_buggified;
    bool is_cut_short; /* while xtc_exec_fini() ends it midway, which the model does not follow */
    xtc_exec_class_t lanes[LOOPS_MAX];
    int64_t time_scale_ns;
    int n_actors, n_live;
    struct actor actors[ACTORS_MAX];
};

extern struct program program;

/* An xtc_sim_test_fn. `user` is NULL, or a FILE for the seed and its hash. */
int program_run(uint64_t seed, void *user);

/* Takes the paths that a process takes only once, so that no seed's run depends on being first. */
void program_warm_up(void);

/* The last actor calls it as it ends. */
void program_wind_down(void);

/* Below `bound`. Roll at most once in an expression, since compilers order that freely. */
unsigned roll(uint64_t *dice, unsigned bound);
bool one_in(uint64_t *dice, unsigned n);
int64_t roll_delay(uint64_t *dice);
xtc_loop_t *roll_loop(uint64_t *dice);

/* ---- Actors (actor.c) ---- */

typedef void step_fn(struct actor *self);

/* Picks the few kinds of step that this program is made of, and makes what they need. */
void steps_choose(void);

/* A record for one that is about to be spawned with actor_main(), or NULL if there is no room. */
struct actor *actor_make(uint64_t *dice);
void actor_spawned(struct actor *actor, int rc);
void actor_main(void *actor);
void actor_go_on(void *actor);

/* Any that is known, whether or not it has ended. */
struct actor *actor_pick(struct actor *self);

/* These go around each call that may wait. The first rolls its timeout. */
int64_t wait_begin(struct actor *self, enum wait wait);
void wait_begin_for(struct actor *self, enum wait wait, int64_t timeout_ns);
int wait_end(struct actor *self, int rc, unsigned allowed);

/* Lets some time pass, or none. A kill may land in it. */
step_fn dawdle;

/* ---- The referee (referee.c) ---- */

void referee_start(void);
void referee_stop(void);

/*
 * ---- The steps ----
 *
 * Each part has a _reset() before the run and a _finish() after it. A _forget() is for an actor
 * that ends, and an _is_due() says whether the model has what a waiting actor waits for.
 */

/* mail.c */
step_fn step_send, step_send_wait, step_send_after, step_recv, step_recv_match, step_hibernate;
void mail_reset(void);
void mail_await_signal(struct actor *self);
void mail_drain(struct actor *self);
bool mail_is_due(const struct actor *actor);
bool mail_is_unread(const struct actor *actor);
bool mail_has_room_for(const struct actor *sender);
/* For a job, which sends in place of the actor that waits for it. */
void mail_send_as_thread(struct actor *self);
/* From the referee. False if it could not send what the actor waits for. */
bool mail_relieve(struct actor *actor);

/* relations.c */
step_fn step_spawn, step_kill, step_link, step_monitor;
void relations_reset(void);
void relations_kill(struct actor *victim, int reason);
/* Checks a DOWN or an EXIT, and returns the actor that ended. */
struct actor *relations_hear(struct actor *self, const xtc_down_info_t *info);
void relations_settle(struct actor *self);
bool relations_signal_is_due(const struct actor *actor);
bool relations_death_is_due(const struct actor *actor);

/* locks.c */
step_fn step_mutex, step_rwlock, step_sem, step_produce, step_consume, step_handoff;
void locks_reset(void);
void locks_visit_as_thread(int64_t timeout_ns);
void locks_forget(struct actor *self);
bool locks_item_is_due(void);
void locks_finish(void);

/* transactions.c */
step_fn step_transaction;
void transactions_open(void);
void transactions_forget(struct actor *self);
void transactions_finish(void);

/* errands.c */
step_fn step_timer, step_future, step_await, step_blocking;
void errands_reset(void);
/* Has `fn(arg)` called once, soon, by a timer, a stackless task or a fiber. */
void errand_start(uint64_t *dice, void (*fn)(void *arg), void *arg);
void errands_forget(struct actor *self);
void errands_require_done(void);
/* Does those that xtc_exec_fini() has dropped. */
void errands_finish(void);

/* server.c */
step_fn step_call, step_cast;
void server_open(void);
void server_stop(void);
void server_finish(void);

/* tree.c */
step_fn step_upset_tree;
void tree_open(void);
void tree_require_whole(void);
void tree_stop(void);
void tree_finish(void);

/* io.c */
step_fn step_write, step_read, step_file;
void io_open(void);
bool io_input_is_due(void);
void io_close(void);

#endif
