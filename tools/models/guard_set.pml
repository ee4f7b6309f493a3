/*
 * Movable guards (xtc/mem/guard_set.h). One loop resumes a stack twice, while another takes that
 * stack's guard whenever it may. The stack must never run without it.
 */
#define THREADS 2
#define RUNNER 0
#define EVICTOR 1

#define WORDS 2
#define HAZARD 0
#define LACKS_GUARD 1 /* the stack's `guard` is NONE */

#include "store_buffers.inc"

bool is_locked, is_unprotected, is_running;

#define LOCK(me) atomic { FENCE(me) && !is_locked; is_locked = true }
#define UNLOCK(me) atomic { FENCE(me); is_locked = false }

/* xtc__guard_hold(), then xtc__guard_install() */
active proctype runner() {
    byte turn;
    for (turn : 1 .. 2) {
        store(RUNNER, HAZARD, true);
#ifndef BUG_RUNNER_HAS_NO_FENCE
        FENCE(RUNNER);
#endif
        if
        :: LOAD(RUNNER, LACKS_GUARD) ->
            LOCK(RUNNER);
            is_unprotected = false;
            store(RUNNER, LACKS_GUARD, false);
            UNLOCK(RUNNER)
        :: else
        fi;
        is_running = true;
        assert(!is_unprotected);
        is_running = false;
        store(RUNNER, HAZARD, false)
    }
}

/* guards_evict() */
active proctype evictor() {
    byte turn;
    for (turn : 1 .. 2) {
        LOCK(EVICTOR);
        if
        :: !is_unprotected ->
            store(EVICTOR, LACKS_GUARD, true);
#ifndef BUG_EVICTOR_HAS_NO_FENCE
            FENCE(EVICTOR);
#endif
            if
            :: LOAD(EVICTOR, HAZARD) -> store(EVICTOR, LACKS_GUARD, false)
            :: else -> is_unprotected = true; assert(!is_running)
            fi
        :: else
        fi;
        UNLOCK(EVICTOR)
    }
}
