/*
 * The sampler sleeps on xtc__history_sleeps. It sets that word when it finds every loop idle, and a
 * loop that becomes busy marks itself so and then tests the word. Neither uses a fence, so each
 * could miss the other's store. But the sampler looks once more, a whole period later, before it
 * sleeps.
 *
 * A turn's start and end are known to within a period, and exactly if it has a batch to itself.
 */
#include "inspect/history/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "inspect/backtrace/backtrace.h"
#include "inspect/history/sites.h"
#include "inspect/history/store.h"
#include "inspect/history/tallies.h"
#include "inspect/who.h"
#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "platforms/os/pages.h"
#include "platforms/os/usage.h"
#include "xtc/base/background.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

enum {
    /* Each pause is randomly up to half of this longer or shorter, to avoid any rhythm of the work.
     */
    LOOK_PERIOD_NS = 5000000,
    /* A look that comes this late shows that the whole program stood still. */
    LOOK_LATE_NS = 20000000,
    /* The kernel is asked about a thread only if it has been busy this long without computing. */
    LOOK_DEFICIT_NS = 50000,
    /* If one part in this many of a turn's time off the CPU was blocked, it all counts as that. */
    LOOK_BLOCKED_ONE_IN = 5,
    LOOK_SPIN_NS_PER_YIELD = 1000,
    /* Taking a stack by signal costs the sampler a tick of the kernel, so short turns get fewer. */
    LOOK_SIGNAL_INTERVAL_NS = 100000000,
    LOOK_SURE_SIGNAL_NS = 40000000,
    /* Turns that begin this early belong to the program's start, and are not tallied. */
    LOOK_START_UP_NS = 500000000,
    LOOK_LOOPS_MAX = 2048,
};

/* A loop as one look finds it. */
struct look {
    bool is_busy;
    int thread_id;
    struct xtc__task *task;
    uint64_t pid, turn, n_yields;
    int64_t at_ns, batch_ns, busy_ns, cpu_ns;
};

struct looked_loop {
    struct xtc_loop *loop; /* NULL unless it is live */
    struct look last;
    bool was_blocked;
    int64_t stack_taken_ns;     /* how long the turn had lasted when its stack was taken */
    struct xtc__long_turn turn; /* the one that the last look found, however short so far */
};

uint64_t xtc__sampler_n_looks;

/* Only the sampler's thread uses the fields after `is_stopping`, which is atomic. */
static struct {
    pthread_t thread;
    bool is_stopping;
    int64_t began_ns, next_signal_ns;
    bool has_settled;
    struct looked_loop *loops; /* indexed by their numbers */
    size_t n_loops;
} looker;

/* ---- One loop ---- */

/*
 * These two read another thread's task, which a relaxed load has given. A slot stays mapped for
 * ever, but TSan cannot see that it was mapped before that load.
 */
__attribute__((no_sanitize("thread"), noinline)) static uint64_t
look_id_of(const volatile struct xtc__task *task) {
    return task->id;
}

__attribute__((no_sanitize("thread"), noinline)) static uintptr_t
look_entry_of(const volatile struct xtc__task *task) {
    return (uintptr_t)task->fn.proc;
}

static struct look look_at(const struct xtc_loop *loop, const struct look *last) {
    const struct xtc__loop_record *record = xtc__record_of(loop);
    struct look look = {.at_ns = xtc__real_seam.clock_mono(), .cpu_ns = last->cpu_ns};
    uint64_t word = XTC_PEEK(&record->busy_word);

    look.thread_id = XTC_PEEK(&record->thread_id);
    look.is_busy = (word & 1) != 0 && look.thread_id != 0;
    look.busy_ns = (int64_t)((word & 1) != 0 ? word + 2 * (uint64_t)look.at_ns : word) / 2;
    look.task = XTC_PEEK(&loop->current);
    look.pid = look.task != NULL ? look_id_of(look.task) : 0;
    look.turn = XTC_PEEK(&loop->tasks_run);
    look.batch_ns = XTC_PEEK(&loop->batch_ns);
    look.n_yields = XTC_PEEK(&loop->n_yields);
    if (look.thread_id != 0 && (look.is_busy || look.turn != last->turn || last->is_busy)) {
        look.cpu_ns = xtc__os_thread_cpu_ns(look.thread_id);
    }
    return look;
}

static bool look_is_of_same_turn(const struct look *a, const struct look *b) {
    return a->is_busy && b->is_busy && a->turn == b->turn && a->batch_ns == b->batch_ns &&
           a->pid == b->pid;
}

static bool look_still_holds(const struct xtc_loop *loop, const struct look *look) {
    return XTC_PEEK(&loop->tasks_run) == look->turn &&
           XTC_PEEK(&loop->batch_ns) == look->batch_ns &&
           (XTC_PEEK(&xtc__record_of(loop)->busy_word) & 1) != 0;
}

