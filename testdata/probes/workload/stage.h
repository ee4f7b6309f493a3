/* What the scenes share. probes/conformance/README.md describes the output, and NAME.txt what
 * NAME.c must fire. */
#ifndef XTC_PROBES_CONFORMANCE_STAGE_H
#define XTC_PROBES_CONFORMANCE_STAGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <xtc.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HOUR (3600 * XTC_SEC)

/* Each ends the program, naming the line, if the runtime does not do as the scene assumes. */
#define REQUIRE(condition) require((condition), #condition, __FILE__, __LINE__)
#define OK(call) REQUIRE((call) == XTC_OK)
void require(bool holds, const char *text, const char *file, int line);

/* Ends the current scene and starts one with these tags. All its loops must end within it. */
void scene(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Gives the checker a value of the current scene. */
#define KNOW(name, value) know(name, (int64_t)(intptr_t)(value))
void know(const char *name, int64_t value);

/* Says that the scenes with this tag cannot run here. */
void skip(const char *tag, const char *reason);

xtc_loop_t *new_loop(void);

/* A loop on that I/O backend, or NULL after a skip of the backend's name. */
xtc_loop_t *new_loop_on(const char *backend);

/* Spawns a process and makes its pid known as `name`. */
xtc_pid_t spawn(const char *name, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                const xtc_proc_opts_t *opts);

/* Runs all that is ready, and never blocks. */
void settle(xtc_loop_t *loop);

/* Runs the loop to its end, and frees it. */
void finish(xtc_loop_t *loop);

/* A process that takes one message. */
void receive_one(void *unused);

int this_thread(void);

/* These two hold the caller's thread, and with it any loop, and fire no probe. */
void await_flag(atomic_int *flag);
/* Until a thread has stored its id in `*thread`, and then gone to sleep in the kernel. */
void await_sleep(atomic_int *thread);

void play_channels(void);
void play_files(void);
void play_memory(void);
void play_polls(void);
void play_procs(void);
void play_sched(void);
void play_sim(void);
void play_spans(void);
void play_timers(void);
void play_waits(void);

#endif
