/* What a thread does while it runs a loop. */
#ifndef XTC_SCHED_EXEC_WORKER_H
#define XTC_SCHED_EXEC_WORKER_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

/* This package's part of a loop. It belongs to the thread that is running the loop. */
struct xtc__worker {
    int batch_turns;                    /* how many turns the next batch may have */
    bool spin_pays;                     /* its last idle time was short, and ended with a task */
    int64_t full_batch_ns;              /* when the last batch began, if it used all its turns */
    int64_t search_ns;                  /* how long it sleeps between searches for tasks to steal */
    int64_t next_rescue_ns;             /* when it may next look for peers that are held */
    uint64_t random_state;              /* for the order in which it tries to steal from peers */
    const struct xtc__seam *outer_seam; /* its thread's, from before the run */
    /* These belong to whoever has claimed the executor. */
    struct xtc__runner *runner; /* the thread of any loop but the first (runner.h) */
    uint64_t last_thread;       /* of the first loop: the serial of the thread that last ran it */
};

/* For a loop that starts a new use. */
void xtc__worker_reset(struct xtc_loop *loop);

/* Ties the calling thread to the loop, and unties it. */
void xtc__worker_enter(struct xtc_loop *loop);
void xtc__worker_leave(struct xtc_loop *loop);

/* Fires due timers and runs a short batch of turns. False if there was nothing to do. */
bool xtc__worker_batch(struct xtc_loop *loop);

/* All of that, until the executor ends. */
void xtc__worker_run(struct xtc_loop *loop);

XTC_END_DECLS

#endif
