/* A stack as the user sees it. */
#ifndef XTC_TOOLS_XTC_VIEWS_FRAMES_H
#define XTC_TOOLS_XTC_VIEWS_FRAMES_H

#include "tools/xtc/views/words.h"

struct stack {
    int n_frames; /* or an XTC_E_ code */
    uintptr_t frames[XTC_STACK_FRAMES_MAX];
};

/* An exit code. `n_frames` is XTC_E_NOTFOUND if the task has ended. */
int stack_fetch(struct target *target, xtc_pid_t pid, struct stack *out);

/* Its functions, innermost first. Unless `shows_all`, those within the library's calls are left
 * out. */
struct shown {
    const struct place **places; /* from malloc */
    size_t count;
};

struct shown frames_shown(struct target *target, const uintptr_t *frames, int n_frames,
                          bool shows_all);

/* Copies the addresses that frames_shown() would show something of. Returns their `n_frames`. */
int frames_trim(struct target *target, const uintptr_t *frames, int n_frames, uintptr_t *out);

/* Why a stack has no frames. */
const char *frames_excuse(int n_frames);

/* Each frees `shown`. The first writes a line for each, escaped. */
void frames_print(struct shown shown, int n_frames, const char *indent);
void json_frames(struct json *json, struct shown shown);

/* A line of standard output, escaped. */
void print_line(const char *indent, const char *text);

#endif
