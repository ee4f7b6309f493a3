/*
 * The claim of a waiter with several sources (xtc/sched/wait.h and xtc/chan/select.c). A select
 * waits on two channels, each of which gets an item, and it may time out at any moment. At most one
 * item may be moved, the select must know of it, and nobody may touch the waiter after the return.
 *
 * Every step is under a lock, is a read-modify-write, or pairs a release with an acquire, so no
 * store buffer could change the outcome.
 */
#define OPEN 0
#define TAKEN 1

bool is_locked[2];
bool is_linked[2];
bit claim = OPEN;
byte granted; /* 1 plus the channel's number */
byte n_moved;
bool has_returned;

inline lock(channel) {
    atomic { !is_locked[channel] -> is_locked[channel] = true }
}

/* xtc__waiter_claim() */
inline try_claim(has_won) {
    assert(!has_returned);
#ifdef BUG_CLAIM_NOT_ATOMIC
    has_won = claim == OPEN;
    claim = TAKEN
#else
    atomic { has_won = claim == OPEN; claim = TAKEN }
#endif
}

/* xtc__chan_claim(), and the grant */
active [2] proctype sender() {
    bool has_won;
    lock(_pid);
    if
    :: is_linked[_pid] ->
       is_linked[_pid] = false;
       try_claim(has_won);
       if
       :: has_won -> n_moved++; assert(!has_returned); granted = _pid + 1
       :: else
       fi
    :: else
    fi;
    is_locked[_pid] = false
}

/* select_wait() and xtc__wait_give_up() */
active proctype selector() {
    byte channel, result;
    bool has_won;
    for (channel : 0 .. 1) {
        lock(channel);
        is_linked[channel] = true;
        is_locked[channel] = false
    }
    if
    :: granted != 0
    :: try_claim(has_won); /* the timeout */
#ifndef BUG_GIVES_UP_AFTER_LOSING
       has_won || granted != 0
#endif
    fi;
    result = granted;
    for (channel : 0 .. 1) {
        if
        :: channel + 1 != result -> lock(channel); is_linked[channel] = false; is_locked[channel] = false
        :: else
        fi
    }
    has_returned = true;
    assert(n_moved == (result != 0))
}
