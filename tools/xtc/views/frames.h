/* A stack as the user sees it. */
#ifndef XTC_TOOLS_XTC_VIEWS_FRAMES_H
#define XTC_TOOLS_XTC_VIEWS_FRAMES_H

#include "tools/xtc/text/json.h"
#include "tools/xtc/views/words.h"

/* A stack's functions, innermost first; those within the library's calls only with `shows_all`. */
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

/* The members of an object, for a place. */
void json_place(struct json *json, const struct place *place);

/* A line of standard output, escaped. */
void print_line(const char *indent, const char *text);

#endif
