/*
 * A connection to a program's admin socket. Each call that returns an int returns an exit code
 * (command.h), and after a failure client_error() has a sentence for the user. None prints.
 */
#ifndef XTC_TOOLS_XTC_CLIENT_H
#define XTC_TOOLS_XTC_CLIENT_H

#include <stdbool.h>
#include <stdio.h>
#include <xtc.h>

struct client;

/* Text in here is the program's: escape it. */
struct program {
    int pid;
    char name[256];
    char version[32];  /* of its libxtc */
    int64_t now_ns;    /* its monotonic clock, as it answered */
    int64_t uptime_ns; /* since its socket was turned on */
    int n_procs;
    bool is_recording; /* the program has turned its flight recorder on itself */
    xtc_runtime_info_t runtime;
    xtc_blocking_stat_t pool;
};

/* Executable code, as /proc/PID/maps would list it. */
struct module {
    uint64_t start, end, offset;
    const char *path;
    uint8_t build_id[20];
    uint8_t build_id_size; /* 0 if it has none */
};

struct stack {
    int n_frames; /* or an XTC_E_ code */
    uintptr_t frames[XTC_STACK_FRAMES_MAX];
};

/* `n_frames` is an XTC_E_ code if there is no stack to be had. */
typedef int (*client_stack_fn)(const xtc_proc_detail_t *task, const uintptr_t *frames, int n_frames,
                               void *user);
typedef int (*client_module_fn)(const struct module *module, void *user);

/* `target` is a pid, or the path of a socket. */
int client_open(const char *target, struct client **out);
/* The same for a glance at one of many programs, which gives up on it sooner. */
int client_open_briefly(const char *target, struct client **out);
void client_close(struct client *client);
const char *client_error(void);

/* The program's pid as this machine knows it, which in a container is not its own. 0 if unknown. */
int client_pid(const struct client *client);

/* Between requests it becomes readable only when the program goes. */
int client_fd(const struct client *client);

/* Has the program sample run times and delays until the connection closes. */
int client_watch(struct client *client);

int client_program(struct client *client, struct program *out);

/* A callback returns 0, or an exit code, which ends the call and is its result. */
int client_tasks(struct client *client, xtc_proc_detail_fn cb, void *user);
int client_loops(struct client *client, xtc_loop_detail_fn cb, void *user);
int client_modules(struct client *client, client_module_fn cb, void *user);

/* Of one task, with no callback if it has ended; or of all, for XTC_PID_NONE. */
int client_stacks(struct client *client, xtc_pid_t pid, client_stack_fn cb, void *user);

/* `n_frames` is XTC_E_NOTFOUND if the task has ended, or no thread is running the loop. */
int client_task_stack(struct client *client, xtc_pid_t pid, struct stack *out);
int client_loop_stack(struct client *client, int loop_number, struct stack *out);

/* Each of these three appends to `out`, and leaves a failed write on that stream. */
int client_metrics(struct client *client, FILE *out);
int client_timeline(struct client *client, FILE *out);
int client_end_profile(struct client *client, FILE *out);

/* Each lasts until the connection closes, at the latest. */
int client_begin_profile(struct client *client, xtc_prof_mode_t mode, int hz);
int client_hold_recorder(struct client *client);

#endif
