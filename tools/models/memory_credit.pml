/*
 * The credit of the memory account (xtc/mem/cache.c). Two threads allocate and free single units
 * under a cap. They must never hold more than the cap together, and an allocation may be refused
 * only if the cap was reached at some moment of the call. The account never goes over the cap here,
 * as a lowered cap or an unchecked charge would take it.
 *
 * A thread's credit changes only by read-modify-writes or under the lock, so no fence matters.
 */
#define CAP 4
#define PIECE 1

bool is_locked;
byte shared;
byte credit[2];

/* For the assertions: what is surely charged, and what may be, counting the calls in progress. */
byte n_held, n_at_most;
bool was_full[2];

/* account_spend_credit() */
inline spend(units) {
    seen = credit[_pid];
    is_done = false;
    if
    :: seen >= units && seen - (units) <= 2 * PIECE ->
#ifdef BUG_SPENDS_WITHOUT_CAS
       credit[_pid] = seen - (units);
       is_done = true
#else
       atomic {
           is_done = credit[_pid] == seen;
           credit[_pid] = (is_done -> seen - (units) : credit[_pid])
       }
#endif
    :: else
    fi
}

inline recall(thread) {
    atomic { shared = shared - credit[thread]; credit[thread] = 0 }
}

/* xtc__mem_charge_shared() */
inline charge(units) {
    spend(units);
    if
    :: !is_done ->
       atomic { !is_locked -> is_locked = true };
       recall(_pid);
#ifndef BUG_NO_RECALL
       if
       :: shared + units > CAP -> recall(1 - _pid)
       :: else
       fi;
#endif
       is_done = shared + units <= CAP;
       shared = (is_done -> shared + units : shared);
       if
       :: shared + PIECE <= CAP -> shared = shared + PIECE; credit[_pid] = PIECE
       :: else
       fi;
       is_locked = false
    :: else
    fi
}

active [2] proctype thread() {
    byte n_own, seen;
    bool is_done;
    do
    :: atomic {
           n_at_most++;
           was_full[_pid] = n_at_most > CAP;
           was_full[1 - _pid] = was_full[1 - _pid] || n_at_most > CAP
       };
       charge(1);
       atomic {
           if
           :: is_done -> n_own++; n_held++; assert(n_held <= CAP)
           :: else -> n_at_most--; assert(was_full[_pid])
           fi
       }
    :: atomic { n_own > 0 -> n_own--; n_held-- };
       charge(-1);
       n_at_most--
    od
}
