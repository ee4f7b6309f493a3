/* The operations on threads that only Linux supports. */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/os.h"

uint32_t xtc__os_current_cpu(void) {
    int cpu = sched_getcpu();

    return cpu > 0 ? (uint32_t)cpu : 0;
}

/* Since Linux 6.12, a thread with a shorter time slice preempts one with a longer. */
void xtc__os_wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = 100000};

    /* systemd's SystemCallFilter=~@resources kills a program for this call. */
    if (prctl(PR_GET_SECCOMP) <= 0 && sched_getscheduler(0) == SCHED_OTHER) {
        (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

/* Returns how many threads are alive, including io_uring's workers, or 0 if that is unknown. */
static int threads_count(bool *main_has_ended) {
    XTC_HOLD_OFF_CANCEL;
    FILE *status = xtc__os_open_stream("/proc/self/status");
    long n_threads = 0;
    char line[128];

    *main_has_ended = false;
    while (status != NULL && fgets(line, sizeof line, status) != NULL) {
        *main_has_ended = *main_has_ended || strncmp(line, "State:\tZ", 8) == 0;
        n_threads = strncmp(line, "Threads:", 8) == 0 ? strtol(line + 8, NULL, 10) : n_threads;
    }
    if (status != NULL) {
        (void)fclose(status);
    }
    /* A main thread that has ended is still counted, as a zombie. */
    return (int)n_threads - (*main_has_ended ? 1 : 0);
}

/*
 * Counts io_uring's kernel workers. They are listed among the program's threads, and remain for
 * seconds after their last job.
 */
static int threads_count_io_workers(void) {
    XTC_HOLD_OFF_CANCEL;
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;

    for (const struct dirent *task; tasks != NULL && (task = readdir(tasks)) != NULL;) {
        char text[sizeof task->d_name + 32];
        FILE *name;

        (void)snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
        if (task->d_name[0] != '.' && (name = xtc__os_open_stream(text)) != NULL) {
            count += fgets(text, sizeof text, name) != NULL && strncmp(text, "iou-", 4) == 0;
            (void)fclose(name);
        }
    }
    if (tasks != NULL) {
        (void)closedir(tasks);
    }
    return count;
}

/*
 * io_uring's workers are counted both before and after, and the smaller count is subtracted. So a
 * worker that starts or ends meanwhile cannot make the result too low.
 */
int xtc__os_n_threads(void) {
    bool main_has_ended;
    int n_before = threads_count_io_workers();
    int n_threads = threads_count(&main_has_ended);
    int n_after = n_before != 0 ? threads_count_io_workers() : 0;

    return n_threads > 0 ? n_threads - (n_before < n_after ? n_before : n_after) : -1;
}

int xtc__os_n_threads_after_main(void) {
    bool main_has_ended;

    (void)threads_count(&main_has_ended);
    return main_has_ended ? xtc__os_n_threads() : -1;
}
