/* Running a piece of kv in a simulation, whose disk and network vanish with it. */
#ifndef TOOLS_FUZZ_KV_SIMULATION_H
#define TOOLS_FUZZ_KV_SIMULATION_H

#include <stdarg.h>
#include <xtc.h>

#include "docs/examples/kv/config.h"
#include "tools/fuzz/fuzz.h"

static inline void ignore_ready(const char *host, int port) {
    (void)host, (void)port;
}

/* It formats the line, so that a bad argument shows. */
__attribute__((format(printf, 1, 2))) static inline void ignore_report(const char *format, ...) {
    char line[256];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
}

static const struct kv_config config = {.host = "127.0.0.1",
                                        .port = 7379,
                                        .dir = "/data",
                                        .syncs = true,
                                        .ready = ignore_ready,
                                        .report = ignore_report};

static inline void fail_on_report(const char *line, void *unused) {
    (void)unused;
    (void)fprintf(stderr, "%s\n", line);
    abort();
}

/* Runs `fn` as a process. No process may crash, and no memory may be left. */
static inline void simulate(xtc_proc_fn fn, struct input *input) {
    xtc_exec_t *exec;

    xtc_set_report_fn(fail_on_report, NULL);
    EXPECT(xtc_sim_exec_init(&exec, 1, 1) == XTC_OK);
    EXPECT(xtc_aio_mkdir(config.dir, 0700) == XTC_OK);
    EXPECT(xtc_proc_spawn(xtc_exec_loop(exec, 0), fn, input, NULL, NULL) == XTC_OK);
    EXPECT(xtc_sim_exec_run(exec, 1, 0) == XTC_OK);
    EXPECT(xtc_exec_fini(exec) == XTC_OK);
    EXPECT(xtc_mem_used() == 0);
}

#endif
