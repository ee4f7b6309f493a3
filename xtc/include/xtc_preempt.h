/*
 * Preemption: a periodic tick that asks the running fiber to yield, regions in which the tick
 * may switch fibers by itself, and reports of those that hold their loop. All of it is off at
 * first. The time budget, which needs no tick, is in <xtc_async.h>.
 *
 * The tick is a signal, SIGURG unless xtc_preempt_set_signal() names another. The library handles
 * it only while some thread has a tick, unblocks it on those threads, and passes any that it did
 * not cause to the handler from before. It uses SA_RESTART, but calls that the system never
 * restarts, such as nanosleep() and poll(), can fail with EINTR on a ticking thread. The handler
 * runs on the thread's alternate signal stack, and takes none of a fiber's unless it switches.
 * A loop with nothing to do takes one tick and then no more. A forked child starts with no tick.
 *
 * Only Linux has the tick. Elsewhere, outside a simulation, asking for it or for reports of hogs
 * gives XTC_E_NOSYS.
 */
#ifndef XTC_PREEMPT_H
#define XTC_PREEMPT_H

#include <xtc_exec.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The fastest tick. A shorter interval is raised to this. */
#define XTC_PREEMPT_INTERVAL_MIN INT64_C(100000)

/*
 * Gives each thread a tick while it runs a loop of `exec`; 0 takes it away. The caller's own loop
 * follows at once, and any other between turns. A thread that can get no timer says so in a report
 * and runs without. XTC_E_INVAL for a negative interval.
 */
XTC_API int xtc_exec_set_preempt(xtc_exec_t *exec, int64_t interval_ns);

/*
 * Gives the calling thread a tick, for whichever loops it runs, until it disarms or exits. If its
 * executor has a tick too, the shorter interval holds. An interval of 0 disarms, which is harmless
 * on a thread that is not armed. XTC_E_INVAL below 0, XTC_E_RESOURCE if the system has no timer.
 */
XTC_API int xtc_preempt_arm(int64_t interval_ns);
XTC_API int xtc_preempt_disarm(void);

/* How many ticks the calling thread has ever taken, and how many of them switched fibers. */
XTC_API uint64_t xtc_preempt_ticks(void);
XTC_API uint64_t xtc_preempt_switches(void);

/*
 * The tick's signal, for the whole program: SIGURG, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF
 * or a real-time signal. 0 restores SIGURG. XTC_E_INVAL for any other, or while a thread ticks.
 */
XTC_API int xtc_preempt_set_signal(int signo);
XTC_API int xtc_preempt_signal(void);

/* Whether ticks may switch fibers inside regions, for the whole program. */
XTC_API void xtc_preempt_set_involuntary(int enabled);

/* 0 under ASan, TSan, valgrind and the simulator, where a tick only ever asks. */
XTC_API int xtc_preempt_can_switch(void);

/*
 * These mark pure computation, the only place where a tick may switch fibers. Regions nest, and do
 * nothing outside a fiber. The outermost enter costs a system call; a leave too many is ignored.
 *
 * Code in a region must hold no lock and leave nothing half done that another fiber of its thread
 * could see. No tick switches inside a shared libc or allocator, so malloc() and stdio are safe
 * unless they are linked statically. A region may call this library, which is never
 * interrupted: a call that allocates, sends, locks or waits holds forced switches off until the
 * region's next xtc_yield_check() or xtc_yield_if_due(). Those two, xtc_proc_killed(), xtc_self(),
 * the clocks and the counters above leave them on.
 *
 * A fiber that is switched out keeps every register and errno. Even a migratable one resumes on
 * the same loop and thread. A kill ends it at a tick, anywhere in the region, unless it is masked
 * or unwinds. A tick does not switch in an exit hook, in a signal handler, or when the stack lacks
 * room for the signal's frame and 8 KiB more.
 */
XTC_API void xtc_preempt_region_enter(void);
XTC_API void xtc_preempt_region_leave(void);

/*
 * Reports any task that holds its loop for `threshold_ns`, by computing or by blocking, once for
 * each such turn and while it lasts. The line has its name and, by frame pointers, its stack.
 * Time for which the whole program was stopped, as by SIGSTOP or a debugger, does not count.
 *
 * It holds for every loop of the program, from the loop's next turn on, and 0 turns it off. While
 * it is on, busy loops take the tick's signal four times per threshold, and a thread of the
 * library waits to make the reports. It is off in a forked child. XTC_E_INVAL below 0,
 * XTC_E_RESOURCE if that thread cannot start.
 */
XTC_API int xtc_preempt_set_hog_threshold(int64_t threshold_ns);

#ifdef __cplusplus
}
#endif

#endif