/* The CPU time of the last `within_ns` before `now`. If the system cannot tell, that is all of it.
 */
static int64_t look_cpu_since(const struct look *last, const struct look *now, int64_t within_ns) {
    int64_t cpu_ns = now->cpu_ns - last->cpu_ns;

    return now->cpu_ns < 0 ? within_ns : cpu_ns < 0 ? 0 : xtc__earlier(cpu_ns, within_ns);
}

/* Names a task, and returns its site. */
static int look_identify(struct xtc__task *task, uint64_t pid, struct xtc__who *who) {
    *who = (struct xtc__who){.pid = pid, .entry = task != NULL ? look_entry_of(task) : 0};
    xtc__copy_name_of(pid, who->name, sizeof who->name);
    return task != NULL ? xtc__site_of(task, pid) : 0;
}

static struct xtc__occurrence look_occurrence(const struct xtc__long_turn *turn,
                                              enum xtc__tally_kind kind, int64_t at_ns,
                                              int64_t ns) {
    bool is_block = kind == XTC__TALLY_BLOCKED || kind == XTC__TALLY_LONG_BLOCK;

    return (struct xtc__occurrence){
        .key = {0, is_block ? turn->syscall : 0, turn->loop, (uint16_t)turn->site, (uint8_t)kind},
        .at_ns = at_ns,
        .ns = ns,
        .label = is_block ? turn->syscall_name : NULL};
}

/* Adds the time up to `until_ns` to the turn, as computing, blocked or neither. */
static void look_extend_turn(struct looked_loop *looked, const struct look *now, int64_t until_ns,
                             bool is_blocked) {
    struct xtc__long_turn *turn = &looked->turn;
    int64_t added_ns =
        until_ns > turn->began_ns + turn->held_ns ? until_ns - turn->began_ns - turn->held_ns : 0;
    int64_t cpu_ns = look_cpu_since(&looked->last, now, added_ns);

    turn->held_ns += added_ns;
    turn->cpu_ns += cpu_ns;
    turn->blocked_ns += is_blocked ? added_ns - cpu_ns : 0;
}

static void look_end_turn(struct looked_loop *looked, const struct look *now) {
    struct xtc__long_turn *turn = &looked->turn;
    int64_t end_ns = XTC_PEEK(&xtc__record_of(looked->loop)->long_batch_end_ns);
    bool is_block;
    struct xtc__occurrence occurrence;

    if (end_ns <= looked->last.at_ns || end_ns > now->at_ns) {
        end_ns =
            looked->last.at_ns + xtc__earlier(now->at_ns - looked->last.at_ns, LOOK_PERIOD_NS) / 2;
    }
    look_extend_turn(looked, now, end_ns, looked->was_blocked);
    if (looked->stack_taken_ns < 0) {
        return; /* it was not long yet at the last look, so it is not known whose it was */
    }
    /* A thread that blocks many times must also wait for a CPU after each, and is seldom caught. */
    if (LOOK_BLOCKED_ONE_IN * turn->blocked_ns >= turn->held_ns - turn->cpu_ns) {
        turn->blocked_ns = turn->held_ns - turn->cpu_ns;
    }
    turn->is_over = true;
    xtc__store_put_turn(turn);
    is_block = turn->blocked_ns > turn->cpu_ns;
    occurrence = look_occurrence(turn, is_block ? XTC__TALLY_LONG_BLOCK : XTC__TALLY_LONG_RUN,
                                 end_ns, turn->blocked_ns + turn->cpu_ns);
    if (occurrence.ns >= XTC__LONG_HOLD_NS &&
        turn->began_ns - looker.began_ns >= LOOK_START_UP_NS && xtc__tally_add(&occurrence) &&
        turn->stack.count != 0) {
        xtc__tally_show(&occurrence, &turn->who, &turn->stack);
    }
}

static void look_begin_turn(struct looked_loop *looked, const struct look *now) {
    struct xtc__long_turn *turn = &looked->turn;

    memset(turn, 0, offsetof(struct xtc__long_turn, stack.at));
    turn->loop = looked->loop->number;
    turn->began_ns = now->batch_ns > looked->last.at_ns ? now->batch_ns : looked->last.at_ns;
    looked->stack_taken_ns = -1;
}

