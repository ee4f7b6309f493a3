/*
 * The sleep handshake. The loop sets `sleeping` and then looks for work; a producer publishes work
 * and then looks at `sleeping`. All four steps are sequentially consistent (for timers, the wheel's
 * lock orders them), so at least one side sees the other. Whoever clears the flag makes the one
 * system call: to the futex, or, if the loop has I/O pending, to the poller's doorbell.
 *
 *   the producer writes                   and the sleeper reads it in
 *   `inbox`, in xtc__runq_post()          runq_has_pinned()
 *   `backlog.count`, in backlog_push()    xtc__runq_n_stealable()
 *   `ending`, `n_holds`, in lifecycle.c   idle_is_needed()
 *   the wheel, under its lock             xtc__timers_earliest()
 *
 * The ring is filled only by the loop itself. The relaxed loads of a spin or a thief are hints, and
 * the loop goes through the handshake before it sleeps.
 *
 * The watch. Waking a peer for every migratable task would cost far more than the task, and most
 * are run by their own loop within nanoseconds. So a loop only says, once per busy spell, that it
 * is `offering`. While any loop is, one sleeper has the watch: it wakes now and then to steal what
 * has been left waiting. When none is, nobody polls. An offer and a loop that falls asleep, or
 * gives up the watch, find each other by the same handshake over `n_offering`, `sleeping` and
 * `watched`.
 */
#include "xtc/sched/idle.h"

#include "probes/probes.h"
#include "xtc/sched/observe.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/rescue.h"
#include "xtc/sched/runq.h"
#include "xtc/sched/steal.h"

enum {
    /* A task that has waited this long is worth the cache misses of moving it. */
    IDLE_SPIN_NS = 20000,
    IDLE_TURNS_PER_CLOCK_READ = 8,
    /* Being woken takes about this long, so a shorter wait would have been cheaper as a spin. */
    IDLE_SHORT_WAIT_NS = 150000,
    WATCH_MIN_NS = 50000,
    WATCH_MAX_NS = 1000000,
};

bool xtc__loop_ring(struct xtc_loop *loop) {
    uint32_t how;

    if (XTC_UNLIKELY(loop->seam != xtc__this_seam()) && !xtc__seam_crossed(loop->seam)) {
        return false;
    }
    how = XTC_LOAD(&loop->sleeping, SEQ_CST);
    how = XTC_LIKELY(how == XTC__AWAKE) ? how : XTC_SWAP(&loop->sleeping, XTC__AWAKE, SEQ_CST);
    if (how == XTC__SLEEP_ON_FUTEX) {
        loop->seam->futex_wake(&loop->sleeping);
    } else if (how == XTC__SLEEP_ON_POLLER) {
        xtc__polling_ring(loop);
    }
    return how != XTC__AWAKE;
}

void xtc__loop_ring_a_peer(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    for (int step = 1; step < exec->n_loops; step++) {
        if (xtc__loop_ring(&exec->loops[(loop->index + step) % exec->n_loops])) {
            return;
        }
    }
}

/* Wakes a sleeper, other than `busy`, if there are offers and nobody has the watch. */
static void idle_find_watcher(struct xtc_loop *busy) {
    struct xtc_exec *exec = busy->exec;

    if (XTC_LOAD(&exec->n_offering, SEQ_CST) > 0 && !XTC_LOAD(&exec->watched, SEQ_CST)) {
        xtc__loop_ring_a_peer(busy);
    }
}

bool xtc__loop_offer(struct xtc_loop *loop) {
    if (XTC_LOAD(&loop->offering, SEQ_CST)) {
        return false;
    }
    /* Counted first, so that the count is never below the number of flags. */
    (void)XTC_FETCH_ADD(&loop->exec->n_offering, 1, SEQ_CST);
    if (XTC_SWAP(&loop->offering, true, SEQ_CST)) {
        (void)XTC_FETCH_SUB(&loop->exec->n_offering, 1, SEQ_CST);
        return false;
    }
    idle_find_watcher(loop);
    return true;
}

static void idle_withdraw_offer(struct xtc_loop *loop) {
    if (XTC_LOAD(&loop->offering, SEQ_CST)) {
        XTC_STORE(&loop->offering, false, SEQ_CST);
        (void)XTC_FETCH_SUB(&loop->exec->n_offering, 1, SEQ_CST);
    }
}

static bool idle_is_needed(const struct xtc_loop *loop) {
    const struct xtc_exec *exec = loop->exec;

    return !xtc__runq_is_empty(loop) ||
           (XTC_LOAD(&exec->status, RELAXED) != XTC__EXEC_FINISHING &&
            (XTC_LOAD(&exec->ending, SEQ_CST) != 0 || XTC_LOAD(&exec->n_holds, SEQ_CST) == 0));
}

