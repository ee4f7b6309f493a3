/*
 * Accounts for a span's time as its fibers switch and are woken.
 *
 * A fiber that is ready may have to wait for other tasks' turns. So a loop times every turn, and
 * remembers its latest long ones. A loop that is held also sees no timer and no I/O. If a wait for
 * those ends just after such a hold, the fiber is taken to have been ready throughout the hold.
 */
#include <stdlib.h>

#include "inspect/span/span.h"
#include "inspect/span/strand.h"
#include "inspect/who.h"
#include "xtc/sched/record/observe.h"

enum {
    TIMING_BRIEF_US = 20,      /* a shorter wait or delay is only summed */
    TIMING_LONG_TURN_US = 100, /* a turn of this length is remembered */
    TIMING_STACK_US = 100,     /* a wait of this length may have its stack kept */
    TIMING_HELD_US = 1000,     /* a batch of this length counts as a hold */
    TIMING_JUST_AFTER_US = 300,
    TIMING_LONG_TURNS = 16,
};

/* It belongs to the loop's thread. */
struct xtc__turn_log {
    int64_t batch_ns; /* the loop's `batch_ns` when the next two were set; else they are stale */
    int64_t batch_began, turn_began;
    int64_t held_from, held_until; /* the latest hold */
    unsigned n_long_turns;         /* ever */
    struct timing_turn {
        int64_t from, until;
        struct xtc__who who;
    } long_turns[TIMING_LONG_TURNS];
    xtc_proc_detail_t scratch; /* too large for a fiber's stack */
};

static int64_t timing_clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static struct xtc__stretches timing_stretch(const struct xtc_loop *loop, int64_t from,
                                            int64_t until) {
    return (struct xtc__stretches){until - from, until - from, from, 1, loop->number};
}

/* A group's children come and go, so those with one function count as one. */
static uint64_t timing_key_of(const struct xtc__task *task) {
    return (task->scope & XTC__SCOPE_GROUP) != 0 ? (uintptr_t)XTC_PEEK(&task->fn.proc) : task->id;
}

static inline void timing_add_run(struct xtc__strand *strand, const struct xtc_loop *loop,
                                  int64_t until) {
    int64_t ticks = until > strand->since ? until - strand->since : 0;

    strand->run.ticks += ticks;
    strand->run.count++;
    if (ticks > strand->run.longest) {
        strand->run.longest = ticks;
        strand->run.longest_from = strand->since;
        strand->run.loop = loop->number;
    }
    strand->since += ticks;
}

void xtc__strand_settle(struct xtc__strand *strand, const struct xtc__task *task, int64_t now) {
    struct xtc__part *part;

    timing_add_run(strand, XTC_PEEK(&task->loop), now);
    part = xtc__path_add(&strand->path,
                         (struct xtc__part_key){timing_key_of(task), 0, XTC__PART_RUN, 0},
                         strand->run);
    if (part != NULL) {
        xtc__who_is(task, &part->who);
    }
    strand->run = (struct xtc__stretches){0};
}

/* Blames the long turns of tasks other than `self` between two times. Returns the time left over.
 */
XTC_NOINLINE static int64_t timing_blame(struct xtc__path *path, const struct xtc_loop *loop,
                                         uint64_t self, int64_t from, int64_t until) {
    const struct xtc__turn_log *log = xtc__record_of(loop)->turn_log;
    int64_t left_over = until - from;

    for (unsigned age = 1; log != NULL && age <= TIMING_LONG_TURNS && age <= log->n_long_turns;
         age++) {
        const struct timing_turn *turn =
            &log->long_turns[(log->n_long_turns - age) % TIMING_LONG_TURNS];
        struct xtc__stretches overlap = timing_stretch(loop, timing_clamp(turn->from, from, until),
                                                       timing_clamp(turn->until, from, until));
        struct xtc__part *part;

        if (turn->until <= from) {
            break;
        }
        if (turn->who.pid != self && overlap.ticks > 0) {
            part = xtc__path_add(
                path, (struct xtc__part_key){turn->who.entry, 0, XTC__PART_BEHIND, 0}, overlap);
            if (part != NULL) {
                part->who = turn->who;
            }
            left_over -= overlap.ticks;
        }
    }
    return left_over;
}

static inline void timing_add_ready(struct xtc__strand *strand, const struct xtc_loop *loop,
                                    int64_t now) {
    int64_t ticks = now > strand->since ? now - strand->since : 0;

    strand->path.ready_ticks +=
        XTC_LIKELY(ticks < xtc__path_us(TIMING_BRIEF_US))
            ? ticks
            : timing_blame(&strand->path, loop, UINT64_MAX, strand->since, now);
    strand->since += ticks;
}

