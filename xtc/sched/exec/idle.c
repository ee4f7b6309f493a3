/*
 * A loop with nothing to run spins for a moment, tries to steal, and sleeps. xtc/sched/peers.h
 * describes the handshake that keeps it from sleeping through new work.
 *
 * The relaxed loads of a spin or a thief are only hints, since the loop goes through the handshake
 * before it sleeps. The steal queue needs no handshake, because only the loop itself adds to it.
 */
#include "xtc/sched/exec/idle.h"

#include "probes/probes.h"
#include "xtc/sched/exec/rescue.h"
#include "xtc/sched/exec/steal.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/runq.h"

enum {
    IDLE_SPIN_NS = XTC__STEAL_PATIENCE_NS,
    IDLE_TURNS_PER_CLOCK_READ = 8,
    /* Being woken takes about this long, so a shorter wait would have been cheaper as a spin. */
    IDLE_SHORT_WAIT_NS = 150000,
    SEARCH_MIN_NS = 50000,
    SEARCH_MAX_NS = 1000000,
};

static void idle_withdraw_surplus(struct xtc_loop *loop) {
    if (XTC_LOAD(&loop->has_surplus, SEQ_CST)) {
        XTC_STORE(&loop->has_surplus, false, SEQ_CST);
        (void)XTC_FETCH_SUB(&loop->exec->n_with_surplus, 1, SEQ_CST);
    }
}

static bool idle_is_needed(const struct xtc_loop *loop) {
    const struct xtc_exec *exec = loop->exec;

    return !xtc__runq_is_empty(loop) || (XTC_LOAD(&exec->status, RELAXED) != XTC__EXEC_FINISHING &&
                                         (XTC_LOAD(&exec->ending, SEQ_CST) != 0 ||
                                          XTC_LOAD(&exec->n_keep_alives, SEQ_CST) == 0));
}

/* Whether a timer is so near that the loop should spin for it, since a real sleep would overrun. */
static bool idle_timer_is_near(const struct xtc_loop *loop, int64_t now_ns) {
    int64_t near_ns = loop->worker->slack_ns > IDLE_SPIN_NS ? loop->worker->slack_ns : IDLE_SPIN_NS;

    return loop->seam == &xtc__real_seam && xtc__timers_peek_earliest(loop) - now_ns < near_ns;
}

/*
 * Spins for a moment, and then for as long as a timer is near, or it is not yet clear whether to
 * steal. Returns true if the loop gets something to do, or `limit_ns` comes, before the spin ends.
 */
