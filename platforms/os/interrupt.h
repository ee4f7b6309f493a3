/*
 * Interrupting a thread with a timer's signal, and finding out what it was doing. A `context`
 * parameter is always the third argument of an SA_SIGINFO signal handler.
 */
#ifndef XTC_PLATFORMS_OS_INTERRUPT_H
#define XTC_PLATFORMS_OS_INTERRUPT_H

#include <pthread.h>
#include <signal.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The signal that touching a stack's guard raises. */
#ifdef __APPLE__
#define XTC_GUARD_SIGNAL SIGBUS
#else
#define XTC_GUARD_SIGNAL SIGSEGV
#endif

/* Whether this system has timers that signal a chosen thread. If not, creating one fails. */
bool xtc__interrupt_has_timers(void);

/* Whether the system never raises `signo` of its own accord, so that a timer may use it. */
bool xtc__interrupt_is_spare(int signo);

/*
 * Creates a stopped timer on the monotonic clock. It sends `signo` to the calling thread, with
 * `cookie` as the signal's value. Returns 0 or an errno.
 */
int xtc__interrupt_timer_make(int signo, void *cookie, int *timer);

/*
 * Like xtc__interrupt_timer_make(), but the timer signals `thread`, whose kernel id is `id`, and
 * measures that thread's CPU time.
 */
int xtc__interrupt_cpu_timer_make(pthread_t thread, int id, int signo, void *cookie, int *timer);
void xtc__interrupt_timer_free(int timer);

/*
 * These start a periodic timer. xtc__interrupt_timer_set() with a period of 0 stops it. Both are
 * safe in a signal handler.
 */
void xtc__interrupt_timer_set(int timer, int64_t period_ns);
void xtc__interrupt_timer_start(int timer, int64_t first_ns, int64_t period_ns);

/* Returns how many extra times the timer expired while this signal was waiting to be delivered. */
uint32_t xtc__interrupt_overruns(const siginfo_t *info);

/* Blocks or unblocks a signal on the calling thread. Returns whether it was blocked. */
bool xtc__interrupt_block(int signo, bool blocked);

/*
 * For use in a signal handler. Calls `earlier`, the handler that was installed before the
 * library's, unless that is SIG_DFL or SIG_IGN.
 */
void xtc__interrupt_pass_on(const struct sigaction *earlier, int signo, siginfo_t *info,
                            void *context);

/*
 * Like xtc__interrupt_pass_on(), for a signal whose default action ends the program. If there was
 * no earlier handler, the default action is restored and takes effect.
 */
void xtc__interrupt_pass_on_fatal(const struct sigaction *handler, int signo, siginfo_t *info,
                                  void *context);

/* Returns the calling thread's blocked signals, with signal n as bit n - 1. */
uint64_t xtc__interrupt_mask(void);

struct xtc__interrupted {
    uintptr_t pc, sp, fp;
    uintptr_t link; /* the return address, on a CPU that has a register for it; else 0 */
    uint64_t mask;
};

/* Returns the registers and the signal mask of the code that the signal interrupted. */
struct xtc__interrupted xtc__interrupt_read(const void *context);

/*
 * For use in a signal handler. Returns how many bytes of the current stack are taken up by the
 * signal's frame and the handler.
 */
size_t xtc__interrupt_stack_used(const void *context);

/* Whether the calling handler runs on the thread's signal stack. */
bool xtc__interrupt_is_on_signal_stack(const void *context);

/*
 * The signal stack and signal mask that xtc__interrupt_move_begin() takes away from a thread, and
 * that xtc__interrupt_move_end() restores.
 */
struct xtc__interrupt_move {
    stack_t signal_stack;
    uint64_t mask;
};

/*
 * Moves the handling of a signal from the signal stack to the interrupted stack, which must have
 * room for it. Call it in a handler that runs on the signal stack. As soon as that handler returns,
 * `signo` is delivered again, with the code SI_QUEUE and the value `cookie`. The second handler
 * sees the same interrupted context. Returns false, having changed nothing, if the system refuses.
 */
bool xtc__interrupt_move_begin(void *context, int signo, void *cookie,
                               struct xtc__interrupt_move *move);

/* Completes xtc__interrupt_move_begin(). The second handler must call this first. */
void xtc__interrupt_move_end(void *context, int signo, const struct xtc__interrupt_move *move);

/*
 * Restores the signal mask of the interrupted code. A handler calls this before it switches to
 * other fibers, so that they do not run with the signal blocked.
 */
void xtc__interrupt_suspend(const void *context);

/*
 * Undoes xtc__interrupt_suspend() by blocking `signo` again. It also makes the return from the
 * handler keep the thread's current signal mask and signal stack, instead of restoring those from
 * when the signal arrived.
 */
void xtc__interrupt_resume(void *context, int signo);

/*
 * Walks the frame pointers. It stores the interrupted address in `out`, followed by the return
 * addresses, and returns how many it stored, which is at least 1. It reads memory only between
 * `at->sp` and `stack_top`, and is safe in a signal handler.
 */
size_t xtc__interrupt_walk(const struct xtc__interrupted *at, uintptr_t stack_top, uintptr_t *out,
                           size_t cap);

struct xtc__code_range {
    uintptr_t start, bytes;
};

/*
 * Returns the code segment that contains `address`, if that is in a shared library other than the
 * one that contains libxtc. Otherwise it returns an empty range. It takes the loader's lock.
 */
struct xtc__code_range xtc__interrupt_library_at(uintptr_t address);

/*
 * Describes a code address as "module+0x1f", followed by " (symbol)" if an exported symbol covers
 * it. It takes the loader's lock.
 */
void xtc__interrupt_name(uintptr_t address, char *out, size_t cap);

/*
 * The same without the symbol, and so without waiting for a library that is being opened. Returns
 * false if it has written the bare address. It may be called on any system.
 */
bool xtc__interrupt_name_module(uintptr_t address, char *out, size_t cap);

XTC_END_DECLS

#endif
