#include "xtc/blocking/job.h"

#include <errno.h>
#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "platforms/cpu/cpu.h"
#include "platforms/os/descriptors.h"
#include "xtc/base/seam.h"
#include "xtc/sched/record/thread_list.h"

void xtc__job_init(struct xtc__job *job, xtc_blocking_fn fn, void *arg) {
    job->fn = fn;
    job->arg = arg;
    (void)pthread_sigmask(SIG_BLOCK, NULL, &job->mask);
}

/*
 * Calls the job, and resets the state that real and simulated threads both have: the floating-point
 * modes and errno before it, and the thread's locks and last error after it.
 */
static int job_call(const struct xtc__job *job) {
    int result;

    xtc__cpu_reset_fp();
    errno = 0;
    result = job->fn(job->arg);
    if (xtc__this_thread()->is_of_pool) { /* false in the child, if the job has forked */
        xtc__thread_release_own(xtc__this_thread());
    }
    return result;
}

int xtc__job_run(void *arg) {
    struct xtc__job *job = arg;
    int sampling_signo = XTC_LOAD(&xtc__profiler_signo, RELAXED);
    sigset_t idle_mask;
    int result;

    if (xtc__this_sim() != NULL) {
        return job_call(job);
    }
    if (sampling_signo != 0) {
        (void)sigdelset(&job->mask, sampling_signo);
    }
    (void)pthread_sigmask(SIG_SETMASK, &job->mask, &idle_mask);
    result = job_call(job);
    (void)pthread_sigmask(SIG_SETMASK, &idle_mask, NULL);
    /* A write signal that is left pending would kill the program once a later job unblocks it. */
    xtc__os_drop_write_signals();
    (void)uselocale(LC_GLOBAL_LOCALE);
    return result;
}
