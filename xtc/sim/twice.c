/*
 * xtc_sim_check_twice(), which runs a test twice with one seed. The events of the first run are
 * kept, and each event of the second is compared with them as it happens.
 */
#include <stdlib.h>
#include <string.h>

#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sim/sweep.h"

/* Past this many events, only their number and a hash of them all are compared. */
enum { TWICE_KEPT_MAX = 1 << 22 };

struct xtc__sim_twice {
    struct twice_event {
        struct xtc__sim_record record;
        uint64_t hash;
    } * kept;
    size_t n_kept, cap;
    int run; /* 0 or 1 */
    struct {
        size_t n_events;
        int n_simulations;
        uint64_t hash;
        int result;
    } runs[2];
    bool has_diverged;
    size_t diverged_at;
    struct xtc__sim_record divergent; /* the second run's event at that index */
};

/* Returns the record of this thread's innermost xtc_sim_check_twice(), or NULL. */
static struct xtc__sim_twice *twice_find(void) {
    const struct xtc__sim_sweep *test = *xtc__sim_running_test();

    while (test != NULL && test->twice == NULL) {
        test = test->outer;
    }
    return test != NULL ? test->twice : NULL;
}

bool xtc__sim_twice_join(void) {
    struct xtc__sim_twice *twice = twice_find();

    if (twice != NULL) {
        twice->runs[twice->run].n_simulations++;
    }
    return twice != NULL;
}

void xtc__sim_twice_see(const struct xtc__sim_record *record, uint64_t hash) {
    struct xtc__sim_twice *twice = twice_find();
    size_t at;

    if (twice == NULL) {
        return;
    }
    at = twice->runs[twice->run].n_events++;
    twice->runs[twice->run].hash = xtc__sim_mix(twice->runs[twice->run].hash + hash);
    if (at >= TWICE_KEPT_MAX || twice->has_diverged) {
        return;
    }
    if (twice->run == 0) {
        if (twice->n_kept == twice->cap) {
            twice->cap = twice->cap != 0 ? 2 * twice->cap : 256;
            twice->kept = xtc__sim_resize(twice->kept, twice->cap * sizeof *twice->kept);
        }
        twice->kept[twice->n_kept++] = (struct twice_event){*record, hash};
    } else if (at >= twice->n_kept || twice->kept[at].hash != hash) {
        twice->has_diverged = true;
        twice->diverged_at = at;
        twice->divergent = *record;
    }
}

static void twice_text(const struct xtc__sim_record *record, const char *otherwise, char *text) {
    if (record != NULL) {
        xtc__sim_record_text(record, text);
    } else {
        memcpy(text, otherwise, strlen(otherwise) + 1);
    }
}

static int twice_report_divergence(const char *call, const struct xtc__sim_twice *twice) {
    size_t at = twice->has_diverged ? twice->diverged_at : twice->runs[1].n_events;
    char before[XTC__SIM_EVENT_TEXT_BYTES];
    char first[XTC__SIM_EVENT_TEXT_BYTES];
    char second[XTC__SIM_EVENT_TEXT_BYTES];

    twice_text(at != 0 ? &twice->kept[at - 1].record : NULL, "the start", before);
    twice_text(at < twice->n_kept ? &twice->kept[at].record : NULL, "the end", first);
    twice_text(twice->has_diverged ? &twice->divergent : NULL, "the end", second);
    xtc__report_always("the two runs part at event %zu, after: %s", at + 1, before);
    xtc__report_always("the first run has: %s", first);
    xtc__report_always("the second has:    %s", second);
    if (strcmp(first, second) == 0) {
        xtc__report_always("those differ in how many messages the process had been sent");
    }
    return xtc__fail_now(XTC_E_ABORTED, 0, call, "the runs part at event %zu: \"%s\", then \"%s\"",
                         at + 1, first, second);
}

static int twice_judge(const char *call, const struct xtc__sim_twice *twice) {
    if (twice->runs[0].n_simulations == 0) {
        return xtc__fail(XTC_E_INVAL, call, "the test made no simulation on this thread");
    }
    if (twice->has_diverged || twice->runs[1].n_events < twice->n_kept) {
        return twice_report_divergence(call, twice);
    }
    if (twice->runs[0].hash != twice->runs[1].hash) {
        (void)xtc__fail_with(XTC_E_ABORTED, call,
                             "the runs part after the first %" PRIu64
                             " events, which alone are kept",
                             TWICE_KEPT_MAX, 0);
    } else if (twice->runs[0].result != twice->runs[1].result) {
        (void)xtc__fail_now(XTC_E_ABORTED, 0, call,
                            "the runs have the same events, but returned %d and %d",
                            twice->runs[0].result, twice->runs[1].result);
    } else {
        return XTC_OK;
    }
    xtc__report_always("%s", xtc_last_error());
    return XTC_E_ABORTED;
}

int xtc_sim_check_twice(uint64_t seed, xtc_sim_test_fn fn, void *user) {
    struct xtc__sim_twice *twice = xtc__sim_alloc(sizeof *twice);
    struct xtc__sim_sweep test = {.seed = seed, .twice = twice};
    int rc = fn != NULL ? XTC_OK : xtc__fail(XTC_E_INVAL, __func__, "the function is NULL");

    for (; twice->run < 2 && rc == XTC_OK; twice->run++) {
        rc = xtc__sim_call_test(__func__, test, fn, user, &twice->runs[twice->run].result);
    }
    rc = rc != XTC_OK ? rc : twice_judge(__func__, twice);
    free(twice->kept);
    free(twice);
    return rc;
}
