#include "xtc/sim/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/cpu/context.h"
#include "platforms/cpu/sanitizer.h"
#include "platforms/unwind/cxx_exceptions.h"
#include "xtc/base/check.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sim/chance.h"
#include "xtc/sim/run.h"
#include "xtc/sim/stacks.h"

enum {
    /* A stall lasts up to a quarter of a millisecond, which lets an idle peer steal. */
    THREAD_STALL_MIN_BITS = 11,
    THREAD_STALL_MAX_BITS = 18,
    /* An ended thread's frames lie within this much of the top of its stack. */
    THREAD_LAST_FRAMES_BYTES = 16 << 10,
};

struct sim_thread {
    struct xtc__list blocked;    /* its link in the list of blocked threads */
    const void *key;             /* what it waits for */
    struct xtc__sim_event alarm; /* ends the wait at its deadline */
    bool has_ended;
    void *hosts[2]; /* its own simulated host, and that of its timer callback */

    void *(*main)(void *arg);
    void *arg;
    char *stack;
    struct xtc__san_stack own_stack;

    /* The state that is saved while another thread runs. `sp` may point into a fiber's stack. */
    void *sp;
    struct xtc__san_stack san;
    struct xtc__thread locals;
    struct xtc__virtual_tick virtual_tick;
    struct xtc__cxx_exceptions exceptions;
    int saved_errno;
};

struct xtc__sim_threads {
    struct sim_thread *current, *previous;
    struct sim_thread **ready; /* the threads that can run, other than the current one */
    size_t n_ready, n_threads;
    struct xtc__list blocked;
    bool is_scheduling;
    struct sim_thread first;
};

/*
 * Copies the thread-locals that each simulated thread has for itself. The rest of the record
 * belongs to the real thread, and all simulated threads share it.
 */
static void thread_copy_locals(struct xtc__thread *to, const struct xtc__thread *from) {
    to->task = from->task;
    to->loop = from->loop;
    to->seam = from->seam;
    to->error = from->error;
    to->locks = from->locks;
    to->outside_runtime = false;
    to->is_of_pool = from->is_of_pool;
    memcpy(to->locks_held, from->locks_held, sizeof to->locks_held);
}

/*
 * This is out of line so that the compiler looks up the address of errno each time. A simulated
 * thread may be resumed in a later run by a different real thread.
 */
XTC_NOINLINE static void thread_swap_locals(struct sim_thread *self, struct sim_thread *next) {
    struct xtc__cxx_exceptions *exceptions = xtc__cxx_exceptions_find();

    thread_copy_locals(&self->locals, xtc__this_thread());
    thread_copy_locals(xtc__this_thread(), &next->locals);
    self->virtual_tick = xtc__this_tick()->virtual_tick;
    xtc__this_tick()->virtual_tick = next->virtual_tick;
    self->saved_errno = errno;
    errno = next->saved_errno;
    if (exceptions != NULL) {
        self->exceptions = *exceptions;
        *exceptions = next->exceptions;
    }
}

static void thread_arrive(struct xtc__sim_threads *threads) {
    xtc__san_after_switch(&threads->current->san, &threads->previous->san);
}

static void thread_switch(struct xtc__sim_threads *threads, struct sim_thread *next) {
    struct sim_thread *self = threads->current;

    thread_swap_locals(self, next);
    threads->previous = self;
    threads->current = next;
    xtc__san_thread_begin(&self->san);
    xtc__san_before_switch(&self->san, !self->has_ended, &next->san);
    xtc__context_switch(&self->sp, &next->sp);
    thread_arrive(threads);
}

void xtc__sim_fire_events(struct xtc__sim *sim) {
    sim->threads->is_scheduling = true;
    xtc__sim_events_fire_due(sim);
    sim->threads->is_scheduling = false;
}

/*
 * Switches to a ready thread of the seed's choice, first moving the clock on until there is one.
 * With `stays_ready` the caller becomes a ready thread itself, and another must be ready already.
 */
static void thread_run_next(struct xtc__sim *sim, bool stays_ready) {
    struct xtc__sim_threads *threads = sim->threads;
    struct sim_thread *next;
    size_t chosen;

    for (xtc__sim_fire_events(sim); threads->n_ready == 0; xtc__sim_fire_events(sim)) {
        if (!xtc__sim_events_jump(sim)) {
            threads->is_scheduling = true;
            xtc__sim_stuck(sim);
        }
    }
    chosen = threads->n_ready > 1 ? xtc__sim_draw(sim, XTC__SIM_SCHEDULE, threads->n_ready) : 0;
    next = threads->ready[chosen];
    threads->ready[chosen] = stays_ready ? threads->current : threads->ready[--threads->n_ready];
    if (next != threads->current) {
        thread_switch(threads, next);
    }
}

static void thread_unblock(struct xtc__sim *sim, struct sim_thread *thread) {
    XTC_ASSERT(sim->threads->n_ready < sim->threads->n_threads);
    xtc__list_remove(&thread->blocked);
    xtc__sim_event_cancel(sim, &thread->alarm);
    sim->threads->ready[sim->threads->n_ready++] = thread;
}

static void thread_alarm_fires(struct xtc__sim *sim, struct xtc__sim_event *event) {
    thread_unblock(sim, XTC_CONTAINER_OF(event, struct sim_thread, alarm));
}

