/* The steps that wait on locks, timers and a server, and the one that is preempted. */
#include "tools/endurance/actor.h"

enum { COMPUTED_STEPS = 100000 };

static xtc_amutex_t *mutex;
static xtc_arwlock_t *rwlock;
static xtc_lwlock_t lwlock;
static xtc_pid_t server;

/* Each is written under its lock, and is not atomic, so that TSan checks the lock too. */
static uint64_t under_mutex, under_rwlock, under_lwlock;

static atomic_int n_timers;

static int echo_call(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    (void)xtc_svr_reply(call, request, size); /* the caller may have given up */
    return XTC_SVR_CONTINUE;
}

void waits_open(void) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = echo_call};
    static xtc_svr_spec_t spec = {.callbacks = &callbacks};
    const xtc_proc_opts_t opts = {.name = "server", .migratable = 1, .daemon = 1};

    check(xtc_amutex_create(&mutex));
    check(xtc_arwlock_create(&rwlock));
    check(xtc_lwlock_init(&lwlock, 0));
    check(xtc_proc_spawn(xtc_exec_loop(executor, 0), xtc_svr_main, &spec, &opts, &server));
}

void waits_close(void) {
    xtc_amutex_destroy(mutex);
    xtc_arwlock_destroy(rwlock);
    xtc_lwlock_destroy(&lwlock);
}

/* Gives way with a lock held, and may be killed there. Nobody else may write `word` meanwhile. */
static void hold(uint64_t *word, bool writes) {
    uint64_t seen = writes ? ++*word : *word;

    xtc_yield();
    EXPECT(*word == seen);
}

/* A killed holder leaves its word whole, so a repair has nothing to put right. */
void step_mutex(actor_t *self) {
    int rc = xtc_amutex_lock(mutex, timeout_or_none(self));

    if (rc == XTC_E_POISONED) {
        check(xtc_amutex_lock_to_repair(mutex, XTC_FOREVER));
        rc = xtc_amutex_mark_repaired(mutex);
    }
    if (succeeds_unless(XTC_E_AGAIN, rc)) {
        hold(&under_mutex, true);
        check(xtc_amutex_unlock(mutex));
    }
}

void step_rwlock(actor_t *self) {
    bool writes = draw(&self->random, 3) == 0;
    int rc = (writes ? xtc_arwlock_wrlock : xtc_arwlock_rdlock)(rwlock, timeout_or_none(self));

    if (rc == XTC_E_POISONED) {
        check(xtc_arwlock_lock_to_repair(rwlock, XTC_FOREVER));
        rc = xtc_arwlock_mark_repaired(rwlock);
    }
    if (succeeds_unless(XTC_E_AGAIN, rc)) {
        hold(&under_rwlock, writes);
        check(xtc_arwlock_unlock(rwlock));
    }
}

void step_lwlock(actor_t *self) {
    bool writes = draw(&self->random, 3) == 0;
    int rc = xtc_lwlock_acquire(&lwlock, writes ? XTC_LW_EXCLUSIVE : XTC_LW_SHARED);

    if (rc == XTC_E_POISONED) {
        check(xtc_lwlock_lock_to_repair(&lwlock, XTC_FOREVER));
        rc = xtc_lwlock_mark_repaired(&lwlock);
    }
    check(rc);
    hold(&under_lwlock, writes);
    xtc_lwlock_release(&lwlock);
}

void step_sleep(actor_t *self) {
    int64_t ns = short_time(self);
    int64_t start_ns = xtc_clock_mono();

    check(xtc_proc_sleep(ns));
    EXPECT(xtc_clock_mono() - start_ns >= ns);
}

static void count_timer_out(void *unused) {
    (void)unused;
    EXPECT(atomic_fetch_sub(&n_timers, 1) > 0);
}

void step_timer(actor_t *self) {
    xtc_proc_opts_t unused;
    xtc_timer_t *timer;

    atomic_fetch_add(&n_timers, 1);
    check(xtc_timer_set(any_place(&self->random, &unused), short_time(self), count_timer_out, NULL,
                        &timer));
    xtc_yield();
    if (draw(&self->random, 2) == 0 && xtc_timer_try_cancel(timer) == XTC_OK) {
        count_timer_out(NULL);
    }
}

bool timers_have_ended(void) {
    return atomic_load(&n_timers) == 0;
}

void step_call(actor_t *self) {
    uint64_t question = self->random;
    void *reply;
    size_t size;

    if (succeeds_unless(XTC_E_AGAIN, xtc_svr_call(server, &question, sizeof question, &reply, &size,
                                                  timeout_or_none(self)))) {
        EXPECT(size == sizeof question && *(uint64_t *)reply == question);
        xtc_free(reply);
    }
}

/* The sum lives in floating-point registers, where a tick may switch fibers. */
void step_compute(actor_t *self) {
    double stride = 1 + draw(&self->random, 1000);
    double sum = 0;

    xtc_preempt_region_enter();
    for (int i = 0; i < COMPUTED_STEPS; i++) {
        sum += stride;
    }
    xtc_preempt_region_leave();
    EXPECT((int64_t)sum == (int64_t)stride * COMPUTED_STEPS);
}
