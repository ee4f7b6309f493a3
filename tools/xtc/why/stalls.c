/*
 * Finds what holds a loop: blocking calls, and long computations. The history tells both from a
 * thread that was merely not given a CPU, which is common on a shared machine and is no finding.
 */
#include <inttypes.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/why/growth.h"
#include "tools/xtc/why/searches.h"
#include "tools/xtc/why/tallies.h"

#define BLOCKING_HINT                                                                              \
    "Move the call to xtc_blocking_run(), or use the runtime's own form of it, which parks."
#define HOG_HINT "In a long computation call xtc_yield_if_due(), or move it to xtc_blocking_run()."

/* Blocking counts if one call is this long, or if many calls take this share of the time. */
#define BLOCK_NS (50 * XTC_MS)
#define BLOCK_SHARE 0.03
/* It also counts if long turns that block come again and again, and take this share. */
#define LONG_BLOCK_SHARE 0.005

/* Computing counts if one turn is this long, or if long turns take this share of the time. */
#define HOG_NS (100 * XTC_MS)
#define HOG_SHARE 0.25
/* It also counts if turns of this mean length come again and again, and take this share. */
#define REPEATED_HOG_NS (20 * XTC_MS)
#define REPEATED_HOG_SHARE 0.02

enum { REPEATS_MIN = 3, SAMPLES_MIN = 10 };

/*
 * A loop that is usually held or crowded is also reported if its mean turn is this long. The tasks
 * that take at least HOG_PART of its time are then named.
 */
#define HOG_MEAN_TURN_NS (2 * XTC_MS)
#define HOG_PART 0.02

static struct words others_waiting(const struct loop *loop) {
    int count = loop->detail.n_ready;

    return count == 0 ? words_format("Its timers and I/O wait meanwhile.")
                      : words_format("%d other task%s for a turn, and so do its timers and I/O.",
                                     count, count == 1 ? " waits" : "s wait");
}

static struct words others_on(const struct loop *loop) {
    int count = loop->detail.info.n_alive - 1;

    return count <= 0
               ? words_format("The loop's timers and I/O wait meanwhile.")
               : words_format("The loop's %d other task%s, its timers and its I/O wait meanwhile.",
                              count, human_plural((uint64_t)count));
}

static double percent(double share) {
    return share < 1 ? 100 * share : 100;
}

/* ---- A loop that is held now ---- */

static bool is_in_one_turn(const struct scan *scan, const struct loop *loop) {
    return loop->first_turn == loop->detail.info.tasks_run &&
           loop->detail.stalled_ns >= scan_looked_ns(scan) &&
           loop->detail.stalled_ns >= XTC_LONG_TURN_NS;
}

static void report_held_loop(struct target *target, const struct loop *loop,
                             struct findings *findings) {
    const xtc_loop_detail_t *detail = &loop->detail;
    const struct xtc__long_turn *turn =
        history_turn(&target->history, detail->number, detail->running, target->scan.first_ns,
                     target->scan.program.now_ns);
    struct words who = detail->running != XTC_PID_NONE ? words_who(target, detail->running)
                                                       : words_format("a timer callback");
    struct finding *finding =
        turn != NULL && turn->blocked_ns > turn->cpu_ns
            ? findings_add(
                  findings, FOUND_BLOCKING, BLOCKING_HINT,
                  words_format("Blocking: %s has held loop %d for %s, and is blocked in %s. %s",
                               who.text, detail->number, human_ns(detail->stalled_ns).text,
                               turn->syscall_name, others_waiting(loop).text))
            : findings_add(findings, FOUND_HOG, HOG_HINT,
                           words_format("Hog: %s has held loop %d for %s without yielding. %s",
                                        who.text, detail->number, human_ns(detail->stalled_ns).text,
                                        others_waiting(loop).text));

    finding->size = 1;
    finding->loop = detail->number;
    finding->shows_loop_stack = detail->running == XTC_PID_NONE;
    finding_blame(finding, scan_find(&target->scan, detail->running));
}

/* ---- What has held a loop lately ---- */