/* Tallies a sample of a blocked thread, which stands for `weight_ns`. */
static void look_note_block(struct looked_loop *looked, const struct look *now, int syscall,
                            int64_t weight_ns) {
    struct xtc__long_turn *turn = &looked->turn;
    const char *name = syscall == XTC__BLOCKED_IN_FAULT  ? "a page fault"
                       : syscall == XTC__BLOCKED_UNKNOWN ? "a system call"
                                                         : xtc__os_syscall_name(syscall);
    struct xtc__occurrence occurrence;
    struct xtc__chain stack;

    turn->syscall = syscall;
    if (name != NULL) {
        xtc__copy_text(turn->syscall_name, sizeof turn->syscall_name, name);
    } else {
        (void)snprintf(turn->syscall_name, sizeof turn->syscall_name, "system call %d", syscall);
    }
    occurrence = look_occurrence(turn, XTC__TALLY_BLOCKED, now->at_ns, weight_ns);
    if (turn->began_ns - looker.began_ns >= LOOK_START_UP_NS && xtc__tally_add(&occurrence) &&
        xtc__backtrace_of_turn(looked->loop, now->pid, false, &stack)) {
        xtc__tally_show(&occurrence, &turn->who, &stack);
    }
}

/* A turn's stack is taken again whenever its length has quadrupled, as it may have moved on. */
static void look_note_long_turn(struct looked_loop *looked, const struct look *now,
                                bool is_blocked) {
    struct xtc__long_turn *turn = &looked->turn;
    bool may_signal = !is_blocked && turn->cpu_ns >= XTC__LONG_HOLD_NS / 2 &&
                      turn->cpu_ns >= turn->blocked_ns &&
                      (now->at_ns >= looker.next_signal_ns ||
                       (turn->cpu_ns >= LOOK_SURE_SIGNAL_NS && looked->stack_taken_ns == 0));

    looked->stack_taken_ns = looked->stack_taken_ns < 0 ? 0 : looked->stack_taken_ns;
    if (turn->held_ns >= 4 * looked->stack_taken_ns && (is_blocked || may_signal)) {
        (void)xtc__backtrace_of_turn(looked->loop, now->pid, may_signal, &turn->stack);
        looked->stack_taken_ns = turn->held_ns;
        looker.next_signal_ns =
            may_signal ? now->at_ns + LOOK_SIGNAL_INTERVAL_NS : looker.next_signal_ns;
    }
    xtc__store_put_turn(turn);
}

static void look_for_spin(struct looked_loop *looked, const struct look *now, int64_t weight_ns) {
    int64_t cpu_ns = look_cpu_since(&looked->last, now, now->at_ns - looked->last.at_ns);
    struct xtc__task *task = XTC_PEEK(&looked->loop->yielder);
    struct xtc__occurrence occurrence = {
        .key = {.loop = looked->loop->number, .kind = XTC__TALLY_SPIN},
        .at_ns = now->at_ns,
        .ns = weight_ns};
    struct xtc__who who;

    if (task != NULL && cpu_ns >= LOOK_PERIOD_NS / 4 &&
        now->n_yields - looked->last.n_yields >= (uint64_t)cpu_ns / LOOK_SPIN_NS_PER_YIELD) {
        occurrence.key.site = (uint16_t)look_identify(task, look_id_of(task), &who);
        if (xtc__tally_add(&occurrence)) {
            xtc__tally_show(&occurrence, &who, &(struct xtc__chain){0});
        }
    }
}

/* Returns whether the loop has done anything since the last look. */
static bool look_at_loop(struct looked_loop *looked, bool is_late) {
    struct look now = look_at(looked->loop, &looked->last), *last = &looked->last;
    bool is_same_turn = look_is_of_same_turn(last, &now);
    bool has_worked = now.is_busy || now.batch_ns != last->batch_ns;
    int64_t weight_ns = xtc__earlier(now.at_ns - last->at_ns, 2 * LOOK_PERIOD_NS);
    struct xtc__blocked blocked;
    bool is_blocked =
        now.is_busy && !is_late &&
        now.busy_ns - last->busy_ns - (now.cpu_ns - last->cpu_ns) >= LOOK_DEFICIT_NS &&
        xtc__os_thread_is_blocked(now.thread_id, &blocked) && look_still_holds(looked->loop, &now);

    if (last->is_busy && !is_same_turn) {
        look_end_turn(looked, &now);
    }
    if (now.is_busy) {
        if (!is_same_turn) {
            look_begin_turn(looked, &now);
        }
        look_extend_turn(looked, &now, now.at_ns, is_blocked);
        if (looked->turn.who.pid != now.pid &&
            (is_blocked || looked->turn.held_ns >= XTC__LONG_HOLD_NS)) {
            looked->turn.site = look_identify(now.task, now.pid, &looked->turn.who);
        }
        if (is_blocked) {
            look_note_block(looked, &now, blocked.syscall, weight_ns);
        }
        if (looked->turn.held_ns >= XTC__LONG_HOLD_NS) {
            look_note_long_turn(looked, &now, is_blocked);
        }
        look_for_spin(looked, &now, weight_ns);
    }
    looked->was_blocked = is_blocked;
    *last = now;
    return has_worked;
}

