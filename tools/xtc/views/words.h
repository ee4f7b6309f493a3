/* Tasks and their waits in words. Each text comes by value, and is not escaped. */
#ifndef XTC_TOOLS_XTC_VIEWS_WORDS_H
#define XTC_TOOLS_XTC_VIEWS_WORDS_H

#include "tools/xtc/views/target.h"

struct words {
    char text[1024];
};

struct words words_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The name of its entry function. It lasts until the close. */
const char *words_entry(struct target *target, const struct task *task);
/* Its name, or else its entry function in brackets. */
struct words words_label(struct target *target, const struct task *task);

/* "name (pid)"; or "a thread", or the pid alone if the look lacks it. */
struct words words_who(struct target *target, xtc_pid_t pid);

/* "running", "ready", "parked" or "hibernating". */
const char *words_state(const struct task *task);

/* One word for each xtc_waits_for_t. */
const char *words_wait_kind(xtc_waits_for_t waits_for);

/* "mutex 0x..., held by name (pid)"; empty if it is not parked. */
struct words words_wait(struct target *target, const struct task *task);

/* The same without the address of a lock whose holders are known. */
struct words words_short_wait(struct target *target, const struct task *task);

/* "waits for ...", "is running" or the like. */
struct words words_doing(struct target *target, const struct task *task);

/* "function at file:line", as far as those are known. */
struct words words_place(const struct place *place);

/* Where it was spawned; empty unless it is a process. */
struct words words_spawn_site(struct target *target, const struct task *task);

#endif
