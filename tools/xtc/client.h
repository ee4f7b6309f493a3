/*
 * A client of a program's admin socket. Unless it says otherwise, a function that returns an int
 * returns an exit code (command.h). After a failure, client_error() has a message for the user.
 * Nothing here prints.
 */
#ifndef XTC_TOOLS_XTC_CLIENT_H
#define XTC_TOOLS_XTC_CLIENT_H

#include <stdbool.h>
#include <stdio.h>
#include <xtc.h>

#include "inspect/records.h"

struct client;

/* The strings in here come from the inspected program, so escape them before printing. */
struct program {
    int pid;
    char name[256];
    char version[32];  /* of its libxtc */
    int64_t now_ns;    /* its monotonic clock when it answered */
    int64_t uptime_ns; /* since its socket was turned on */
    int n_procs;
    bool is_recording; /* the program itself has turned its recorder on */
    xtc_runtime_info_t runtime;
    xtc_blocking_stat_t pool;
    uint64_t resident_bytes; /* 0 if that is unknown */
};

/* One mapping of executable code, as /proc/PID/maps would list it. */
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

/* `n_frames` is an XTC_E_ code if the task's stack could not be taken. */
typedef int (*client_stack_fn)(const xtc_proc_detail_t *task, const uintptr_t *frames, int n_frames,
                               void *user);
typedef int (*client_module_fn)(const struct module *module, void *user);

/* `target` is a pid, or the path of a socket. */
int client_open(const char *target, struct client **out);
/* Like client_open(), but with a shorter timeout, for a command that asks many programs. */
int client_open_briefly(const char *target, struct client **out);
void client_close(struct client *client);
const char *client_error(void);

/*
 * Returns the program's pid in our pid namespace, or 0 if that is unknown. A program in a container
 * knows itself by another pid.
 */
int client_pid(const struct client *client);

/* Returns the socket. Between requests, it becomes readable only if the program disconnects. */
int client_fd(const struct client *client);

/* Makes the program sample run times and scheduling delays until the connection closes. */
int client_watch(struct client *client);

int client_program(struct client *client, struct program *out);

/*
 * A callback returns 0 to go on. Any other exit code stops the callbacks, and becomes the result.
 */
int client_tasks(struct client *client, xtc_proc_detail_fn cb, void *user);
/* The same, but a program with very many tasks gives only a few of each sort. */
int client_selected_tasks(struct client *client, xtc_proc_detail_fn cb, void *user);
int client_loops(struct client *client, xtc_loop_detail_fn cb, void *user);
int client_modules(struct client *client, client_module_fn cb, void *user);

/*
 * Calls `cb` with the stack of one task, or of every task if `pid` is XTC_PID_NONE. It is not
 * called for a task that has ended.
 */
int client_stacks(struct client *client, xtc_pid_t pid, client_stack_fn cb, void *user);

/* `n_frames` is XTC_E_NOTFOUND if the task has ended, or no thread is running the loop. */
int client_task_stack(struct client *client, xtc_pid_t pid, struct stack *out);
int client_loop_stack(struct client *client, int loop_number, struct stack *out);

/* Whether the program keeps a history and spans. The next four calls fail unless it does. */
bool client_has_history(const struct client *client);

int client_history(struct client *client, const struct xtc__record_reader *reader);
int client_spans(struct client *client, const struct xtc__record_reader *reader);

/* Makes the program count page faults by spawn site until the connection closes. */
int client_count_faults(struct client *client);

/* Limits later profiles to the spans of one name. `key` is from that name's summary. */
int client_limit_profile(struct client *client, uint64_t key);

/* Each of these three appends to `out`. The caller checks for write errors with ferror(). */
int client_metrics(struct client *client, FILE *out);
int client_timeline(struct client *client, FILE *out);
int client_end_profile(struct client *client, FILE *out);

/* The profile or the recording that these begin ends when the connection closes, at the latest. */
int client_begin_profile(struct client *client, xtc_prof_mode_t mode, int hz);
int client_record_all(struct client *client);

#endif
