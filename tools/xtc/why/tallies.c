#include "tools/xtc/why/tallies.h"

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"

/* The warm-up ends when every loop is first idle, unless that takes longer than this. */
#define WARM_UP_MAX_NS (30 * XTC_SEC)

/* Trouble is over after this long without it, and three times its usual interval. */
#define QUIET_NS (10 * XTC_SEC)

bool tally_counts(const struct history *history, const struct xtc__tally *tally,
                  enum xtc__tally_kind kind) {
    const struct xtc__overview *overview = &history->overview;

    return tally->key.kind == kind && (tally->last_ns > overview->settled_ns ||
                                       overview->settled_ns - overview->began_ns > WARM_UP_MAX_NS);
}

int64_t mean_ns(int64_t total_ns, uint64_t count) {
    return count != 0 && count <= INT64_MAX ? total_ns / (int64_t)count : 0;
}

int64_t tally_period_ns(const struct xtc__tally *tally) {
    return tally->last_ns - tally->first_ns > XTC_SEC ? tally->last_ns - tally->first_ns : XTC_SEC;
}

double tally_share(const struct xtc__tally *tally) {
    return (double)tally->recent.ns / (double)tally_period_ns(tally);
}

double tally_rate(const struct xtc__tally *tally) {
    return (double)tally->recent.count * XTC_SEC / (double)tally_period_ns(tally);
}

bool tally_is_over(const struct history *history, const struct xtc__tally *tally) {
    int64_t interval_ns = mean_ns(tally->last_ns - tally->first_ns, tally->recent.n_seconds + 1);

    return history->overview.now_ns - tally->last_ns > QUIET_NS + 3 * interval_ns;
}

struct words tally_when(const struct history *history, const struct xtc__tally *tally) {
    struct human first = human_ns(history->overview.now_ns - tally->first_ns);
    struct human last = human_ns(history->overview.now_ns - tally->last_ns);

    if (tally->recent.count == 1 || tally->last_ns - tally->first_ns < XTC_SEC / 2) {
        return words_format("%s ago", last.text);
    }
    return history->overview.now_ns - tally->last_ns < 2 * XTC_SEC
               ? words_format("in the last %s", first.text)
               : words_format("from %s to %s ago", first.text, last.text);
}

void tally_merge(struct xtc__tally *sum, const struct xtc__tally *from) {
    struct xtc__tally other = *from;

    if (from->recent.ns != sum->recent.ns ? from->recent.ns > sum->recent.ns
                                          : from->recent.count > sum->recent.count) {
        other = *sum;
        *sum = *from;
    }
    if (other.recent.count == 0) {
        return;
    }
    sum->recent.count += other.recent.count;
    sum->recent.ns += other.recent.ns;
    if (other.recent.n_seconds > sum->recent.n_seconds) {
        sum->recent.n_seconds = other.recent.n_seconds;
    }
    sum->longest_ns = other.longest_ns > sum->longest_ns ? other.longest_ns : sum->longest_ns;
    sum->first_ns = other.first_ns < sum->first_ns ? other.first_ns : sum->first_ns;
    sum->last_ns = other.last_ns > sum->last_ns ? other.last_ns : sum->last_ns;
}

static bool differ_only_by_loop(struct xtc__tally_key a, struct xtc__tally_key b) {
    return a.site == b.site && a.code == b.code && a.object == b.object;
}

struct xtc__tally *tallies_of_all_loops(const struct history *history, enum xtc__tally_kind kind,
                                        size_t *count) {
    struct xtc__tally *sums = zeroed(history->n_tallies, sizeof *sums);

    *count = 0;
    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];
        size_t at = 0;

        if (!tally_counts(history, tally, kind)) {
            continue;
        }
        while (at < *count && !differ_only_by_loop(sums[at].key, tally->key)) {
            at++;
        }
        *count += at == *count;
        tally_merge(&sums[at], tally);
    }
    return sums;
}

struct xtc__who tally_who(const struct history *history, const struct xtc__tally *tally) {
    const struct xtc__site *site = history_site(history, tally->key.site);

    return tally->who.pid == XTC_PID_NONE && site != NULL ? site->oldest : tally->who;
}

/* A wait for a lock may have ended in a timeout, so it is the holds that show progress there. */
bool queue_is_moving(const struct history *history, const struct task *waiter) {
    int kind = waiter->waits_for == XTC_WAITS_CHAN_SEND ? XTC__TALLY_WAIT : XTC__TALLY_HOLD;

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally->key.kind == kind && tally->key.object == waiter->wait_object) {
            return tally->recent.n_seconds > 1 &&
                   history->overview.now_ns - tally->last_ns < XTC_SEC;
        }
    }
    return false;
}

struct finding *tally_report(struct target *target, const struct xtc__tally *tally,
                             struct findings *findings, enum finding_kind kind, const char *hint,
                             struct words headline, const char *did) {
    struct finding *finding = findings_add(findings, kind, hint, headline);
    struct xtc__who who = tally_who(&target->history, tally);

    finding->size = tally->recent.ns != 0 ? tally_share(tally) : tally_rate(tally);
    finding->is_over = tally_is_over(&target->history, tally);
    finding->loop = tally->key.loop;
    finding->site = tally->key.site;
    if (did != NULL && tally->stack.count != 0) {
        finding_blame_past(finding, &who, words_format("%s", did), &tally->stack);
    } else if (did != NULL) {
        finding_blame(finding, scan_find(&target->scan, who.pid));
    }
    return finding;
}
