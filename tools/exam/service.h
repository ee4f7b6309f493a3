/* What the exam's programs share: a small healthy service, and calls that abort if they fail. */
#ifndef XTC_TOOLS_EXAM_SERVICE_H
#define XTC_TOOLS_EXAM_SERVICE_H

#include <stdbool.h>
#include <stdint.h>
#include <xtc.h>

/* Every program has this many loops, whatever the machine. */
enum { N_LOOPS = 2 };

/* These abort with the cause: if a call of libxtc fails, and if a condition is false. */
#define CHECK(call) ((call) >= 0 ? (void)0 : fail(__FILE__, __LINE__, #call, xtc_last_error()))
#define REQUIRE(condition) ((condition) ? (void)0 : fail_errno(__FILE__, __LINE__, #condition))

_Noreturn void fail(const char *file, int line, const char *text, const char *cause);
_Noreturn void fail_errno(const char *file, int line, const char *text);

/*
 * Runs `start` at once, in a process named "main" on loop 0, which then stays. An alarm ends the
 * program after a minute.
 */
int run_bare(void (*start)(void));

/* The same, but the service comes first, and `start` runs 0.7 s later, when warm-up is over. */
int run_in_service(void (*start)(void));

/* Starts the service: a frontend, four workers that take 50 requests a second, and a heartbeat. */
void service_start(void);

xtc_loop_t *loop_at(int index);

xtc_pid_t spawn(int loop, const char *name, xtc_proc_fn fn, void *arg);
xtc_pid_t spawn_with(int loop, const xtc_proc_opts_t *opts, xtc_proc_fn fn, void *arg);

/* Spawns `count` processes with no argument, on each loop in turn. */
void spawn_many(int count, const char *name, xtc_proc_fn fn);

/* Starts a server that has no state and handles only calls. */
xtc_pid_t spawn_server(int loop, const char *name,
                       int (*handle_call)(void *state, const void *request, size_t size,
                                          xtc_svr_call_t *call));

/* A channel of ints. */
xtc_chan_t *new_channel(const char *name, size_t cap);

/* A pool whose items stand for connections. */
xtc_pool_t *new_pool(const char *name, size_t max);

/* Computes until the calling thread has used `ns` of CPU time. */
void burn(int64_t ns);

/* Parks the caller, and leaves its loop free. */
void nap(int64_t ns);

/* Waits for one message, and discards it. */
void take_message(void);

#endif
