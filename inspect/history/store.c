#include "inspect/history/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { STORE_TURNS = 128 };

struct xtc__overview xtc__store_overview;

static pthread_mutex_t store_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xtc__long_turn *store_turns[STORE_TURNS];

void xtc__store_lock(void) {
    (void)pthread_mutex_lock(&store_mutex);
}

void xtc__store_unlock(void) {
    (void)pthread_mutex_unlock(&store_mutex);
}

static void store_add_point(struct xtc__points *points, uint64_t value) {
    if (points->count == XTC__SERIES_POINTS) {
        memmove(points->at, points->at + 1, (size_t)--points->count * sizeof *points->at);
    }
    points->at[points->count++] = value;
}

void xtc__series_add(struct xtc__series *series, uint64_t value, bool ends_minute) {
    store_add_point(&series->seconds, value);
    if (ends_minute) {
        store_add_point(&series->minutes, value);
    }
}

/* How much a kept turn is worth, beside one that is happening now. */
static int64_t store_worth(const struct xtc__long_turn *kept, const struct xtc__long_turn *turn) {
    if (kept != NULL && kept->loop == turn->loop && kept->began_ns == turn->began_ns) {
        return -1;
    }
    if (kept == NULL || turn->began_ns - (kept->began_ns + kept->held_ns) > XTC__RECENT_NS) {
        return 0;
    }
    return kept->is_over ? kept->held_ns : INT64_MAX;
}

void xtc__store_put_turn(const struct xtc__long_turn *turn) {
    struct xtc__long_turn **least = store_turns;

    xtc__store_lock();
    for (struct xtc__long_turn **each = store_turns; each < store_turns + STORE_TURNS; each++) {
        least = store_worth(*each, turn) < store_worth(*least, turn) ? each : least;
    }
    if (store_worth(*least, turn) <= turn->held_ns &&
        (*least != NULL || (*least = malloc(sizeof **least)) != NULL)) {
        **least = *turn;
    }
    xtc__store_unlock();
}

void xtc__store_read_turns(const struct xtc__record_reader *reader) {
    for (int i = 0; i < STORE_TURNS; i++) {
        struct xtc__long_turn turn;
        bool is_used;

        xtc__store_lock();
        if ((is_used = store_turns[i] != NULL)) {
            turn = *store_turns[i];
        }
        xtc__store_unlock();
        if (is_used) {
            reader->long_turn(&turn, reader->user);
        }
    }
}

void xtc__store_clear(void) {
    memset(&xtc__store_overview, 0, sizeof xtc__store_overview);
    for (int i = 0; i < STORE_TURNS; i++) {
        free(store_turns[i]);
        store_turns[i] = NULL;
    }
}
