/*
 * The sleep handshake of xtc/sched/peers.h. Two threads post a task each to a loop, and a busy peer
 * announces a task that only this loop can steal. If the loop sleeps through any of the three, it
 * never ends, which spin reports as an invalid end state. With one sleeper, the hand-over from
 * one searcher to the next is left out.
 */
#define THREADS 1
#define LOOP 0

#define WORDS 1
#define SLEEPING 0

#include "store_buffers.inc"

/* Every change to these is a read-modify-write or a fenced store, so they need no buffer. */
byte inbox;
byte n_with_surplus;
bool has_searcher;

bool has_stealable;
bool is_blocked; /* on the futex */

/* xtc__loop_wake() */
inline wake(how) {
    how = memory[SLEEPING];
    if
    :: how -> atomic { how = memory[SLEEPING]; memory[SLEEPING] = 0 }
    :: else
    fi;
    if
    :: how -> is_blocked = false
    :: else
    fi
}

/* xtc__runq_post() */
active [2] proctype poster() {
    bit how;
#ifdef BUG_WAKE_BEFORE_POST
    wake(how);
    inbox++
#else
    inbox++;
    wake(how)
#endif
}

/* xtc__loop_announce_surplus() */
active proctype busy_peer() {
    bit how;
    has_stealable = true;
    n_with_surplus++;
#ifndef BUG_NO_SEARCHER_WOKEN
    if
    :: !has_searcher -> wake(how)
    :: else
    fi;
#endif
    !has_stealable;
    n_with_surplus-- /* idle_withdraw_surplus() */
}

/* xtc__loop_idle() and idle_sleep() */
active proctype loop() {
    byte n_run;
    bool searches;
    do
    :: atomic { FENCE(LOOP); n_run = n_run + inbox; inbox = 0 };
       if
       :: atomic { n_with_surplus > 0 && has_stealable -> has_stealable = false; n_run++ }
       :: else
       fi;
       if
       :: n_run == 3 -> break
       :: else
       fi;
       store(LOOP, SLEEPING, 1);
#ifndef BUG_NO_FENCE
       FENCE(LOOP);
#endif
       if
       :: inbox == 0 ->
          searches = n_with_surplus > 0;
          has_searcher = searches;
          atomic { FENCE(LOOP); is_blocked = memory[SLEEPING] };
          !is_blocked || searches; /* a searcher's sleep has a time limit */
          has_searcher = false
       :: else
       fi;
       atomic { FENCE(LOOP); memory[SLEEPING] = 0 }
    od
}