/* ---- All loops ---- */

static void look_list_loops(void) {
    size_t n_numbered = (size_t)XTC_PEEK(&xtc__registry.n_numbered);

    for (; looker.n_loops < n_numbered && looker.n_loops < LOOK_LOOPS_MAX; looker.n_loops++) {
        looker.loops[looker.n_loops] =
            (struct looked_loop){.last.at_ns = xtc__real_seam.clock_mono() - LOOK_PERIOD_NS};
    }
    for (size_t i = 0; i < looker.n_loops; i++) {
        looker.loops[i].loop = looker.loops[i].last.is_busy ? looker.loops[i].loop : NULL;
    }
    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        if ((size_t)loop->number < looker.n_loops && !xtc__loop_is_simulated(loop)) {
            looker.loops[loop->number].loop = loop;
        }
    }
    xtc__registry_unlock();
}

/* Returns whether any loop has done anything since the last look. */
static bool look_at_loops(bool is_late) {
    bool has_worked = false, is_busy = false, has_run = false;

    look_list_loops();
    for (struct looked_loop *looked = looker.loops; looked != looker.loops + looker.n_loops;
         looked++) {
        if (looked->loop != NULL) {
            has_worked |= look_at_loop(looked, is_late);
            is_busy |= looked->last.is_busy;
            has_run |= looked->last.turn != 0;
        }
    }
    if (!looker.has_settled && has_run && !is_busy) {
        looker.has_settled = true;
        xtc__store_lock();
        xtc__store_overview.settled_ns = xtc__real_seam.clock_mono();
        xtc__store_unlock();
    }
    XTC_OWNER_ADD(&xtc__sampler_n_looks, 1);
    return has_worked;
}

/* Sleeps until a loop becomes busy. */
static void look_sleep(void) {
    while (XTC_PEEK(&xtc__history_sleeps) != 0 &&
           !__atomic_load_n(&looker.is_stopping, __ATOMIC_SEQ_CST)) {
        xtc__futex_wait(&xtc__history_sleeps, 1, XTC_NEVER);
    }
}

static void *look_main(void *unused) {
    uint64_t random_state = (uint64_t)looker.began_ns;
    uint32_t never_woken = 0;

    xtc__background_enter("xtc-history");
    /* Otherwise, on a CPU that it shares with a loop, it would run only when the loop sleeps. */
    xtc__os_wake_promptly();
    while (!__atomic_load_n(&looker.is_stopping, __ATOMIC_SEQ_CST)) {
        int64_t due_ns = xtc__real_seam.clock_mono() + LOOK_PERIOD_NS / 2 +
                         xtc__real_seam.random(&random_state) % LOOK_PERIOD_NS;
        bool was_drowsy = XTC_PEEK(&xtc__history_sleeps) != 0;
        struct xtc__occurrence pause = {.key = {.loop = -1, .kind = XTC__TALLY_PAUSE}};

        xtc__futex_wait(&never_woken, 0, due_ns);
        pause.at_ns = xtc__real_seam.clock_mono();
        pause.ns = pause.at_ns - due_ns;
        if (pause.ns >= LOOK_LATE_NS) {
            (void)xtc__tally_add(&pause);
        }
        if (look_at_loops(pause.ns >= LOOK_LATE_NS)) {
            XTC_POKE(&xtc__history_sleeps, 0);
        } else if (was_drowsy) {
            look_sleep();
        } else {
            XTC_POKE(&xtc__history_sleeps, 1);
        }
    }
    xtc__background_leave();
    return unused;
}

void xtc__sampler_wake(void) {
    __atomic_store_n(&xtc__history_sleeps, 0, __ATOMIC_SEQ_CST);
    xtc__futex_wake(&xtc__history_sleeps);
}

int xtc__sampler_start(void) {
    if (looker.loops == NULL &&
        (looker.loops = xtc__pages_map(LOOK_LOOPS_MAX * sizeof *looker.loops)) == NULL) {
        return ENOMEM;
    }
    looker.is_stopping = looker.has_settled = false;
    looker.n_loops = 0;
    looker.began_ns = xtc__real_seam.clock_mono();
    XTC_POKE(&xtc__history_sleeps, 0);
    return xtc__thread_start(&looker.thread, look_main, NULL);
}

void xtc__sampler_stop(void) {
    __atomic_store_n(&looker.is_stopping, true, __ATOMIC_SEQ_CST);
    xtc__sampler_wake();
    (void)pthread_join(looker.thread, NULL);
}
