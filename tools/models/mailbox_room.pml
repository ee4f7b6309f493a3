/*
 * Waiting for room in a mailbox (xtc/proc/mailbox.h). The mailbox starts full. Its receiver takes
 * two messages without the lock, and then does something else for ever. Two senders wait for room.
 * A sender that is left waiting is an invalid end state, and the depth must stay within the cap.
 */
#define CAP 2

#define THREADS 3
#define RECEIVER 2

#define WORDS 3
#define LOCK 0
#define N_TAKEN 1
#define HAS_BLOCKED 2

#include "store_buffers.inc"

/* The lock protects these, so they need no buffer. */
byte n_accepted = CAP;
byte n_seen_taken;
chan blocked = [2] of { byte };
bool is_granted[2];

inline lock(me) {
    atomic { FENCE(me) && memory[LOCK] == 0 -> memory[LOCK] = 1 }
}

/* xtc__mailbox_has_room() */
inline look_for_room(me) {
    if
    :: n_accepted - n_seen_taken >= CAP -> n_seen_taken = LOAD(me, N_TAKEN)
    :: else
    fi;
    has_room = n_accepted - n_seen_taken < CAP
}

inline deliver() {
    n_accepted++;
    assert(n_accepted - LOAD(RECEIVER, N_TAKEN) <= CAP)
}

/* mailbox_admit() */
active [2] proctype sender() {
    byte me = _pid - THREADS;
    bool has_room;
    lock(me);
    if
    :: empty(blocked) ->
       look_for_room(me);
       if
       :: !has_room ->
          store(me, HAS_BLOCKED, true);
#ifndef BUG_SENDER_HAS_NO_FENCE
          FENCE(me);
#endif
#ifndef BUG_SENDER_TRUSTS_ITS_COPY
          look_for_room(me);
#endif
          if
          :: has_room -> store(me, HAS_BLOCKED, false)
          :: else
          fi
       :: else
       fi
    :: nempty(blocked)
    fi;
    if
    :: has_room -> deliver(); store(me, LOCK, 0)
    :: else -> blocked ! me; store(me, LOCK, 0); is_granted[me]
    fi
}

/* recv_take_plainly() and xtc__mailbox_admit_blocked() */
active proctype receiver() {
    byte count, first;
    bool has_room;
    for (count : 1 .. 2) {
        store(RECEIVER, N_TAKEN, count);
#ifndef BUG_RECEIVER_HAS_NO_FENCE
        FENCE(RECEIVER);
#endif
        if
        :: LOAD(RECEIVER, HAS_BLOCKED) ->
           lock(RECEIVER);
           look_for_room(RECEIVER);
           if
           :: len(blocked) > 0 && has_room ->
              blocked ? first;
              deliver();
              is_granted[first] = true;
              store(RECEIVER, HAS_BLOCKED, (len(blocked) > 0))
           :: else
           fi;
           store(RECEIVER, LOCK, 0)
        :: else
        fi
    }
}
