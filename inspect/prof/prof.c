/*
 * Starts and stops profiles. A profile has a thread of its own, which does all its writing.
 *
 * Whoever takes the profile out of `prof.running` must stop it, join that thread and free it. The
 * thread also stops if a signal is to end the program (ending.h), or if only background threads are
 * left. In that last case it frees the profile itself.
 */
#include "inspect/prof/prof.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc_preempt.h>

#include "inspect/perfdata/writer.h"
#include "inspect/prof/blocked.h"
#include "inspect/prof/cpu.h"
#include "inspect/prof/destination.h"
#include "inspect/prof/ending.h"
#include "inspect/prof/parked.h"
#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/futex.h"
#include "platforms/os/interrupt.h"
#include "platforms/os/os.h"
#include "xtc/base/background.h"
#include "xtc/base/check.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sched/record/thread_list.h"
#include "xtc/sched/registry.h"
#include "xtc/sched/wait.h"

/* Scans for parked fibers are at least this far apart, whatever the sampling rate. */
enum { PROF_SCAN_PERIOD_MIN_NS = 1000000 };

struct profile {
    bool samples_cpu;
    bool samples_parked;
    pthread_t thread;
    struct xtc__output *output;
    struct xtc__parked_scan scan;
    /* The start of the period in which the next scan lies, and the time of that scan. */
    int64_t period_start_ns, scan_ns;
    uint64_t random_state;
    /* Who waits for the thread. It is set up before `prof_is_stopping` is set. */
    struct xtc__waiter stopper;
    /* The result of writing the file. It is valid once the thread has ended. */
    int errnum;
    /* The file being written. It is closed under `prof_round_mutex`, and is then -1. */
    int fd;
    /* The caller's descriptor of the same file, or -1 if the caller gave a path. */
    int callers_fd;
    struct xtc__destination destination; /* used only if the caller gave a path */
    char path[];
};

static struct {
    pthread_mutex_t mutex; /* protects the other fields */
    pthread_cond_t finished;
    struct profile *running;
    /* The same as `running`, but it stays set after a stop until the file has been closed. */
    struct profile *written;
    bool has_exit_hook;
} prof = {.mutex = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER};

/*
 * Held during each round of output, which may take the dynamic loader's lock. A fork waits for this
 * mutex, so that no child starts with the loader's lock held.
 */
static pthread_mutex_t prof_round_mutex = PTHREAD_MUTEX_INITIALIZER;

/* This is atomic. It is not a field of the profile, because a signal handler sets it. */
static uint32_t prof_is_stopping;

static void prof_tell_to_stop(void) {
    XTC_STORE(&prof_is_stopping, 1, RELEASE);
    xtc__futex_wake(&prof_is_stopping);
}

static void prof_close_files(struct profile *profile) {
    if (profile->fd >= 0) {
        (void)close(profile->fd);
    }
    profile->fd = -1;
    if (profile->callers_fd < 0) {
        xtc__destination_close(&profile->destination);
    }
}

/*
 * A forked child abandons its parent's profile without finishing it, so it never writes the file.
 */
static void prof_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&prof.mutex);
        (void)pthread_mutex_lock(&prof_round_mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        xtc__cpu_forget();
        xtc__ending_forget();
        if (prof.written != NULL) {
            prof_close_files(prof.written);
        }
        prof.finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        prof.running = prof.written = NULL;
    }
    (void)pthread_mutex_unlock(&prof_round_mutex);
    (void)pthread_mutex_unlock(&prof.mutex);
}

static void prof_lock(void) {
    xtc__fork_register(XTC__FORK_PROFILE, prof_fork);
    (void)pthread_mutex_lock(&prof.mutex);
}

static void prof_unlock(void) {
    (void)pthread_mutex_unlock(&prof.mutex);
}

int xtc__prof_holding_off_forks(int (*fn)(void *user), void *user) {
    int result;

    xtc__fork_register(XTC__FORK_PROFILE, prof_fork);
    (void)pthread_mutex_lock(&prof_round_mutex);
    result = fn(user);
    (void)pthread_mutex_unlock(&prof_round_mutex);
    return result;
}

/*
 * Puts the next scan at a random point of its period, so that the scans do not keep in step with
 * periodic work.
 */
static void prof_plan_scan(struct profile *profile, int64_t period_start_ns) {
    profile->period_start_ns = period_start_ns;
    profile->scan_ns =
        period_start_ns + xtc__real_seam.random(&profile->random_state) % profile->scan.period_ns;
}

