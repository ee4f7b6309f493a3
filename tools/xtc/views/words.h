/* Describes tasks and their waits in words. Texts are returned by value, and are not escaped. */
#ifndef XTC_TOOLS_XTC_VIEWS_WORDS_H
#define XTC_TOOLS_XTC_VIEWS_WORDS_H

#include "tools/xtc/views/target.h"

struct words {
    char text[1024];
};

struct words words_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns the name of the task's entry function, which is valid until target_close(). */
const char *words_entry(struct target *target, const struct task *task);
/* Returns the task's name, or else its entry function in brackets. */
struct words words_label(struct target *target, const struct task *task);

/*
 * Returns "name (pid)". That is "a thread" for XTC_PID_NONE, and "task PID" if the latest scan did
 * not find the task.
 */
struct words words_who(struct target *target, xtc_pid_t pid);

/* The same two for a task that the history names. With no task, they give "a timer callback". */
struct words words_past_label(struct target *target, const struct xtc__who *who);
struct words words_past_who(struct target *target, const struct xtc__who *who);

/* Returns "running", "ready", "parked" or "hibernating". */
const char *words_state(const struct task *task);

/* Returns a single word for the kind of wait. */
const char *words_wait_kind(xtc_waits_for_t waits_for);

/*
 * Returns a text such as "mutex 0x..., held by name (pid)", which is empty unless the task is
 * parked.
 */
struct words words_wait(struct target *target, const struct task *task);

/* Like words_wait(), but leaves out the address of a lock whose holders are known. */
struct words words_short_wait(struct target *target, const struct task *task);

/* Returns "waits for ...", "is receiving ...", "is running on loop N" or "waits for a turn on loop
 * N". */
struct words words_doing(struct target *target, const struct task *task);

/* Returns "function at file:line", or just the function if the file is not known. */
struct words words_place(const struct place *place);

/* Returns "file:line" for the address of a spawn. For 0, the text is empty. */
struct words words_spawn_site(struct target *target, uintptr_t address);

#endif