/* Merges one site's tallies of a kind on one loop, whatever their system calls. */
static struct xtc__tally sum_of(const struct history *history, enum xtc__tally_kind kind, int loop,
                                int site) {
    struct xtc__tally sum = {0};

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *tally = &history->tallies[i];

        if (tally_counts(history, tally, kind) && tally->key.loop == loop &&
            (site < 0 || tally->key.site == site)) {
            tally_merge(&sum, tally);
        }
    }
    return sum;
}

/* The sampler also counts each long block, so the samples of a single one are not "many calls". */
static bool blocks_often(const struct xtc__tally *samples, const struct xtc__tally *turns) {
    return samples->recent.count >= SAMPLES_MIN && tally_share(samples) >= BLOCK_SHARE &&
           (turns->recent.count >= REPEATS_MIN || samples->recent.ns > 2 * turns->recent.ns);
}

static bool blocks_long(const struct xtc__tally *turns) {
    return turns->longest_ns >= BLOCK_NS ||
           (turns->recent.count >= REPEATS_MIN && turns->recent.n_seconds > 1 &&
            tally_share(turns) >= LONG_BLOCK_SHARE);
}

static struct words long_turns_of(const struct history *history, const struct xtc__tally *turns) {
    return turns->recent.count == 1
               ? words_format("for %s, %s", human_ns(turns->longest_ns).text,
                              tally_when(history, turns).text)
               : words_format("%" PRIu64 " times %s, for up to %s and %s in all",
                              turns->recent.count, tally_when(history, turns).text,
                              human_ns(turns->longest_ns).text, human_ns(turns->recent.ns).text);
}

/* A tally names one task, but counts for all of its spawn site. */
static const char *and_its_like(const struct history *history, const struct xtc__tally *tally) {
    const struct xtc__site *site = history_site(history, tally->key.site);

    return site != NULL && site->n_spawns > 1 && tally->recent.count > 1 ? " or others like it"
                                                                         : "";
}

/* Reports the blocking of one site on a loop, or with a site of -1 that of all sites together. */
static void find_blocking_of(struct target *target, const struct loop *loop, int site,
                             struct findings *findings) {
    const struct history *history = &target->history;
    struct xtc__tally samples = sum_of(history, XTC__TALLY_BLOCKED, loop->detail.number, site);
    struct xtc__tally turns = sum_of(history, XTC__TALLY_LONG_BLOCK, loop->detail.number, site);
    bool is_long = site >= 0 && blocks_long(&turns) && 2 * turns.recent.ns >= samples.recent.ns;
    const struct xtc__tally *shown = is_long ? &turns : &samples;
    struct xtc__who who = tally_who(history, shown);
    struct words evidence;

    if (!blocks_often(&samples, &turns) && (site < 0 || !blocks_long(&turns))) {
        return;
    }
    evidence = is_long ? long_turns_of(history, &turns)
                       : words_format("for %.0f%% of the time %s", percent(tally_share(&samples)),
                                      tally_when(history, &samples).text);
    (void)tally_report(target, shown, findings, FOUND_BLOCKING, BLOCKING_HINT,
                       words_format("Blocking: %s%s blocked loop %d in %s %s. %s",
                                    words_past_who(target, &who).text,
                                    site < 0 ? " and others" : and_its_like(history, shown),
                                    loop->detail.number, shown->label, evidence.text,
                                    others_on(loop).text),
                       "blocked here");
}

static bool is_first_of_its_site(const struct history *history, size_t at) {
    struct xtc__tally_key key = history->tallies[at].key;

    for (size_t i = 0; i < at; i++) {
        struct xtc__tally_key other = history->tallies[i].key;

        if (other.loop == key.loop && other.site == key.site &&
            (other.kind == XTC__TALLY_BLOCKED || other.kind == XTC__TALLY_LONG_BLOCK)) {
            return false;
        }
    }
    return true;
}

static void find_blocking(struct target *target, const struct loop *loop,
                          struct findings *findings) {
    const struct history *history = &target->history;
    size_t n_before = findings->count;

    for (size_t i = 0; i < history->n_tallies; i++) {
        struct xtc__tally_key key = history->tallies[i].key;

        if ((key.kind == XTC__TALLY_BLOCKED || key.kind == XTC__TALLY_LONG_BLOCK) &&
            key.loop == loop->detail.number && is_first_of_its_site(history, i)) {
            find_blocking_of(target, loop, key.site, findings);
        }
    }
    if (findings->count == n_before) {
        find_blocking_of(target, loop, -1, findings);
    }
}

