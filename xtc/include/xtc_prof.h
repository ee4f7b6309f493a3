/*
 * The profiler. It needs no privilege and no probes, and writes a perf.data file in which each
 * process is a named thread and each sample's period is in nanoseconds.
 *
 * With no change to the code: XTC_PROFILE=FILE profiles a program, and each forked child, from its
 * first loop until it ends. Each "%p" in FILE becomes its pid, and 1 stands for perf.data.
 * XTC_PROFILE_MODE is cpu, parked or wall, and XTC_PROFILE_HZ the rate. A set-uid program ignores
 * all three.
 */
#ifndef XTC_PROF_H
#define XTC_PROF_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum xtc_prof_mode {
    XTC_PROF_CPU = 0,    /* where loop and pool threads compute, system calls included */
    XTC_PROF_PARKED = 1, /* where fibers wait, and on what */
    XTC_PROF_WALL = 2    /* both, and where a loop's thread is blocked in a system call */
} xtc_prof_mode_t;

#define XTC_PROF_HZ_DEFAULT 99
#define XTC_PROF_HZ_MAX 10000

typedef struct xtc_prof_opts {
    const char *path; /* NULL is "perf.data" */
    int hz;           /* 0 is XTC_PROF_HZ_DEFAULT */
    xtc_prof_mode_t mode;
    /*
     * What samples the CPU: 0 is SIGPROF; or SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM or a real-time
     * signal, but not the preemption tick's. It is handled, with SA_RESTART, until the stop, and
     * any that the profiler did not cause goes to the handler from before. If there was none, a
     * handler stays after the stop. It drops a timer's late signal, and gives others their default
     * action.
     */
    int signo;
    uint64_t reserved[6];
} xtc_prof_opts_t;

/*
 * Starts the program's one profile, over all its loops, present and future. `opts` may be NULL. A
 * thread of the library writes the file meanwhile. XTC_E_INVAL if a profile is running,
 * XTC_E_RANGE above XTC_PROF_HZ_MAX, XTC_E_IO if the file cannot be made. Off Linux, any mode
 * but XTC_PROF_PARKED gives XTC_E_NOSYS.
 *
 * A profile that is running at exit() is finished then. So it is at SIGHUP, SIGINT, SIGQUIT,
 * SIGPIPE or SIGTERM: the library handles each that has its default action, until the stop, and the
 * program then dies of that signal. A forked child does not share the profile.
 */
XTC_API int xtc_prof_start(const xtc_prof_opts_t *opts);

/*
 * Waits until the file is complete; only then does it appear at its path. XTC_E_INVAL if no profile
 * is running, or if the caller is a stackless task or a timer callback. XTC_E_IO if a write failed,
 * which leaves the path as it was. If the program has lost the right to write there, the profile
 * goes to /tmp, and a report names the file. A kill does not end this wait.
 */
XTC_API int xtc_prof_stop(void);

#ifdef __cplusplus
}
#endif

#endif
