/*
 * The handler keeps its thread still while the profile is written, so the program neither goes on
 * nor sees EINTR. But that thread may hold a lock that the writer needs, such as malloc's, so after
 * a while the handler returns. If the writer is stuck even then, a later signal ends the program.
 */
#include "inspect/prof/ending.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "inspect/prof/cpu.h"
#include "platforms/os/interrupt.h"
#include "xtc/base/seam.h"

#define ENDING_STILL_NS XTC_SEC
/* Not at once, since timeout(1) and others send their signal twice. */
#define ENDING_IMPATIENT_NS (2 * XTC_SEC)

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
enum { ENDING_N_SIGNALS = sizeof ending_signals / sizeof ending_signals[0] };

enum { ENDING_RELEASED = 0, ENDING_HELD = -1 };

/* All atomic. */
static int ending_state;        /* one of those two, or the first signal that came while held */
static int64_t ending_first_ns; /* when it came; 0 until that is stored */
static void (*ending_hurry)(void);

static void ending_handle(int signo, siginfo_t *info, void *context);

static bool ending_is_ours(int signo) {
    struct sigaction now;

    return sigaction(signo, NULL, &now) == 0 && now.sa_sigaction == ending_handle;
}

static void ending_die(int signo) {
    (void)sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)xtc__interrupt_block(signo, false);
    (void)raise(signo);
}

static void ending_handle(int signo, siginfo_t *info, void *context) {
    int saved_errno = errno;
    int64_t now_ns = xtc__real_seam.clock_mono();
    int64_t first_ns;
    int state = ENDING_HELD;

    (void)info, (void)context;
    if (!ending_is_ours(signo)) {
        return; /* a later handler passes the signal on, which it would not do to SIG_DFL */
    }
    if (__atomic_compare_exchange_n(&ending_state, &state, signo, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED)) {
        XTC_POKE(&ending_first_ns, now_ns);
        XTC_PEEK (&ending_hurry)();
    }
    first_ns = XTC_PEEK(&ending_first_ns);
    first_ns = first_ns != 0 ? first_ns : now_ns;
    if (state == ENDING_RELEASED || now_ns - first_ns > ENDING_IMPATIENT_NS) {
        ending_die(signo);
    }
    while (xtc__real_seam.clock_mono() - first_ns < ENDING_STILL_NS) {
        (void)poll(NULL, 0, 10);
    }
    errno = saved_errno;
}

void xtc__ending_hold(void (*hurry)(void)) {
    if (getpid() == 1) {
        return; /* the first process of a pid namespace does not die of a default action */
    }
    XTC_POKE(&ending_hurry, hurry);
    __atomic_store_n(&ending_state, ENDING_HELD, __ATOMIC_RELEASE);
    for (int i = 0; i < ENDING_N_SIGNALS; i++) {
        struct sigaction now;

        if (sigaction(ending_signals[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL) {
            xtc__signal_install(ending_signals[i], ending_handle, &now);
        }
    }
}

bool xtc__ending_is_due(void) {
    return XTC_PEEK(&ending_state) > 0;
}

static void ending_uninstall(void) {
    for (int i = 0; i < ENDING_N_SIGNALS; i++) {
        if (ending_is_ours(ending_signals[i])) {
            (void)sigaction(ending_signals[i], &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        }
    }
}

void xtc__ending_release(void) {
    int state = __atomic_exchange_n(&ending_state, ENDING_RELEASED, __ATOMIC_RELAXED);

    if (state > 0) {
        ending_die(state);
    }
    ending_uninstall();
}

void xtc__ending_forget(void) {
    ending_state = ENDING_RELEASED;
    ending_first_ns = 0;
    ending_uninstall();
}
