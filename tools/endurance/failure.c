/* The dump that ends a failed run. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/endurance/run.h"

/* The dump takes the library's locks, which the fault may have left held. */
enum { DUMP_SECONDS = 20 };

static int print_task(const xtc_proc_detail_t *task, void *unused) {
    (void)unused;
    (void)fprintf(stderr,
                  "  %" PRIu64 " %s: loop %d, state %d, waits for %d (%#" PRIx64 ") since %" PRId64
                  " ms, timed %d, killed %d, %zu unread\n",
                  task->info.pid, task->name, task->loop, task->info.run_state,
                  (int)task->waits_for, task->wait_object, task->parked_ns / XTC_MS,
                  task->has_timeout, task->info.kill_pending, task->info.mbox_len);
    return 0;
}

static int print_loop(const xtc_loop_detail_t *loop, void *unused) {
    (void)unused;
    (void)fprintf(stderr, "  loop %d: running %" PRIu64 ", %d ready, stalled for %" PRId64 " ms\n",
                  loop->number, loop->running, loop->n_ready, loop->stalled_ns / XTC_MS);
    return 0;
}

static void save_timeline(void) {
    char path[RUN_PATH_BYTES];
    int fd;

    run_path(path, "timeline.json");
    fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd >= 0 && xtc_tail_dump(fd) == XTC_OK) {
        (void)fprintf(stderr, "the latest events are in %s\n", path);
    }
}

void fail(const char *format, ...) {
    static atomic_flag failing = ATOMIC_FLAG_INIT;
    va_list arguments;

    while (atomic_flag_test_and_set(&failing)) {
        (void)pause();
    }
    (void)xtc_tail_disable();
    (void)fprintf(stderr, "FAILED in wave %llu on %s with %d loops and seed %" PRIu64 ": ",
                  atomic_load(&n_waves), settings.backend, settings.n_loops, settings.seed);
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "\nthe numbers below are the enumerators of <xtc_inspect.h>\n");
    (void)alarm(DUMP_SECONDS);
    (void)xtc_inspect_loop_details(print_loop, NULL);
    (void)xtc_inspect_proc_details(print_task, NULL);
    save_timeline();
    _Exit(EXIT_FAILURE);
}
