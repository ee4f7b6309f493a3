/* The executor: one loop per thread, with idle loops stealing migratable work from busy ones. */
#ifndef XTC_EXEC_H
#define XTC_EXEC_H

#include <xtc_loop.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_exec xtc_exec_t;

/* A scheduling class. NULL is the default one. */
typedef struct xtc_exec_class *xtc_exec_class_t;

#define XTC_EXEC_LOOPS_MAX 4096

/*
 * Makes an executor. `n_loops` 0 means one for each CPU that the affinity mask and the cgroup
 * quota allow. XTC_E_INVAL below 0, XTC_E_RANGE above XTC_EXEC_LOOPS_MAX.
 */
XTC_API int xtc_exec_init(xtc_exec_t **out, int n_loops);

/*
 * Runs loop 0 on the calling thread and each other loop on a thread of its own, until the executor
 * is stopped or none of its loops has work by the rule of xtc_loop_run(). It may be run again.
 *
 * A pinned process keeps its thread. So while any task lives, the threads wait for the next run or
 * for xtc_exec_fini(), and take no signal meanwhile; otherwise they are gone when this returns.
 * XTC_E_INVAL if loop 0 has a pinned process that began in a run by another thread.
 */
XTC_API int xtc_exec_run(xtc_exec_t *exec);

/* As xtc_loop_stop() and xtc_loop_fini(), over all the loops. Each loop ends on its own thread. */
XTC_API int xtc_exec_stop(xtc_exec_t *exec);
XTC_API int xtc_exec_fini(xtc_exec_t *exec);

/* The number of loops, or a negative error. */
XTC_API int xtc_exec_n_loops(xtc_exec_t *exec);

/* Loop `index`, to spawn on; NULL if there is none. The executor owns it. */
XTC_API xtc_loop_t *xtc_exec_loop(xtc_exec_t *exec, int index);

/* The index of the loop that is running the caller, or -1 off an executor. */
XTC_API int xtc_exec_loop_id(void);

/* Starts a stackless task that any loop of the executor may run. `out` may be NULL. */
XTC_API int xtc_exec_spawn(xtc_exec_t *exec, xtc_task_fn fn, void *user, xtc_task_t **out);

/* Starts a stackless task pinned to loop `index`. */
XTC_API int xtc_exec_spawn_on(xtc_exec_t *exec, int index, xtc_task_fn fn, void *user,
                              xtc_task_t **out);

#define XTC_EXEC_CLASSES_MAX 127
#define XTC_EXEC_SHARES_MAX 1000
#define XTC_EXEC_SHARES_DEFAULT 100

/*
 * Makes a scheduling class, or lane, on any loop. It lasts as long as the loop. The lanes that have
 * something to run divide the loop's time in proportion to their `shares`, from 1 to
 * XTC_EXEC_SHARES_MAX; all else is in the default lane. The probes number a loop's classes from 0.
 *
 * With a `latency_ns` above 0, a lane that has been ready for that long goes next, as long as it is
 * no more than that much run time ahead of its share. No lane cuts a turn short.
 *
 * A loop with classes reads the clock at each switch. XTC_E_RESOURCE past XTC_EXEC_CLASSES_MAX.
 */
XTC_API int xtc_exec_class_create(xtc_loop_t *loop, int shares, int64_t latency_ns,
                                  xtc_exec_class_t *out);

#ifdef __cplusplus
}
#endif

#endif
