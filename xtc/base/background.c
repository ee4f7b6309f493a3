#include "xtc/base/background.h"

#include "platforms/os/os.h"
#include "xtc/base/fork.h"
#include "xtc/base/thread.h"

/*
 * How many background threads have started, and how many have ended. Both are atomic. They are two
 * counters that only grow, so that a reader notices if one thread ends while another starts.
 */
static unsigned background_n_entered, background_n_left;

static void background_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_CHILD) {
        background_n_entered = background_n_left = 0;
    }
}

void xtc__background_enter(const char *name) {
    xtc__os_name_thread(name);
    xtc__this_thread()->is_background = true;
    xtc__fork_register(XTC__FORK_BACKGROUND, background_fork);
    (void)XTC_FETCH_ADD(&background_n_entered, 1, SEQ_CST);
}

void xtc__background_leave(void) {
    xtc__this_thread()->is_background = false;
    (void)XTC_FETCH_ADD(&background_n_left, 1, SEQ_CST);
}

/*
 * Whether the number of threads that `count` returns is that of the background threads plus
 * `n_others`. It returns false if a background thread ended during the count.
 */
static bool background_count_matches(int (*count)(void), int n_others) {
    unsigned n_left = XTC_LOAD(&background_n_left, SEQ_CST);
    unsigned n_entered = XTC_LOAD(&background_n_entered, SEQ_CST);

    return count() == (int)(n_entered - n_left) + n_others &&
           XTC_LOAD(&background_n_left, SEQ_CST) == n_left;
}

bool xtc__background_is_alone(void) {
    return background_count_matches(xtc__os_n_threads_after_main, 0);
}

bool xtc__is_only_thread_of_program(void) {
    return !xtc__this_thread()->is_background && background_count_matches(xtc__os_n_threads, 1);
}