void xtc__strand_take_up(struct xtc__strand *strand, const struct xtc__task *task,
                         bool was_mailed) {
    const struct xtc_loop *loop = XTC_PEEK(&task->loop);
    int64_t now = xtc__path_now();
    struct xtc__stretches queued;
    struct xtc__part *part;

    if (!was_mailed || now - strand->since < xtc__path_us(TIMING_BRIEF_US)) {
        timing_add_ready(strand, loop, now);
        return;
    }
    queued = timing_stretch(loop, strand->since, now);
    queued.longest = queued.ticks = timing_blame(&strand->path, loop, task->id, strand->since, now);
    part = xtc__path_add(&strand->path, (struct xtc__part_key){task->id, 0, XTC__PART_QUEUED, 0},
                         queued);
    if (part != NULL) {
        xtc__who_is(task, &part->who);
    }
    strand->since = now;
}

/* ---- Waits ---- */

static bool timing_is_lock(unsigned kind) {
    return xtc__wait_kinds[kind].blockers[0] != '\0';
}

static struct xtc__part_key timing_key_of_wait(const struct xtc__task *task) {
    struct xtc__part_key key = {timing_key_of(task), 0, XTC__PART_WAIT, task->wait_kind};
    const char *label = xtc__wait_label_of(task, (xtc_waits_for_t)task->wait_kind);

    if (label != NULL) {
        key.waits_for = XTC_WAITS_LABELLED;
        key.subject = (uintptr_t)label;
    } else if (xtc__wait_kinds[key.waits_for].subject == XTC__SUBJECT_TASK) {
        key.subject = task->fiber->waiter->wait.peer;
    } else if (key.waits_for != XTC_WAITS_SELECT && key.waits_for != XTC_WAITS_JOIN) {
        key.subject = task->wait_object;
    }
    return key;
}

/*
 * The waiter is still on the fiber's stack. Each source that describes a wait in words is a slot,
 * or is kept alive by the waiter, so it can still be asked.
 */
static void timing_describe_wait(struct xtc__part *part, const struct xtc__strand *strand,
                                 const struct xtc__task *task, xtc_proc_detail_t *detail) {
    unsigned kind = part->key.waits_for;
    char *state;

    xtc__who_is(task, &part->who);
    part->object = part->key.subject;
    if (kind == XTC_WAITS_LABELLED) {
        xtc__copy_text(part->text, sizeof part->text, (const char *)(uintptr_t)part->key.subject);
    } else if (timing_is_lock(kind)) {
        xtc__copy_text(part->text, sizeof part->text, strand->waker);
    } else if (xtc__wait_kinds[kind].subject == XTC__SUBJECT_TASK) {
        xtc__copy_name_of(part->object, part->text, sizeof part->text);
    } else if (xtc__wait_kinds[kind].subject == XTC__SUBJECT_TEXT && part->text[0] == '\0') {
        detail->info.pid = task->id;
        detail->n_blockers = 0;
        detail->wait_text[0] = '\0';
        (void)xtc__wait_describe(task, detail);
        /* How full the channel or the pool is now says nothing of the wait. */
        if (kind != XTC_WAITS_SELECT && (state = strrchr(detail->wait_text, '(')) != NULL &&
            state != detail->wait_text) {
            state[-1] = '\0';
        }
        xtc__copy_text(part->text, sizeof part->text, detail->wait_text);
    }
}

/* A stack is copied only if the span has a chance to be among the slowest. */
XTC_NOINLINE static void timing_add_wait(struct xtc__strand *strand, const struct xtc_loop *loop,
                                         const struct xtc__task *task, int64_t until) {
    struct xtc__stretches time = timing_stretch(loop, strand->since, until);
    struct xtc__part_key key = timing_key_of_wait(task);
    struct xtc__part *part = xtc__path_add(&strand->path, key, time);
    int64_t floor = xtc__path_us(XTC_PEEK(&strand->name->floor_ns) / XTC_US);

    if (part != NULL) {
        timing_describe_wait(part, strand, task, &xtc__record_of(loop)->turn_log->scratch);
    }
    if (time.ticks >= xtc__path_us(TIMING_STACK_US) &&
        (2 * time.ticks >= floor || 2 * (until - strand->origin) >= floor ||
         loop->batch_ns >= XTC_PEEK(&strand->name->period_end_ns))) {
        xtc__path_keep_stack(&strand->path, task, key, time.ticks);
    }
}