static void prof_run_round(struct profile *profile, int64_t now_ns) {
    (void)pthread_mutex_lock(&prof_round_mutex);
    xtc__output_begin_round(profile->output);
    if (now_ns >= profile->scan_ns) {
        int64_t n_periods = (now_ns - profile->period_start_ns) / profile->scan.period_ns + 1;

        xtc__parked_scan_next(&profile->scan, (uint32_t)n_periods, profile->output);
        if (profile->samples_cpu) {
            profile->scan.capture->n_copies = 1;
            profile->scan.capture->period_ns = n_periods * profile->scan.period_ns;
            xtc__blocked_scan(profile->scan.capture, profile->output);
        }
        prof_plan_scan(profile, profile->period_start_ns + n_periods * profile->scan.period_ns);
    }
    if (profile->samples_cpu) {
        xtc__cpu_drain(profile->output);
    }
    xtc__output_end_round(profile->output);
    (void)pthread_mutex_unlock(&prof_round_mutex);
}

static void prof_sample_until_stopped(struct profile *profile) {
    int64_t pause_ns = profile->samples_cpu ? XTC__CPU_DRAIN_INTERVAL_NS : XTC__BACKGROUND_CHECK_NS;
    int64_t now_ns = xtc_clock_mono();
    int64_t check_ns = now_ns + XTC__BACKGROUND_CHECK_NS;

    profile->scan_ns = XTC_NEVER;
    if (profile->samples_parked) {
        /*
         * Otherwise, on a CPU that it shares with a loop, it would run only when the loop sleeps.
         */
        xtc__os_wake_promptly();
        prof_plan_scan(profile, now_ns);
    }
    for (bool is_last = false; !is_last;) {
        xtc__futex_wait(&prof_is_stopping, 0,
                        profile->scan_ns < now_ns + pause_ns ? profile->scan_ns
                                                             : now_ns + pause_ns);
        now_ns = xtc_clock_mono();
        is_last = XTC_LOAD(&prof_is_stopping, ACQUIRE) != 0;
        if (!is_last && now_ns >= check_ns) {
            check_ns = now_ns + XTC__BACKGROUND_CHECK_NS;
            is_last = xtc__background_is_alone();
        }
        if (is_last && profile->samples_cpu) {
            xtc__cpu_stop();
        }
        prof_run_round(profile, now_ns);
    }
}

static int prof_result(const char *call, const struct profile *profile) {
    return profile->errnum == 0
               ? XTC_OK
               : xtc__fail_now(XTC_E_IO, profile->errnum, call, "cannot write %s", profile->path);
}

static void prof_free(struct profile *profile) {
    free(profile->scan.capture);
    free(profile);
}

/*
 * Finishes the file and puts it in place. If a signal is waiting to end the program, this does not
 * return.
 */
static void prof_complete_file(struct profile *profile) {
    (void)pthread_mutex_lock(&prof_round_mutex);
    profile->errnum = xtc__output_close(profile->output);
    if (profile->errnum == 0 && profile->callers_fd < 0) {
        profile->errnum = xtc__destination_fill(&profile->destination, profile->fd);
    }
    prof_close_files(profile);
    (void)pthread_mutex_unlock(&prof_round_mutex);
    if (profile->destination.note[0] != '\0') {
        xtc__report_always("%s", profile->destination.note);
    }
    if (xtc__ending_is_due()) {
        if (prof_result("the profiler", profile) != XTC_OK) {
            xtc__report_always("%s", xtc_last_error());
        }
        xtc__report_flush();
    }
    xtc__ending_release();
}

static void *prof_thread_main(void *unused) {
    struct xtc__wakeup wakeup;
    struct profile *profile;
    bool is_alone;

    xtc__background_enter("xtc-profiler");
    prof_lock();
    profile = prof.written;
    prof_unlock();
    prof_sample_until_stopped(profile);
    prof_complete_file(profile);
    prof_lock();
    XTC_ASSERT(prof.written == profile && (prof.running == NULL || prof.running == profile));
    is_alone = prof.running != NULL;
    prof.running = prof.written = NULL;
    (void)pthread_cond_broadcast(&prof.finished);
    prof_unlock();
    xtc__background_leave();
    /*
     * If nobody has stopped the profile, only background threads are left and the program is about
     * to exit. So nobody else will report the result or free the profile.
     */
    if (is_alone) {
        if (prof_result("the profiler", profile) != XTC_OK) {
            xtc__report("%s", xtc_last_error());
        }
        prof_free(profile);
        return unused;
    }
    wakeup = xtc__waiter_grant(&profile->stopper, 1);
    xtc__wakeup_send(&wakeup);
    return unused;
}

