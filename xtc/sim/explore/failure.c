/* Reporting a broken invariant, with the state of each actor and the library's latest reports. */
#include <stdio.h>
#include <stdlib.h>

#include "xtc/sim/explore/program.h"

static char reports[16][256];
static size_t n_reports;

static void keep_report(const char *line, void *unused) {
    (void)unused;
    (void)snprintf(reports[n_reports++ % COUNT_OF(reports)], sizeof *reports, "%s", line);
}

void reports_capture(void) {
    n_reports = 0;
    xtc_set_report_fn(keep_report, NULL);
}

void reports_release(void) {
    xtc_set_report_fn(NULL, NULL);
}

static void print_actor(const struct actor *actor) {
    (void)fprintf(stderr, "  actor %d, %s loop %d: %s%s\n", actor->index,
                  actor->opts.migratable ? "migratable from" : "pinned to", actor->home,
                  actor->has_ended     ? "ended"
                  : actor->has_started ? wait_name(actor->wait)
                                       : "not started",
                  actor->must_die ? ", killed" : "");
}

void fail(const char *function, const char *what, const char *detail) {
    size_t first = n_reports > COUNT_OF(reports) ? n_reports - COUNT_OF(reports) : 0;

    (void)fprintf(stderr, "FAILED in %s: %s (%s)\n", function, what, detail);
    for (int i = 0; i < program.n_actors; i++) {
        print_actor(&program.actors[i]);
    }
    for (size_t i = first; i < n_reports; i++) {
        (void)fprintf(stderr, "  reported: %s\n", reports[i % COUNT_OF(reports)]);
    }
    abort();
}

int allow(const char *function, int rc, unsigned allowed) {
    if (rc == XTC_E_NOMEM && program.is_buggified) {
        tally(SAW_NO_MEMORY);
    } else if (rc < XTC_OK && !program.is_cut_short &&
               (rc < XTC_E_POISONED || (allowed & MAY(rc)) == 0)) {
        fail(function, xtc_strerror(rc), xtc_last_error());
    }
    return rc;
}