static inline void timing_resume(struct xtc__strand *strand, const struct xtc_loop *loop,
                                 const struct xtc__task *task, int64_t now) {
    if (XTC_UNLIKELY(strand->has_wakers_path)) {
        strand->has_wakers_path = false;
    } else {
        timing_add_run(strand, loop, strand->left);
        if (XTC_PEEK(&task->park_reason) != 0 && strand->ready > strand->since) {
            if (XTC_LIKELY(strand->ready - strand->since < xtc__path_us(TIMING_BRIEF_US))) {
                strand->path.other_ticks += strand->ready - strand->since;
            } else {
                timing_add_wait(strand, loop, task, strand->ready);
            }
            strand->since = strand->ready;
        }
    }
    timing_add_ready(strand, loop, now);
}

/* When a task that its own loop's timers or poller wake could have run, had the loop been free. */
static int64_t timing_ready_since(const struct xtc__task *task, int64_t now) {
    const struct xtc_loop *loop = XTC_THREAD(loop);
    const struct xtc__turn_log *log = loop != NULL ? xtc__record_of(loop)->turn_log : NULL;
    int64_t late_us;

    if (log == NULL || loop != XTC_PEEK(&task->loop) ||
        now - log->held_until > xtc__path_us(TIMING_JUST_AFTER_US)) {
        return now;
    }
    if (task->wait_kind != XTC_WAITS_SLEEP) {
        return log->held_from;
    }
    late_us = (xtc__real_seam.clock_mono() - task->timer.node.deadline_ns) / XTC_US;
    return timing_clamp(now - xtc__path_us(timing_clamp(late_us, 0, INT32_MAX)), log->held_from,
                        now);
}

/* A kill is not what the task was waiting for, so it keeps its own path then. */
void xtc__spans_woken(const struct xtc__task *task) {
    struct xtc__strand *strand = xtc__strand_of(task), *wakers;
    const struct xtc__task *waker = xtc__current();

    if (strand == NULL || !strand->is_traced) {
        return;
    }
    strand->ready = xtc__path_now();
    wakers = xtc__strand_of(waker);
    if (wakers != NULL && wakers->is_traced && wakers->origin == strand->origin &&
        wakers->span.id == strand->span.id &&
        ((XTC_PEEK(&task->state) & XTC__STATE_KILLED) == 0 || task->wait_kind == XTC_WAITS_JOIN)) {
        xtc__strand_settle(wakers, waker, strand->ready);
        xtc__path_clear(&strand->path);
        xtc__path_copy(&strand->path, &wakers->path);
        strand->run = (struct xtc__stretches){0};
        strand->since = wakers->since;
        strand->has_wakers_path = true;
    } else if (timing_is_lock(task->wait_kind)) {
        struct xtc__who who;

        xtc__who_is(waker, &who);
        xtc__copy_text(strand->waker, sizeof strand->waker, who.name);
    } else if (waker == NULL) {
        strand->ready = timing_ready_since(task, strand->ready);
    }
}

/* ---- Turns ---- */

/* Returns the loop's log, started at `now` if this batch has not started it, or NULL. */
static inline struct xtc__turn_log *timing_log_of(struct xtc_loop *loop, int64_t now) {
    struct xtc__turn_log **log = &xtc__record_of(loop)->turn_log;

    if (XTC_UNLIKELY(*log == NULL) && (*log = calloc(1, sizeof **log)) == NULL) {
        return NULL;
    }
    if (XTC_UNLIKELY((*log)->batch_ns != loop->batch_ns)) {
        (*log)->batch_ns = loop->batch_ns;
        (*log)->batch_began = (*log)->turn_began = now;
    }
    return *log;
}

void xtc__spans_batch_begins(struct xtc_loop *loop) {
    (void)timing_log_of(loop, xtc__path_now());
}

void xtc__spans_switched(struct xtc_loop *loop, const struct xtc__task *done,
                         const struct xtc__task *next) {
    int64_t now = xtc__path_now();
    struct xtc__turn_log *log = timing_log_of(loop, now);
    struct xtc__strand *strand;

    if (XTC_UNLIKELY(log == NULL)) {
        return;
    }
    if (XTC_UNLIKELY(now - log->turn_began >= xtc__path_us(TIMING_LONG_TURN_US))) {
        struct timing_turn *turn = &log->long_turns[log->n_long_turns++ % TIMING_LONG_TURNS];

        turn->from = log->turn_began;
        turn->until = now;
        xtc__who_is(done, &turn->who);
    }
    if (XTC_UNLIKELY(now - log->batch_began >= xtc__path_us(TIMING_HELD_US))) {
        log->held_from = log->batch_began;
        log->held_until = now;
    }
    log->turn_began = now;
    if ((strand = xtc__strand_of(done)) != NULL && strand->is_traced) {
        strand->left = now;
    }
    if ((strand = xtc__strand_of(next)) != NULL && strand->is_traced) {
        timing_resume(strand, loop, next, now);
    }
}