static bool idle_spin(struct xtc_loop *loop, struct xtc__steal_watch *watch, int64_t start_ns,
                      int64_t limit_ns) {
    const int64_t end_ns = start_ns + IDLE_SPIN_NS;

    for (int64_t now_ns = start_ns;
         now_ns < end_ns || xtc__steal_is_open(watch, end_ns) || idle_timer_is_near(loop, now_ns);
         now_ns = loop->seam->clock_mono()) {
        if (now_ns >= xtc__earlier(limit_ns, xtc__timers_peek_earliest(loop))) {
            return true;
        }
        if (xtc__polling_is_pending(loop)) {
            xtc__polling_check(loop, now_ns);
        }
        if (idle_is_needed(loop) || (loop->has_peers && xtc__steal_look(loop, watch, now_ns))) {
            return true;
        }
        for (int turn = 0; turn < IDLE_TURNS_PER_CLOCK_READ; turn++) {
            if (xtc__runq_has_posts(loop)) {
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
        /* The kernel may add its slack to the sleep, and adds all of it if the CPU is idle. */
        int64_t early_ns = timeout_ns > loop->worker->slack_ns ? loop->worker->slack_ns : 0;

        loop->seam->futex_wait(&loop->sleeping, XTC__SLEEP_ON_FUTEX, until_ns - early_ns);
    }
    XTC_OPAQUE(n_events);
    XTC_PROBE(LOOP_POLL, loop->index, timeout_ns, n_events);
}

/*
 * Blocks until `until_ns`. It wakes sooner if it becomes the searcher, or stands by to rescue busy
 * peers.
 */
static void idle_block_serving_peers(struct xtc_loop *loop, bool polls, int64_t now_ns,
                                     int64_t until_ns) {
    struct xtc_exec *exec = loop->exec;
    bool stands_by = xtc__rescue_begin_sleep(loop, now_ns);
    bool searches = XTC_LOAD(&exec->n_with_surplus, SEQ_CST) > 0 &&
                    !XTC_SWAP(&exec->has_searcher, true, SEQ_CST);

    until_ns = stands_by ? xtc__earlier(until_ns, now_ns + XTC__RESCUE_INTERVAL_NS) : until_ns;
    until_ns = searches ? xtc__earlier(until_ns, now_ns + loop->worker->search_ns) : until_ns;
    idle_block(loop, polls, now_ns, until_ns);
    if (searches) {
        loop->worker->search_ns = xtc__earlier(2 * loop->worker->search_ns, SEARCH_MAX_NS);
        XTC_STORE(&exec->has_searcher, false, SEQ_CST);
    }
    if (stands_by) {
        xtc__rescue_stand_down(loop);
    }
}

/* Sleeps once. Returns true if the loop has something to do, or a timer or `limit_ns` is due. */
static bool idle_sleep(struct xtc_loop *loop, int64_t limit_ns) {
    int64_t now_ns = loop->seam->clock_mono();
    bool polls = xtc__polling_is_pending(loop);
    bool blocks;
    int64_t until_ns;

    XTC_STORE(&loop->sleeping, polls ? XTC__SLEEP_ON_POLLER : XTC__SLEEP_ON_FUTEX, SEQ_CST);
    until_ns = xtc__earlier(limit_ns, xtc__timers_earliest(loop));
    blocks = now_ns < until_ns && !idle_is_needed(loop) && !XTC_LOAD(&loop->has_surplus, SEQ_CST);
    if (blocks) {
        idle_block_serving_peers(loop, polls, now_ns, until_ns);
    }
    if (XTC_SWAP(&loop->sleeping, XTC__AWAKE, SEQ_CST) == XTC__AWAKE && polls) {
        loop->polling.n_wakes_owed++;
    }
    now_ns = loop->seam->clock_mono();
    if (polls && blocks) {
        xtc__polling_deliver(loop, now_ns);
    }
    return idle_is_needed(loop) || now_ns >= until_ns;
}

/*
 * Whether to spin before sleeping. The loop does not while file writes are pending, since a kernel
 * thread may need this CPU for them.
 */
static bool idle_should_spin(const struct xtc_loop *loop, int64_t now_ns) {
    return !xtc__polling_has(loop, XTC__POLLING_WRITES) &&
           (loop->worker->spin_pays || idle_timer_is_near(loop, now_ns));
}

void xtc__loop_idle(struct xtc_loop *loop, int64_t limit_ns) {
    int64_t start_ns = loop->seam->clock_mono();
    bool spin = idle_should_spin(loop, start_ns);
    bool slept = false;

    XTC_STORE(&loop->is_idle, true, RELAXED);
    xtc__observe_idle(loop, start_ns);
    loop->worker->search_ns = SEARCH_MIN_NS;
    for (int64_t now_ns = start_ns;; now_ns = loop->seam->clock_mono()) {
        struct xtc__steal_watch watch;

        idle_withdraw_surplus(loop);
        xtc__rescue_held_peers(loop, now_ns);
        if ((xtc__steal_begin(loop, &watch, now_ns) || spin) &&
            idle_spin(loop, &watch, now_ns, limit_ns)) {
            break;
        }
        spin = false;
        slept = true;
        if (idle_sleep(loop, limit_ns)) {
            break;
        }
    }
    XTC_STORE(&loop->is_idle, false, RELAXED);
    loop->worker->spin_pays = !xtc__runq_is_empty(loop) &&
                              (!slept || loop->seam->clock_mono() - start_ns < IDLE_SHORT_WAIT_NS);
    xtc__loop_find_searcher(loop);
    xtc__rescue_begin_work(loop);
}
