/*
 * A task's `kill_hint` (xtc/sched/task.h). Two tasks have a slot in turn, and each has a killer.
 * Once a task can see its kill in its state word, its next checkpoint must not pass.
 */
#define THREADS 3
#define OWNER 2

#define WORDS 3
#define GENERATION 0 /* this and the next are the state word */
#define KILLED 1
#define HINT 2

#include "store_buffers.inc"

/* xtc__task_wake() */
active [2] proctype killer() {
    byte me = _pid - THREADS;
end:
    memory[GENERATION] == me + 1;
#ifndef BUG_HINT_COMES_LAST
    store(me, HINT, true);
#endif
    atomic {
        FENCE(me);
        memory[KILLED] = memory[KILLED] || memory[GENERATION] == me + 1
    };
#ifdef BUG_HINT_COMES_LAST
    store(me, HINT, true)
#endif
}

/* xtc__task_make(), xtc__checkpoint_passes() and the end of a task */
active proctype owner() {
    byte generation;
    for (generation : 1 .. 2) {
#ifdef BUG_HINT_CLEARED_LATE
        store(OWNER, GENERATION, generation);
        store(OWNER, HINT, false);
#else
        store(OWNER, HINT, false);
        store(OWNER, GENERATION, generation);
#endif
        if
        :: memory[KILLED] -> assert(LOAD(OWNER, HINT))
        :: else
        fi;
        atomic { FENCE(OWNER); memory[GENERATION] = 0; memory[KILLED] = false }
    }
}
