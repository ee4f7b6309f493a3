/*
 * A random program that tests the runtime. Its *actors* are processes that each take a few random
 * *steps*, and record in a model what must follow from them. The test's own code has no hidden
 * switch points, so the model changes atomically between library calls. Other threads may run
 * within any such call.
 *
 * An actor may wait for ever for something that nobody will do. The *referee* is a timer so long
 * that it fires only at a *standstill*, when nothing else can happen. The model must then explain
 * each wait that is left, or else a wake was lost. The referee ends one of the waits, and the
 * program goes on.
 *
 * A broken invariant aborts the program, and the sweep then names the seed.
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

/*
 * Returns `rc`, but fails the test for an error that is not in `allowed`, a mask of MAY() bits.
 * XTC_E_NOMEM is always allowed under buggify.
 */
#define ALLOW(rc, allowed) allow(__func__, rc, allowed)
#define MAY(error) (1u << -(error))

/*
 * Repeats a call for as long as buggify makes it run out of memory. Any other error is a failure.
 */
#define INSIST(call)                                                                               \
    while (ALLOW(call, 0) == XTC_E_NOMEM) {                                                        \
    }

_Noreturn void fail(const char *function, const char *what, const char *detail);
int allow(const char *function, int rc, unsigned allowed);

/* Captures the library's reports, since most are expected. A failure prints the latest of them. */
void reports_capture(void);
void reports_release(void);

/* ---- The program (program.c) ---- */

struct actor {
    int index;
    uint64_t dice; /* the state of its own random generator, for roll() */
    xtc_pid_t pid;
    xtc_proc_opts_t opts;
    int home; /* the index of the loop that it is spawned on */
    int steps_left;
    int own_reason; /* the reason that it exits with after its last step */
    bool traps_exits, unwinds;

    bool is_known; /* its pid has been stored, so others may use it */
    bool has_started, is_trapping, is_masked, has_finished, has_ended;
    int exit_reason;
    bool may_be_killed; /* set before any call that may kill it */
    bool must_die;      /* set after a call that has certainly sent it a kill */

    enum wait wait;
    int64_t wait_start_ns, wait_timeout_ns;
};

struct program {
    uint64_t dice; /* the random generator of the set-up and the referee */
    xtc_exec_t *exec;
    int n_loops;
    bool is_buggified;
    /* Set while xtc_exec_fini() ends an unfinished run. The model is not checked meanwhile. */
    bool is_cut_short;
    xtc_exec_class_t lanes[LOOPS_MAX];
    int64_t time_scale_ns;
    int n_actors, n_live;
    struct actor actors[ACTORS_MAX];
};

extern struct program program;

/*
 * The test for one seed (xtc_sim_test_fn). If `user` is not NULL, it is a FILE to which the seed
 * and its hash are printed.
 */
int program_run(uint64_t seed, void *user);

/*
 * Runs the library's one-time initialisation, so that a seed runs alike whether or not it is first.
 */
void program_warm_up(void);

/* Stops the server, the supervisors and the referee. The last actor calls it as it ends. */
void program_tear_down(void);

/*
 * Returns a random number below `bound`. Roll at most once in an expression, because compilers are
 * free to evaluate two rolls in either order.
 */
unsigned roll(uint64_t *dice, unsigned bound);
bool one_in(uint64_t *dice, unsigned n);
int64_t roll_delay(uint64_t *dice);
xtc_loop_t *roll_loop(uint64_t *dice);

/* ---- Actors (actor.c) ---- */

typedef void step_fn(struct actor *self);

/* Chooses the few kinds of step that this program is made of, and creates what they need. */
void steps_choose(void);

/*
 * Returns the record for a new actor, or NULL if there is no room. Spawn it with actor_main(), and
 * then pass the result of the spawn to actor_spawned().
 */
struct actor *actor_make(uint64_t *dice);
void actor_spawned(struct actor *actor, int rc);
void actor_main(void *actor);
void actor_go_on(void *actor);

/* Chooses a random actor whose pid is known. It may be `self`, and it may have ended. */
struct actor *actor_choose(struct actor *self);

/*
 * Each call that may wait comes between one of the two begin functions and wait_end(). wait_begin()
 * returns a random timeout for the call. wait_end() checks the call's result, and returns it.
 */
int64_t wait_begin(struct actor *self, enum wait wait);
void wait_begin_for(struct actor *self, enum wait wait, int64_t timeout_ns);
int wait_end(struct actor *self, int rc, unsigned allowed);

/*
 * Sleeps, yields, passes a switch point or does nothing, at random. A kill may be delivered here.
 */
step_fn step_pause;

/* ---- The referee (referee.c) ---- */

void referee_start(void);
void referee_stop(void);

/*
 * ---- The steps ----
 *
 * The files below name their functions alike. A _reset() or an _open() is called before the run,
 * and a _finish() after it. A _forget() removes an actor that is ending from the model. An
 * _is_due() says whether, in the model, what an actor waits for has already happened.
 */

/* mail.c */
step_fn step_send, step_send_wait, step_send_after, step_recv, step_recv_match, step_hibernate;
void mail_reset(void);
void mail_await_signal(struct actor *self);
void mail_drain(struct actor *self);
bool mail_is_due(const struct actor *actor);
bool mail_is_unread(const struct actor *actor);
bool mail_has_room_for(const struct actor *sender);
/* Sends from a pool job, on behalf of the actor that is waiting for that job. */
void mail_send_as_thread(struct actor *self);
/*
 * The referee calls this to send an actor the mail that it waits for. Returns false if it cannot.
 */
bool mail_unblock(struct actor *actor);

/* relations.c */
step_fn step_spawn, step_kill, step_link, step_monitor;
void relations_reset(void);
void relations_kill(struct actor *victim, int reason);
/* Checks a DOWN or an EXIT message against the model, and returns the actor that ended. */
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
/* Starts an *errand*: `fn(arg)` is called once, soon, by a timer, a stackless task or a fiber. */
void errand_start(uint64_t *dice, void (*fn)(void *arg), void *arg);
void errands_forget(struct actor *self);
void errands_require_done(void);
/* Runs the errands that xtc_exec_fini() has dropped. */
void errands_finish(void);

/* server.c */
step_fn step_call, step_cast;
void server_open(void);
void server_stop(void);
void server_finish(void);

/* tree.c */
step_fn step_disturb_tree;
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
