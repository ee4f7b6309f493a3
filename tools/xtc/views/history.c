#include "tools/xtc/views/history.h"

#include <stdlib.h>

#include "tools/xtc/command.h"
#include "tools/xtc/views/memory.h"

static void keep_overview(struct xtc__overview *overview, void *user) {
    ((struct history *)user)->overview = *overview;
}

static void keep_site(struct xtc__site *site, void *user) {
    struct history *history = user;

    history->sites = with_room(history->sites, history->n_sites, sizeof *site);
    history->sites[history->n_sites++] = *site;
}

static void keep_tally(struct xtc__tally *tally, void *user) {
    struct history *history = user;

    if (tally->recent.count != 0) {
        history->tallies = with_room(history->tallies, history->n_tallies, sizeof *tally);
        history->tallies[history->n_tallies++] = *tally;
    }
}

static void keep_turn(struct xtc__long_turn *turn, void *user) {
    struct history *history = user;

    history->turns = with_room(history->turns, history->n_turns, sizeof *turn);
    history->turns[history->n_turns++] = *turn;
}

int history_read(struct client *client, struct history *history) {
    const struct xtc__record_reader reader = {.overview = keep_overview,
                                              .site = keep_site,
                                              .tally = keep_tally,
                                              .long_turn = keep_turn,
                                              .user = history};

    history_free(history);
    return client_has_history(client) ? client_history(client, &reader) : EXIT_OK;
}

void history_free(struct history *history) {
    free(history->sites);
    free(history->tallies);
    free(history->turns);
    *history = (struct history){0};
}

const struct xtc__site *history_site(const struct history *history, int index) {
    for (size_t i = 0; i < history->n_sites; i++) {
        if (history->sites[i].index == index) {
            return &history->sites[i];
        }
    }
    return NULL;
}

const struct xtc__long_turn *history_turn(const struct history *history, int loop, xtc_pid_t pid,
                                          int64_t from_ns, int64_t until_ns) {
    const struct xtc__long_turn *best = NULL;
    int64_t best_ns = 0;

    for (size_t i = 0; i < history->n_turns; i++) {
        const struct xtc__long_turn *turn = &history->turns[i];
        int64_t end_ns = turn->began_ns + turn->held_ns;
        int64_t overlap_ns = (end_ns < until_ns ? end_ns : until_ns) -
                             (turn->began_ns > from_ns ? turn->began_ns : from_ns);

        if (turn->loop == loop && turn->who.pid == pid && overlap_ns > best_ns) {
            best = turn;
            best_ns = overlap_ns;
        }
    }
    return best;
}
