/* Takes a wait through each of its endings. The main thread runs the waiter's loop by hand. */
#include "testdata/probes/workload/waits.h"

#include <pthread.h>

enum ending { GRANTED, KILLED, TIMED_OUT, LOOP_ENDED };

struct attempt {
    const struct wait *wait;
    enum ending ending;
    atomic_int thread;
};

/* Only the waiter's own loop can fire its timer, so it parks even for a nanosecond. */
static void attempt_in_fiber(void *arg) {
    const struct attempt *attempt = arg;
    int rc = attempt->wait->wait(attempt->ending == TIMED_OUT ? 1 : HOUR);

    /* The end of the loop may first end what is waited for, and then the wait returns. */
    if (attempt->ending != LOOP_ENDED) {
        REQUIRE(rc == (attempt->ending == TIMED_OUT ? XTC_E_AGAIN : XTC_OK));
    }
}

static void *attempt_in_thread(void *arg) {
    struct attempt *attempt = arg;

    attempt->thread = this_thread();
    OK(attempt->wait->wait(HOUR));
    return NULL;
}

static void *try_in_thread(void *arg) {
    const struct wait *wait = ((struct attempt *)arg)->wait;

    REQUIRE(wait->flags & UNTIMED || wait->wait(0) == XTC_E_AGAIN);
    return NULL;
}

static void know_codes(const struct wait *wait) {
    KNOW("reason", wait->reason);
    KNOW("kind", wait->kind);
    KNOW("mode", wait->mode);
}

static void play_ending(const struct wait *wait, enum ending ending) {
    static const char *const endings[] = {"granted", "killed", "timed_out", "loop_ended"};
    struct attempt attempt = {.wait = wait, .ending = ending};
    xtc_loop_t *loop = new_loop();
    xtc_proc_info_t info;
    xtc_pid_t pid;

    scene("wait %s %s %s %s", wait->name, endings[ending], wait->kind != 0 ? "lock" : "no_lock",
          wait->flags & UNTIMED ? "untimed"
          : ending == TIMED_OUT ? "expires"
                                : "cancels");
    know_codes(wait);
    wait->block(loop);
    pid = spawn("waiter", loop, attempt_in_fiber, &attempt, NULL);
    settle(loop);
    if (ending == LOOP_ENDED) {
        OK(xtc_loop_fini(loop));
        wait->unblock(pid);
        return;
    }
    if (ending == KILLED) {
        OK(xtc_exit_pid(pid, 9));
    }
    while (ending != GRANTED && xtc_proc_info(pid, &info) == XTC_OK) {
        (void)xtc_loop_run_once(loop, XTC_FOREVER);
    }
    wait->unblock(pid);
    finish(loop);
}

static void play_thread_waiter(const struct wait *wait) {
    struct attempt attempt = {.wait = wait};
    pthread_t thread;

    scene("thread_wait %s", wait->name);
    know_codes(wait);
    wait->block(NULL);
    REQUIRE(pthread_create(&thread, NULL, attempt_in_thread, &attempt) == 0);
    await_sleep(&attempt.thread);
    wait->unblock(XTC_PID_NONE);
    REQUIRE(pthread_join(thread, NULL) == 0);
    KNOW("thread", attempt.thread);
}

static void play_uncontended(const struct wait *wait) {
    struct attempt attempt = {.wait = wait};
    xtc_loop_t *loop = new_loop();
    pthread_t thread;

    scene("uncontended %s", wait->name);
    wait->block(loop);
    REQUIRE(pthread_create(&thread, NULL, try_in_thread, &attempt) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    wait->unblock(XTC_PID_NONE);
    OK(wait->wait(HOUR));
    spawn("taker", loop, attempt_in_fiber, &attempt, NULL);
    finish(loop);
}

void play_wait(const struct wait *wait) {
    if (!(wait->flags & NEVER_GRANTED)) {
        play_ending(wait, GRANTED);
    }
    if (!(wait->flags & UNTIMED)) {
        play_ending(wait, TIMED_OUT);
    }
    play_ending(wait, KILLED);
    play_ending(wait, LOOP_ENDED);
    if (wait->kind != 0) {
        play_thread_waiter(wait);
        play_uncontended(wait);
    }
}

void play_waits(void) {
    play_lock_waits();
    play_other_waits();
}
