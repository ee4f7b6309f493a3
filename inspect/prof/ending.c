/*
 * The handler keeps its thread waiting while the profile is written, so that the thread neither
 * carries on nor sees EINTR. But the thread may hold a lock that the writer needs, such as
 * malloc's, so after ENDING_PAUSE_NS the handler returns. If the writer is stuck even then, a later
 * signal ends the program.
 */
#include "inspect/prof/ending.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "inspect/prof/cpu.h"
#include "platforms/os/interrupt.h"
#include "xtc/base/seam.h"

#define ENDING_PAUSE_NS XTC_SEC
/*
 * A further signal ends the program at once only if it comes this long after the first, because
 * timeout(1) and some other programs send their signal twice.
 */
#define ENDING_GIVE_UP_NS (2 * XTC_SEC)

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
enum { ENDING_N_SIGNALS = sizeof ending_signals / sizeof ending_signals[0] };

enum { ENDING_RELEASED = 0, ENDING_INTERCEPTING = -1 };

/*
 * These three variables are atomic. The state is ENDING_RELEASED, ENDING_INTERCEPTING, or the
 * number of the first signal that was intercepted.
 */
static int ending_state;
static int64_t ending_first_ns; /* when that signal came; 0 until it is stored */
static void (*ending_request_stop)(void);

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
    int state = ENDING_INTERCEPTING;

    (void)info, (void)context;
    if (!ending_is_ours(signo)) {
        /*
         * The program has installed its own handler, which has passed the signal on to the previous
         * one. It would not have done that for SIG_DFL, so do nothing.
         */
        return;
    }
    if (__atomic_compare_exchange_n(&ending_state, &state, signo, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED)) {
        XTC_POKE(&ending_first_ns, now_ns);
        XTC_PEEK (&ending_request_stop)();
    }
    first_ns = XTC_PEEK(&ending_first_ns);
    first_ns = first_ns != 0 ? first_ns : now_ns;
    if (state == ENDING_RELEASED || now_ns - first_ns > ENDING_GIVE_UP_NS) {
        ending_die(signo);
    }
    while (xtc__real_seam.clock_mono() - first_ns < ENDING_PAUSE_NS) {
        (void)poll(NULL, 0, 10);
    }
    errno = saved_errno;
}

void xtc__ending_intercept(void (*request_stop)(void)) {
    if (getpid() == 1) {
        /* The first process of a pid namespace ignores signals that have their default action. */
        return;
    }
    XTC_POKE(&ending_request_stop, request_stop);
    __atomic_store_n(&ending_state, ENDING_INTERCEPTING, __ATOMIC_RELEASE);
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