void xtc__sim_wait(struct xtc__sim *sim, const void *key, int64_t deadline_ns) {
    struct sim_thread *self = sim->threads->current;

    XTC_ASSERT(!sim->threads->is_scheduling);
    self->key = key;
    xtc__list_append(&sim->threads->blocked, &self->blocked);
    if (deadline_ns != XTC_NEVER) {
        self->alarm.fire = thread_alarm_fires;
        xtc__sim_event_set(sim, &self->alarm, deadline_ns);
    }
    thread_run_next(sim, false);
}

void xtc__sim_wake(struct xtc__sim *sim, const void *key) {
    XTC_LIST_EACH(node, &sim->threads->blocked) {
        struct sim_thread *thread = XTC_CONTAINER_OF(node, struct sim_thread, blocked);

        if (thread->key == key) {
            thread_unblock(sim, thread);
            return;
        }
    }
}

void xtc__sim_yield(struct xtc__sim *sim, int64_t ns) {
    xtc__sim_advance(sim, ns);
    xtc__sim_fire_events(sim);
    if (sim->threads->n_ready != 0) {
        thread_run_next(sim, true);
    }
}

void xtc__sim_pass(struct xtc__sim *sim, int64_t ns, struct xtc__sim_odds odds) {
    if (sim->threads->is_scheduling) {
        return;
    }
    if (xtc__sim_one_in(sim, odds.stall)) {
        ns += xtc__sim_span(sim, THREAD_STALL_MIN_BITS, THREAD_STALL_MAX_BITS);
        xtc__sim_wait(sim, NULL, xtc__deadline(xtc__sim_now(sim), ns));
    } else if (xtc__sim_one_in(sim, odds.yield)) {
        xtc__sim_yield(sim, ns);
    } else {
        xtc__sim_advance(sim, ns);
    }
}

static void thread_main(void *arg) {
    struct xtc__sim *sim = arg;
    struct sim_thread *self = sim->threads->current;

    thread_arrive(sim->threads);
    (void)self->main(self->arg);
    xtc__thread_release_own(xtc__this_thread());
    self->has_ended = true;
    xtc__sim_wake(sim, self);
    thread_run_next(sim, false);
    xtc__panic(__func__, "a simulated thread ran after its end");
}

static void thread_count_one_more(struct xtc__sim_threads *threads) {
    threads->ready = xtc__sim_resize(threads->ready, ++threads->n_threads * sizeof(void *));
}

int xtc__sim_thread_start(union xtc__thread_id *out, void *(*main)(void *arg), void *arg,
                          bool quiet) {
    struct xtc__sim *sim = xtc__sim_inside();
    char *stack = xtc__sim_stack_take(sim->number);
    struct sim_thread *thread;

    (void)quiet;
    if (stack == NULL) {
        return errno;
    }
    thread = xtc__sim_alloc(sizeof *thread);
    thread->main = main;
    thread->arg = arg;
    thread->stack = stack;
    thread->locals.seam = &sim->seam;
    thread->sp = xtc__context_make(stack + XTC__SIM_STACK_BYTES, thread_main, sim);
    xtc__san_fiber_begin(&thread->own_stack, stack, XTC__SIM_STACK_BYTES);
    thread->san = thread->own_stack;
    thread_count_one_more(sim->threads);
    sim->threads->ready[sim->threads->n_ready++] = thread;
    out->simulated = thread;
    return 0;
}

void xtc__sim_thread_join(union xtc__thread_id id) {
    struct xtc__sim *sim = xtc__sim_inside();
    struct sim_thread *thread = id.simulated;

    while (!thread->has_ended) {
        xtc__sim_wait(sim, thread, XTC_NEVER);
    }
    /*
     * Only the top of the stack is cleared of ASan's marks. Clearing all of it would take most of a
     * short simulation's time.
     */
    thread->own_stack.bottom = thread->stack + XTC__SIM_STACK_BYTES - THREAD_LAST_FRAMES_BYTES;
    thread->own_stack.bytes = THREAD_LAST_FRAMES_BYTES;
    xtc__san_fiber_end(&thread->own_stack);
    xtc__sim_stack_give(sim->number, thread->stack);
    sim->threads->n_threads--;
    free(thread);
}

union xtc__thread_id xtc__sim_thread_self(void) {
    return (union xtc__thread_id){.simulated = xtc__sim_inside()->threads->current};
}

bool xtc__sim_is_scheduling(const struct xtc__sim *sim) {
    return sim->threads->is_scheduling;
}

void **xtc__sim_thread_host(struct xtc__sim *sim, bool of_timer) {
    return &sim->threads->current->hosts[of_timer];
}

void xtc__sim_threads_open(struct xtc__sim *sim) {
    struct xtc__sim_threads *threads = xtc__sim_alloc(sizeof *threads);

    threads->current = &threads->first;
    xtc__list_init(&threads->blocked);
    thread_count_one_more(threads);
    sim->threads = threads;
}

void xtc__sim_threads_free(struct xtc__sim *sim) {
    XTC_ASSERT(sim->threads->n_threads == 1);
    free(sim->threads->ready);
    free(sim->threads);
}