/*
 * Stops the profile, and waits until its file is written. `stopper` is the calling fiber, or NULL
 * to block the thread. Unless `fd` is -1, only a profile that goes into `fd` is stopped.
 */
static int prof_finish(const char *call, struct xtc__task *stopper, int fd) {
    struct profile *profile;
    int rc;

    prof_lock();
    profile = prof.running;
    if (profile != NULL && (fd < 0 || fd == profile->callers_fd)) {
        prof.running = NULL;
    } else {
        profile = NULL;
    }
    prof_unlock();
    if (profile == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "no profile is running");
    }
    profile->stopper.task = stopper;
    prof_tell_to_stop();
    if (stopper != NULL) {
        profile->stopper.wait = (struct xtc__wait_desc){.kind = XTC_WAITS_FUTURE};
        xtc__wait_uninterruptibly(&profile->stopper);
    }
    (void)pthread_join(profile->thread, NULL);
    rc = prof_result(call, profile);
    prof_free(profile);
    return rc;
}

static void prof_at_exit(void) {
    if (prof_finish("the profiler", NULL, -1) == XTC_E_IO) {
        xtc__report("%s", xtc_last_error());
    }
    prof_lock();
    /* If another thread is stopping the profile, wait until the file is complete. */
    while (prof.written != NULL && prof.running == NULL) {
        (void)pthread_cond_wait(&prof.finished, &prof.mutex);
    }
    prof_unlock();
}

int xtc_prof_stop(void) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc__waiter self;

    return xtc__waiter_init(&self) ? prof_finish(__func__, self.task, -1)
                                   : xtc__fail_cannot_wait(__func__);
}

int xtc__prof_stop_writing(const char *call, int fd) {
    return prof_finish(call, NULL, fd);
}

bool xtc__prof_can_use(int signo) {
    return signo != xtc_preempt_signal() && xtc__interrupt_is_spare(signo);
}

