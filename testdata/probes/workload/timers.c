/* Callback timers, lateness and delayed messages. The timers of waits are in waits.c. */
#include "testdata/probes/workload/stage.h"

static void note_time(void *unused) {
    (void)unused;
    KNOW("called", xtc_clock_mono());
}

/* The deadline lies between two readings of the clock. Returns the later bound. */
static int64_t set_timer(xtc_loop_t *loop, int64_t delay_ns, xtc_timer_t **timer) {
    int64_t latest_ns;

    KNOW("earliest", xtc_clock_mono() + delay_ns);
    OK(xtc_timer_set(loop, delay_ns, note_time, NULL, timer));
    latest_ns = xtc_clock_mono() + delay_ns;
    KNOW("latest", latest_ns);
    KNOW("timer", *timer);
    return latest_ns;
}

static void play_late(void) {
    xtc_loop_t *loop = new_loop();
    xtc_timer_t *timer = NULL;
    int64_t overdue_ns;

    scene("late_timer");
    overdue_ns = set_timer(loop, XTC_MS, &timer) + 5 * XTC_MS;
    KNOW("overdue", overdue_ns);
    while (xtc_clock_mono() < overdue_ns) {
    }
    OK(xtc_loop_run(loop));
    OK(xtc_timer_cancel(timer));
    OK(xtc_loop_fini(loop));
}

static void play_unfired(const char *name, int n_cancels) {
    xtc_loop_t *loop = new_loop();
    xtc_timer_t *timer = NULL;

    scene("unfired_timer %s", name);
    (void)set_timer(loop, HOUR, &timer);
    while (n_cancels-- > 0) {
        OK(xtc_timer_cancel(timer));
    }
    OK(xtc_loop_fini(loop));
}

static void play_delayed_message(void) {
    xtc_loop_t *loop = new_loop();
    xtc_timer_t *timer = NULL;

    scene("delayed_message");
    OK(xtc_send_after(spawn("target", loop, receive_one, NULL, NULL), "later", 5, XTC_MS, &timer));
    KNOW("timer", timer);
    finish(loop);
}

void play_timers(void) {
    play_late();
    play_unfired("cancelled_twice", 2);
    play_unfired("left_to_fini", 0);
    play_delayed_message();
}
