/* What a thread does while it runs a loop. */
#ifndef XTC_SCHED_EXEC_WORKER_H
#define XTC_SCHED_EXEC_WORKER_H

#include "xtc/sched/peers.h"

/* This package's part of a loop. It belongs to the thread that is running the loop. */
struct xtc__worker {
    int batch_turns;        /* how many turns the next batch may have */
    bool spin_pays;         /* its last idle time was short, and ended with a task */
    int64_t full_batch_ns;  /* when the last batch began if it used all its turns; else -1 */
    int64_t slack_ns;       /* how much the kernel may lengthen a sleep of its thread's */
    int64_t search_ns;      /* how long it sleeps between searches for tasks to steal */
    int64_t next_rescue_ns; /* when it may next check for peers that are held */
    uint64_t random_state;  /* for the order in which it tries to steal from peers */
    const struct xtc__seam *outer_seam; /* the seam that its thread had before the run */
    /* `runner` and `last_thread` belong to the thread that has claimed the executor. */
    struct xtc__runner *runner; /* the thread of any loop but the first (runner.h) */
    uint64_t last_thread;       /* for loop 0: the serial number of its last thread */
};

/* Resets the worker of a loop that is new, or is being reused. */
void xtc__worker_reset(struct xtc_loop *loop);

/* The calling thread starts, or stops, being the thread that runs the loop. */
void xtc__worker_enter(struct xtc_loop *loop);
void xtc__worker_leave(struct xtc_loop *loop);

/* Fires the due timers and runs one batch of turns. Returns false if there was nothing to do. */
bool xtc__worker_batch(struct xtc_loop *loop);

/* Enters the loop, runs batches and idles until the run ends, and leaves the loop again. */
void xtc__worker_run(struct xtc_loop *loop);

#endif
