/* The parts of interrupt.h that are the same on every system. */
#include "platforms/os/interrupt.h"

bool xtc__interrupt_is_spare(int signo) {
#ifdef SIGRTMIN
    if (signo >= SIGRTMIN && signo <= SIGRTMAX) {
        return true;
    }
#endif
    return signo == SIGUSR1 || signo == SIGUSR2 || signo == SIGALRM || signo == SIGVTALRM ||
           signo == SIGPROF;
}

bool xtc__interrupt_block(int signo, bool blocked) {
    sigset_t own, before;

    (void)sigemptyset(&own);
    (void)sigaddset(&own, signo);
    (void)pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &own, &before);
    return sigismember(&before, signo) == 1;
}

void xtc__interrupt_pass_on(const struct sigaction *earlier, int signo, siginfo_t *info,
                            void *context) {
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        return;
    }
    if ((earlier->sa_flags & SA_SIGINFO) != 0) {
        earlier->sa_sigaction(signo, info, context);
    } else {
        earlier->sa_handler(signo);
    }
}

/* macOS gives SIGSEGV, SIGBUS, SIGILL and SIGFPE the code of a fault even if they were sent. */
#ifdef __APPLE__
enum { INTERRUPT_CODE_HIDES_SENDING = 1 };
#else
enum { INTERRUPT_CODE_HIDES_SENDING = 0 };
#endif

void xtc__interrupt_pass_on_fatal(const struct sigaction *handler, int signo, siginfo_t *info,
                                  void *context) {
    struct sigaction earlier = *handler;
    struct sigaction fatal = {.sa_handler = SIG_DFL};
    /*
     * Whether the signal was sent, as by kill(), and not caused by a fault. The codes for sent
     * signals count down from 0 on Linux and illumos, and up from 0x10000 on the BSDs.
     */
    bool was_sent = info->si_code <= 0 || info->si_code >= 0x10000;

    if (earlier.sa_handler == SIG_IGN && was_sent) {
        return;
    }
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
        /* A real fault happens again on return, so the core file shows the faulting frame. */
        (void)sigaction(signo, &fatal, NULL);
        if (was_sent || (INTERRUPT_CODE_HIDES_SENDING && earlier.sa_handler == SIG_DFL)) {
            (void)raise(signo);
        }
        return;
    }
    if (((unsigned)earlier.sa_flags & SA_RESETHAND) != 0) {
        (void)sigaction(signo, &fatal, NULL);
    }
    xtc__interrupt_pass_on(&earlier, signo, info, context);
}

/*
 * Code that is built without frame pointers may leave any value in that register. So this may read
 * any word of the stack, and the sanitizers must not check it.
 */
__attribute__((no_sanitize("address", "thread"))) size_t
xtc__interrupt_walk(const struct xtc__interrupted *at, uintptr_t stack_top, uintptr_t *out,
                    size_t cap) {
    const uintptr_t address_bits = (UINT64_C(1) << 48) - 1; /* drops aarch64's pointer signature */
    const uintptr_t frame_bytes = 2 * sizeof(uintptr_t);
    uintptr_t lowest = at->sp;
    uintptr_t fp = at->fp;
    size_t count = 0;

    out[count++] = at->pc;
    while (count < cap && fp >= lowest && fp < stack_top && stack_top - fp >= frame_bytes &&
           fp % sizeof(uintptr_t) == 0) {
        const uintptr_t *frame = (const uintptr_t *)fp;

        if (frame[1] == 0) {
            break;
        }
        out[count++] = frame[1] & address_bits;
        lowest = fp + frame_bytes;
        fp = frame[0];
    }
    return count;
}
