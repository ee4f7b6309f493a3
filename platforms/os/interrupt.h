/* Interrupting a thread with a timer's signal, and seeing what it was doing. */
#ifndef XTC_PLATFORMS_OS_INTERRUPT_H
#define XTC_PLATFORMS_OS_INTERRUPT_H

#include <pthread.h>
#include <signal.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* What touching a guard page raises. */
#ifdef __APPLE__
#define XTC_GUARD_SIGNAL SIGBUS
#else
#define XTC_GUARD_SIGNAL SIGSEGV
#endif

/* Whether this system has the timers below. */
bool xtc__interrupt_has_timers(void);

/* Whether it is a signal that means nothing to the system, so that a timer may use it. */
bool xtc__interrupt_is_spare(int signo);

/* A stopped timer that sends `signo`, with `cookie` as its value, to the caller. 0 or an errno. */
int xtc__interrupt_timer_make(int signo, void *cookie, int *timer);

/* The same for any thread, whose kernel id is `id`, on the clock of its CPU time. */
int xtc__interrupt_cpu_timer_make(pthread_t thread, int id, int signo, void *cookie, int *timer);
void xtc__interrupt_timer_free(int timer);

/* A period of 0 stops it. Safe in a signal handler. */
void xtc__interrupt_timer_set(int timer, int64_t period_ns);
void xtc__interrupt_timer_start(int timer, int64_t first_ns, int64_t period_ns);

/* How many more times the timer of this signal ran out before it was delivered. */
uint32_t xtc__interrupt_overruns(const siginfo_t *info);

/* Blocks or unblocks a signal on the calling thread. Returns whether it was blocked. */
bool xtc__interrupt_block(int signo, bool blocked);

/* From a handler: calls the one that was there before, if that is a function. */
void xtc__interrupt_pass_on(const struct sigaction *earlier, int signo, siginfo_t *info,
                            void *context);

/* The same for a signal whose default is to end the program, which then happens. */
void xtc__interrupt_pass_on_fatal(const struct sigaction *handler, int signo, siginfo_t *info,
                                  void *context);

/* The calling thread's blocked signals: signal n is bit n - 1. */
uint64_t xtc__interrupt_mask(void);

struct xtc__interrupted {
    uintptr_t pc, sp, fp;
    uintptr_t link; /* the return address, on a CPU that has a register for it; else 0 */
    uint64_t mask;
};

/* `context` is the third argument of a signal handler, here and below. */
struct xtc__interrupted xtc__interrupt_read(const void *context);

/* In a handler: how much of the stack that it runs on is taken by the signal's frame and itself. */
size_t xtc__interrupt_stack_used(const void *context);

/* Whether the calling handler runs on the thread's signal stack. */
bool xtc__interrupt_is_on_signal_stack(const void *context);

/* What a thread lacks between the next two calls. */
struct xtc__interrupt_move {
    stack_t signal_stack;
    uint64_t mask;
};

/*
 * In a handler on the signal stack: has `signo` come again, from SI_QUEUE with `cookie`, as soon as
 * the handler returns. It then finds the same context, but runs on the interrupted stack, which
 * must have room. False if the system refuses, and then nothing has changed.
 */
bool xtc__interrupt_move_begin(void *context, int signo, void *cookie,
                               struct xtc__interrupt_move *move);

/* The first act of that second handler. */
void xtc__interrupt_move_end(void *context, int signo, const struct xtc__interrupt_move *move);

/* Gives the thread back the mask of the interrupted code, for a handler that runs other fibers. */
void xtc__interrupt_suspend(const void *context);

/*
 * Blocks `signo` again, and has the handler's return keep the mask and the signal stack that the
 * calling thread has now, instead of restoring those from when the signal came.
 */
void xtc__interrupt_resume(void *context, int signo);

/*
 * The interrupted address and then return addresses, by frame pointers. It reads only between
 * `at->sp` and `stack_top`. Returns how many, at least 1. Safe in a signal handler.
 */
size_t xtc__interrupt_walk(const struct xtc__interrupted *at, uintptr_t stack_top, uintptr_t *out,
                           size_t cap);

struct xtc__code_range {
    uintptr_t start, bytes;
};

/*
 * The code segment that has `address`, if that is in a shared library other than the one that this
 * is linked into; else an empty range. It takes the loader's lock.
 */
struct xtc__code_range xtc__interrupt_library_at(uintptr_t address);

/* Writes "module+0x1f", and " (symbol)" if one is exported there. It takes the loader's lock. */
void xtc__interrupt_name(uintptr_t address, char *out, size_t cap);

XTC_END_DECLS

#endif
