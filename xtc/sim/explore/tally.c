#include "xtc/sim/explore/tally.h"

#include <stdio.h>

#define AS_WAIT_KIND(name, can_time_out) [WAIT_##name] = {#name, can_time_out},
#define AS_NAME(name) #name,

static const struct {
    const char *name;
    bool can_time_out;
} wait_kinds[N_WAITS] = {{"no wait", false}, WAITS(AS_WAIT_KIND)};

static const char *const event_names[N_EVENTS] = {EVENTS(AS_NAME)};
static const char *const outcome_names[N_OUTCOMES] = {" done", " killed", " timed out"};

static unsigned long n_events[N_EVENTS];
static unsigned long n_waits[N_WAITS][N_OUTCOMES];

const char *wait_name(enum wait wait) {
    return wait_kinds[wait].name;
}

void tally(enum event event) {
    n_events[event]++;
}

void tally_if(bool happened, enum event event) {
    n_events[event] += happened;
}

void tally_wait(enum wait wait, enum outcome outcome) {
    n_waits[wait][outcome]++;
}

static bool print_count(unsigned long count, const char *name, const char *outcome) {
    (void)printf("%10lu %s%s%s\n", count, name, outcome, count == 0 ? " NEVER CAME UP" : "");
    return count != 0;
}

bool tally_print(void) {
    bool is_complete = true;

    for (int wait = WAIT_NONE + 1; wait < N_WAITS; wait++) {
        int n_outcomes = wait_kinds[wait].can_time_out ? N_OUTCOMES : OUTCOME_TIMED_OUT;

        for (int outcome = 0; outcome < n_outcomes; outcome++) {
            is_complete &=
                print_count(n_waits[wait][outcome], wait_kinds[wait].name, outcome_names[outcome]);
        }
    }
    for (int event = 0; event < N_EVENTS; event++) {
        is_complete &= print_count(n_events[event], event_names[event], "");
    }
    return is_complete;
}
