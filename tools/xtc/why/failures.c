/*
 * Finds failures that come again and again. A single restart, a few sends that are refused, or
 * answers to clients that have gone, are part of a healthy service's life.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/searches.h"
#include "tools/xtc/why/tallies.h"

enum {
    RESTARTS_MIN = 3,
    CLEAN_RESTART_RATE = 20, /* a second; a child may be meant to end after some work */
    CRASHES_MIN = 5,
    CRASHES_ONE_IN = 10, /* of a site's exits */
    REFUSALS_MIN = 10,   /* over SECONDS_MIN different seconds */
    REFUSALS_AT_ONCE_MIN = 100,
    SECONDS_MIN = 3,
};

/* ---- Crashes ---- */

/* Returns the tally that has the last exit of the child that `restarts` is about, or NULL. */
static const struct xtc__tally *crashes_of(const struct history *history,
                                           const struct xtc__tally *restarts) {
    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally->key.kind == XTC__TALLY_CRASH &&
            (tally->peer == restarts->peer || strcmp(tally->who.name, restarts->label) == 0)) {
            return tally;
        }
    }
    return NULL;
}

static struct words last_exit(int reason, const struct xtc__tally *crashes) {
    struct words named = reason < 0 ? words_format("%d (%s)", reason, xtc_strerror(reason))
                                    : words_format("%d", reason);

    return crashes != NULL && crashes->cause[0] != '\0'
               ? words_format("Its last exit had reason %s, after this error: %s.", named.text,
                              crashes->cause)
               : words_format("Its last exit had reason %s.", named.text);
}

static void report_restarts(struct target *target, const struct xtc__tally *restarts,
                            struct findings *findings) {
    const struct xtc__tally *crashes = crashes_of(&target->history, restarts);
    struct words supervisor = words_past_who(target, &restarts->who);
    struct words when = tally_when(&target->history, restarts);
    bool gave_up = restarts->key.code != 0;
    struct words lead =
        gave_up ? words_format("%s failed too often, so %s gave up %s, and stopped "
                               "all its children",
                               restarts->label, supervisor.text, when.text)
                : words_format("%s was restarted %" PRIu64
                               " times %s by %s, and loses its state and its mail each time",
                               restarts->label, restarts->recent.count, when.text, supervisor.text);
    struct finding *finding = tally_report(
        target, restarts, findings, FOUND_CRASH_LOOP,
        "Mend what ends it; standard error has a line for each exit. A restart does not cure a "
        "lasting cause.",
        words_format("Crash loop: %s. %s", lead.text, last_exit(restarts->reason, crashes).text),
        NULL);

    finding->is_over = finding->is_over && !gave_up;
    finding->size += gave_up ? 1e6 : 0;
    if (crashes != NULL) {
        finding_blame_past(finding, &crashes->who, words_format("ended here"), &crashes->stack);
    }
}

static bool is_restarted(const struct history *history, const struct xtc__tally *crashes) {
    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally->key.kind == XTC__TALLY_RESTART && tally->recent.count >= RESTARTS_MIN &&
            crashes_of(history, tally) == crashes) {
            return true;
        }
    }
    return false;
}

static bool restarts_often(const struct history *history, const struct xtc__tally *restarts) {
    return tally_counts(history, restarts, XTC__TALLY_RESTART) &&
           restarts->recent.count >= RESTARTS_MIN &&
           (restarts->reason != 0 || tally_rate(restarts) >= CLEAN_RESTART_RATE);
}

/* Whether these restarts led to the supervisor's giving up, which has a tally of its own. */
static bool is_given_up(const struct history *history, const struct xtc__tally *restarts) {
    for (size_t i = 0; i < history->n_tallies && restarts->key.code == 0; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally->key.kind == XTC__TALLY_RESTART && tally->key.code != 0 &&
            tally->key.object == restarts->key.object && tally->last_ns >= restarts->last_ns) {
            return true;
        }
    }
    return false;
}

static void judge_crashes(struct target *target, const struct xtc__tally *crashes,
                          struct findings *findings) {
    const struct history *history = &target->history;
    const struct xtc__site *site = history_site(history, crashes->key.site);
    double age_s = (double)(history->overview.now_ns - history->overview.began_ns) / XTC_SEC;

    if (crashes->recent.count < CRASHES_MIN || crashes->recent.n_seconds < SECONDS_MIN ||
        site == NULL || tally_rate(crashes) * CRASHES_ONE_IN < (double)site->n_exits / age_s ||
        is_restarted(history, crashes)) {
        return;
    }
    (void)tally_report(
        target, crashes, findings, FOUND_CRASH_LOOP,
        "Mend what ends them; standard error has a line for each exit.",
        words_format("Crash loop: %s and others spawned at %s ended abnormally %" PRIu64
                     " times %s, with their work undone. %s",
                     words_past_who(target, &crashes->who).text,
                     words_spawn_site(target, site->spawn_site).text, crashes->recent.count,
                     tally_when(history, crashes).text, last_exit(crashes->reason, crashes).text),
        "ended here");
}

/* ---- Sends ---- */

/* An error's text starts with the name of the call. */
static const char *without_call(const char *error) {
    const char *colon = strstr(error, ": ");

    return colon != NULL ? colon + 2 : error;
}

static void judge_sends(struct target *target, const struct xtc__tally *sends,
                        struct findings *findings) {
    const struct task *receiver = scan_find(&target->scan, sends->peer);
    bool is_full = sends->key.code == XTC_E_AGAIN;
    struct xtc__who who = tally_who(&target->history, sends);
    uint64_t count = is_full || sends->n_same_peer > sends->recent.count ? sends->recent.count
                                                                         : sends->n_same_peer;
    struct words cause =
        is_full && receiver != NULL
            ? words_format("the mailbox of %s was full", words_who(target, sends->peer).text)
            : words_format("%s", without_call(sends->cause));
    struct finding *finding;

    if (count < (sends->recent.n_seconds >= SECONDS_MIN ? REFUSALS_MIN : REFUSALS_AT_ONCE_MIN)) {
        return;
    }
    finding = tally_report(
        target, sends, findings, FOUND_LOST_SENDS,
        is_full ? "Make the receiver faster, or wait for room with xtc_send_wait(); and check each "
                  "send's result."
                : "Look the receiver up by name for each send, or monitor it; and check each "
                  "send's result.",
        words_format("Lost sends: %s failed %" PRIu64
                     " times %s for %s: %s. Each message is lost unless it is sent again.",
                     sends->label, sends->recent.count, tally_when(&target->history, sends).text,
                     who.pid != XTC_PID_NONE ? words_past_who(target, &who).text
                                             : "a thread or a timer callback",
                     cause.text),
        "sent here");
    finding->loop = -1;
    finding_blame(finding, receiver);
}

void find_failures(struct target *target, struct findings *findings) {
    const struct history *history = &target->history;
    size_t n_sends;
    struct xtc__tally *sends = tallies_of_all_loops(history, XTC__TALLY_REFUSED, &n_sends);

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        /* A supervisor that gave up has left its children stopped, even if that was at the start.
         */
        if (tally->key.kind == XTC__TALLY_RESTART && !is_given_up(history, tally) &&
            (tally->key.code != 0 || restarts_often(history, tally))) {
            report_restarts(target, tally, findings);
        } else if (tally_counts(history, tally, XTC__TALLY_CRASH)) {
            judge_crashes(target, tally, findings);
        }
    }
    for (size_t i = 0; i < n_sends; i++) {
        judge_sends(target, &sends[i], findings);
    }
    free(sends);
}