static int prof_check(const char *call, xtc_prof_opts_t *opts) {
    opts->path = opts->path != NULL ? opts->path : "perf.data";
    opts->hz = opts->hz != 0 ? opts->hz : XTC_PROF_HZ_DEFAULT;
    opts->signo = opts->signo != 0 ? opts->signo : SIGPROF;
    if (opts->hz < 0 || opts->hz > XTC_PROF_HZ_MAX) {
        return xtc__fail_with(opts->hz < 0 ? XTC_E_INVAL : XTC_E_RANGE, call,
                              "%" PRId64 " Hz is not from 1 to %" PRIu64,
                              (uint64_t)(int64_t)opts->hz, XTC_PROF_HZ_MAX);
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if ((unsigned)opts->mode > XTC_PROF_WALL) {
        return xtc__fail(XTC_E_INVAL, call, "the mode is no XTC_PROF_ value");
    }
    if (opts->mode != XTC_PROF_PARKED && xtc__tick_check_system(call) != XTC_OK) {
        return XTC_E_NOSYS;
    }
    if (opts->mode != XTC_PROF_PARKED && !xtc__prof_can_use(opts->signo)) {
        return xtc__fail_with(XTC_E_INVAL, call,
                              "signal %" PRId64 " is the preemption tick's, or cannot be used",
                              (uint64_t)(int64_t)opts->signo, 0);
    }
    return XTC_OK;
}

static struct profile *prof_make(const xtc_prof_opts_t *opts) {
    size_t path_bytes = strlen(opts->path) + 1;
    struct profile *profile = calloc(1, sizeof *profile + path_bytes);
    int64_t period_ns = XTC_SEC / opts->hz;

    if (profile == NULL || (profile->scan.capture = malloc(XTC__CAPTURE_BYTES_MAX)) == NULL) {
        free(profile);
        return NULL;
    }
    memcpy(profile->path, opts->path, path_bytes);
    profile->samples_cpu = opts->mode != XTC_PROF_PARKED;
    profile->samples_parked = opts->mode != XTC_PROF_CPU;
    profile->scan.period_ns =
        period_ns > PROF_SCAN_PERIOD_MIN_NS ? period_ns : PROF_SCAN_PERIOD_MIN_NS;
    return profile;
}

/* Whether this succeeds or fails, it is safe to call prof_close_files() afterwards. */
static int prof_open_files(const char *call, struct profile *profile, int fd, bool is_shared) {
    int errnum;

    profile->callers_fd = fd;
    profile->fd = -1;
    /*
     * A caller's descriptor is duplicated, because the caller may close it while another thread is
     * stopping the profile.
     */
    if (fd >= 0) {
        errnum = (profile->fd = fcntl(fd, F_DUPFD_CLOEXEC, XTC__FIRST_OWN_FD)) >= 0 ? 0 : errno;
    } else {
        errnum =
            xtc__destination_open(&profile->destination, profile->path, is_shared, &profile->fd);
    }
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(xtc__pd_result(errnum), errnum, call, "cannot make %s%s",
                                       profile->path,
                                       errnum == EINVAL ? ", which is not a regular file" : "");
}

/* Starts the sampling and the profile's thread. The caller holds `prof.mutex`. */
static int prof_launch(const char *call, const xtc_prof_opts_t *opts, struct profile *profile) {
    int rc = xtc__output_open(call, opts, profile->fd, &profile->output);
    int errnum;

    if (rc != XTC_OK) {
        return rc;
    }
    XTC_STORE(&prof_is_stopping, 0, RELAXED);
    if (profile->samples_cpu && (rc = xtc__cpu_start(call, opts->signo, XTC_SEC / opts->hz)) != 0) {
        xtc__output_discard(profile->output);
        return rc;
    }
    if ((errnum = xtc__thread_start(&profile->thread, prof_thread_main, NULL)) != 0) {
        xtc__cpu_stop();
        xtc__cpu_drain(NULL);
        xtc__output_discard(profile->output);
        return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the profiler's thread");
    }
    if (profile->callers_fd < 0) {
        xtc__ending_intercept(prof_tell_to_stop);
    }
    prof.running = prof.written = profile;
    prof.has_exit_hook = prof.has_exit_hook || atexit(prof_at_exit) == 0;
    return XTC_OK;
}

/*
 * Uses once each module that the profiler needs. The first use of a module registers its fork
 * handler, which waits for any fork in progress. That fork may be waiting for our mutexes, so a
 * first use must not happen while we hold them.
 */
static void prof_set_up_lower_modules(void) {
    (void)xtc__thread_list_lock();
    xtc__thread_list_unlock();
    xtc__registry_lock();
    xtc__registry_unlock();
    (void)xtc__slots_count(XTC__SLOTS_TASKS);
    xtc__report_flush();
}

static int prof_start(const char *call, const xtc_prof_opts_t *given, int fd, bool is_shared,
                      uintptr_t span) {
    xtc_prof_opts_t opts = given != NULL ? *given : (xtc_prof_opts_t){0};
    struct profile *profile;
    int rc = prof_check(call, &opts);

    if (rc != XTC_OK) {
        return rc;
    }
    xtc__note_nondeterminism("a real clock, in xtc_prof_start");
    prof_set_up_lower_modules();
    prof_lock();
    if (prof.written == NULL) {
        XTC_POKE(&xtc__capture_span, span);
    }
    if (prof.written != NULL) {
        rc = xtc__fail_now(XTC_E_INVAL, 0, call, "a profile is being written already, to %s",
                           prof.written->path);
    } else if ((profile = prof_make(&opts)) == NULL) {
        rc = xtc__mem_fail(call, XTC__CAPTURE_BYTES_MAX, ENOMEM);
    } else if ((rc = prof_open_files(call, profile, fd, is_shared)) != XTC_OK ||
               (rc = prof_launch(call, &opts, profile)) != XTC_OK) {
        prof_close_files(profile);
        prof_free(profile);
    }
    prof_unlock();
    return rc;
}

int xtc_prof_start(const xtc_prof_opts_t *opts) {
    XTC_HOLD_OFF_CANCEL;
    return prof_start(__func__, opts, -1, false, 0);
}

int xtc__prof_start_shared(const char *call, const xtc_prof_opts_t *given) {
    return prof_start(call, given, -1, true, 0);
}

int xtc__prof_start_into(const char *call, const xtc_prof_opts_t *given, int fd, uintptr_t span) {
    return prof_start(call, given, fd, false, span);
}
