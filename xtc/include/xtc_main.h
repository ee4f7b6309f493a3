/* The start and the end of a program: an executor, signals and the admin socket in one call. */
#ifndef XTC_MAIN_H
#define XTC_MAIN_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_main_opts {
    /* 0 is one for each usable CPU, or 2 in a simulation. */
    int n_loops;
    /* How long the program may take to end after a signal. 0 is 30 seconds. */
    int64_t grace_ns;
    /* Of the main process. 0 is xtc_stack_size(). */
    size_t stack_size;
    uint64_t reserved[8];
} xtc_main_opts_t;

/*
 * Makes an executor, and runs `fn(arg)` on it as a process named "main". When that ends, it kills
 * the processes that are left, finishes the executor and returns `fn`'s value, or the exit reason
 * if `fn` did not return. If that value is the code of `fn`'s last error, or if `fn` could not be
 * started, the error is reported. `opts` may be NULL.
 *
 * It opens the admin socket (<xtc_admin.h>), unless XTC_ADMIN is 0 or the program is set-uid.
 *
 * SIGINT or SIGTERM cancels `fn`: its waits return XTC_E_ABORTED, though xtc_server_stop() and
 * xtc_group_join() still wait. A second signal, or the end of the grace, reports which processes
 * are left and lets the signal end the program. That works even while every loop is stuck.
 *
 * Inside a simulation the signals are those of xtc_sim_signal(), there is no admin socket, and it
 * returns 128 plus the signal's number where the program would have been ended.
 */
XTC_API int xtc_main(int (*fn)(void *arg), void *arg, const xtc_main_opts_t *opts);

#ifdef __cplusplus
}
#endif

#endif