/* True if the loop has something to do, or its time is up, before the spin ends. */
static bool idle_spin(struct xtc_loop *loop, int64_t start_ns, int64_t limit_ns) {
    for (int64_t now_ns = start_ns; now_ns - start_ns < IDLE_SPIN_NS;
         now_ns = loop->seam->clock_mono()) {
        if (now_ns >= xtc__earlier(limit_ns, xtc__timers_peek_earliest(loop))) {
            return true;
        }
        if (xtc__polling_is_pending(loop)) {
            xtc__polling_look(loop, now_ns);
        }
        for (int turn = 0; turn < IDLE_TURNS_PER_CLOCK_READ; turn++) {
            if (idle_is_needed(loop)) {
                return true;
            }
            loop->seam->relax(0);
        }
    }
    return false;
}

XTC_PROBE_SITE static void idle_block(struct xtc_loop *loop, bool polls, int64_t now_ns,
                                      int64_t until_ns) {
    int64_t timeout_ns = until_ns == XTC_NEVER ? -1 : until_ns - now_ns;
    int n_events = 0;

    XTC_OPAQUE(timeout_ns);
    if (polls) {
        n_events = xtc__polling_wait(loop, timeout_ns);
    } else {
        loop->seam->futex_wait(&loop->sleeping, XTC__SLEEP_ON_FUTEX, until_ns);
    }
    XTC_OPAQUE(n_events);
    XTC_PROBE(LOOP_POLL, loop->index, timeout_ns, n_events);
}

/* Blocks until `until_ns`, or less long if it takes on the watch or stands by for busy peers. */
static void idle_block_on_duty(struct xtc_loop *loop, bool polls, int64_t now_ns,
                               int64_t until_ns) {
    struct xtc_exec *exec = loop->exec;
    bool stands_by = xtc__rescue_begin_sleep(loop, now_ns);
    bool watching =
        XTC_LOAD(&exec->n_offering, SEQ_CST) > 0 && !XTC_SWAP(&exec->watched, true, SEQ_CST);

    until_ns = stands_by ? xtc__earlier(until_ns, now_ns + XTC__RESCUE_INTERVAL_NS) : until_ns;
    until_ns = watching ? xtc__earlier(until_ns, now_ns + loop->watch_ns) : until_ns;
    idle_block(loop, polls, now_ns, until_ns);
    if (watching) {
        loop->watch_ns = xtc__earlier(2 * loop->watch_ns, WATCH_MAX_NS);
        XTC_STORE(&exec->watched, false, SEQ_CST);
    }
    if (stands_by) {
        xtc__rescue_stand_down(loop);
    }
}

/* Sleeps once. True if the loop has something to do, or its time is up. */
static bool idle_sleep(struct xtc_loop *loop, int64_t limit_ns) {
    int64_t now_ns = loop->seam->clock_mono();
    bool polls = xtc__polling_is_pending(loop);
    bool blocks;
    int64_t until_ns;

    XTC_STORE(&loop->sleeping, polls ? XTC__SLEEP_ON_POLLER : XTC__SLEEP_ON_FUTEX, SEQ_CST);
    until_ns = xtc__earlier(limit_ns, xtc__timers_earliest(loop));
    blocks = now_ns < until_ns && !idle_is_needed(loop) && !XTC_LOAD(&loop->offering, SEQ_CST);
    if (blocks) {
        idle_block_on_duty(loop, polls, now_ns, until_ns);
    }
    if (XTC_SWAP(&loop->sleeping, XTC__AWAKE, SEQ_CST) == XTC__AWAKE && polls) {
        loop->polling.n_rings_owed++;
    }
    now_ns = loop->seam->clock_mono();
    if (polls && blocks) {
        xtc__polling_deliver(loop, now_ns);
    }
    return idle_is_needed(loop) || now_ns >= until_ns;
}

/* A real sleep overruns by more than a whole spin, so a timer that near is spun for. */
static bool idle_should_spin(const struct xtc_loop *loop, int64_t now_ns) {
    if (xtc__polling_has(loop, XTC__POLLING_WRITES)) {
        return false;
    }
    return loop->spin_pays || (loop->seam == &xtc__real_seam &&
                               xtc__timers_peek_earliest(loop) - now_ns < IDLE_SPIN_NS);
}

void xtc__loop_idle(struct xtc_loop *loop, int64_t limit_ns) {
    int64_t start_ns = loop->seam->clock_mono();
    bool spin = idle_should_spin(loop, start_ns);
    bool slept = false;

    XTC_STORE(&loop->idling, true, RELAXED);
    xtc__observe_idle(loop, start_ns);
    loop->watch_ns = WATCH_MIN_NS;
    for (int64_t now_ns = start_ns;; now_ns = loop->seam->clock_mono()) {
        struct xtc__steal_marks marks;

        idle_withdraw_offer(loop);
        xtc__rescue_look(loop, now_ns);
        if (xtc__steal_mark(loop, &marks) || spin) {
            if (idle_spin(loop, now_ns, limit_ns) || xtc__steal_stale(loop, &marks)) {
                break;
            }
        }
        spin = false;
        slept = true;
        if (idle_sleep(loop, limit_ns)) {
            break;
        }
    }
    XTC_STORE(&loop->idling, false, RELAXED);
    loop->spin_pays = !xtc__runq_is_empty(loop) &&
                      (!slept || loop->seam->clock_mono() - start_ns < IDLE_SHORT_WAIT_NS);
    idle_find_watcher(loop);
    xtc__rescue_begin_work(loop);
}