static bool computes_too_long(const struct xtc__tally *turns) {
    bool is_repeated = turns->recent.count >= REPEATS_MIN;

    return turns->longest_ns >= HOG_NS || (is_repeated && tally_share(turns) >= HOG_SHARE) ||
           (is_repeated && turns->recent.ns >= (int64_t)turns->recent.count * REPEATED_HOG_NS &&
            tally_share(turns) >= REPEATED_HOG_SHARE);
}

static void find_hogs(struct target *target, const struct loop *loop, struct findings *findings) {
    const struct history *history = &target->history;

    for (size_t i = 0; i < history->n_tallies; i++) {
        const struct xtc__tally *turns = &history->tallies[i];
        struct xtc__who who = tally_who(history, turns);

        if (tally_counts(history, turns, XTC__TALLY_LONG_RUN) &&
            turns->key.loop == loop->detail.number && computes_too_long(turns)) {
            (void)tally_report(target, turns, findings, FOUND_HOG, HOG_HINT,
                               words_format("Hog: %s%s computed on loop %d without yielding %s. %s",
                                            words_past_who(target, &who).text,
                                            and_its_like(history, turns), loop->detail.number,
                                            long_turns_of(history, turns).text,
                                            others_on(loop).text),
                               "computed here");
        }
    }
}

/* ---- Turns that are too short to be remembered, and too long for a loop with many ---- */

static void find_hogs_together(const struct target *target, const struct loop *loop,
                               struct findings *findings) {
    const struct scan *scan = &target->scan;
    double on_cpu = 1 - (double)series_latest(&target->history.overview.cpu_wait_ns) / XTC_SEC;
    int64_t turn_ns =
        mean_ns((int64_t)(on_cpu * (double)(loop->detail.busy_ns - loop->first_busy_ns)),
                loop->detail.info.tasks_run - loop->first_turn + 1);
    struct finding *finding;

    if ((2 * loop->n_held <= scan->n_scans && 2 * loop->n_crowded <= scan->n_scans) ||
        turn_ns < HOG_MEAN_TURN_NS) {
        return;
    }
    finding = findings_add(findings, FOUND_HOG, HOG_HINT,
                           words_format("Hogs: the turns on loop %d take %s on average. %s",
                                        loop->detail.number, human_ns(turn_ns).text,
                                        others_waiting(loop).text));
    finding->loop = loop->detail.number;
    /* The running task comes first, because its stack is the most informative. */
    finding_blame(finding, scan_find(scan, loop->detail.running));
    for (size_t i = 0; i < scan->n_tasks; i++) {
        const struct task *task = &scan->tasks[i];

        if (task->loop == loop->detail.number && task->info.pid != loop->detail.running &&
            (double)(task->run_ns - task->trend.first_run_ns) >=
                HOG_PART * (double)scan_looked_ns(scan)) {
            finding_blame(finding, task);
        }
    }
}

static void report_unattended(const struct loop *loop, struct findings *findings) {
    (void)findings_add(
        findings, FOUND_UNATTENDED, "Call xtc_loop_run(), or xtc_loop_run_once() more often.",
        words_format("Unattended: no thread is running loop %d, where %d task%s ready.",
                     loop->detail.number, loop->detail.n_ready,
                     loop->detail.n_ready == 1 ? " is" : "s are"));
}

void find_stalls(struct target *target, struct findings *findings) {
    const struct scan *scan = &target->scan;

    for (size_t i = 0; i < scan->n_loops; i++) {
        const struct loop *loop = &scan->loops[i];

        if (is_in_one_turn(scan, loop)) {
            report_held_loop(target, loop, findings);
            continue;
        }
        if (loop->n_unattended == scan->n_scans &&
            loop->first_turn == loop->detail.info.tasks_run) {
            report_unattended(loop, findings);
        }
        find_blocking(target, loop, findings);
        find_hogs(target, loop, findings);
        if (!findings_have(findings, FOUND_BLOCKING, loop->detail.number) &&
            !findings_have(findings, FOUND_HOG, loop->detail.number)) {
            find_hogs_together(target, loop, findings);
        }
    }
}
