/* The parts of the history that only background threads write: the overview and the long turns. */
#ifndef XTC_INSPECT_HISTORY_STORE_H
#define XTC_INSPECT_HISTORY_STORE_H

#include "inspect/records.h"

/* The lock protects this, the long turns, and the sites' records. It is held only for moments. */
extern XTC_HIDDEN struct xtc__overview xtc__store_overview;

void xtc__store_lock(void);
void xtc__store_unlock(void);

/* Adds the value of one second, which is also that of a minute if `ends_minute`. */
void xtc__series_add(struct xtc__series *series, uint64_t value, bool ends_minute);

/*
 * Adds a long turn, or brings it up to date. Once there are too many, the shortest or one that is
 * no longer recent gives way. Like the next, it takes the lock itself.
 */
void xtc__store_put_turn(const struct xtc__long_turn *turn);
void xtc__store_read_turns(const struct xtc__record_reader *reader);

/* Empties the store. The caller holds the lock. */
void xtc__store_clear(void);

#endif
