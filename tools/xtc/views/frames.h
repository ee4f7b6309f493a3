/* Turns a stack's addresses into the functions that the user is shown, and prints them. */
#ifndef XTC_TOOLS_XTC_VIEWS_FRAMES_H
#define XTC_TOOLS_XTC_VIEWS_FRAMES_H

#include "tools/xtc/text/json.h"
#include "tools/xtc/views/words.h"

/*
 * A stack's functions, innermost first. The library's internal functions are left out, unless
 * `shows_all` is set or nothing else would be left.
 */
struct shown {
    const struct place **places; /* from malloc */
    size_t count;
};

struct shown frames_shown(struct target *target, const uintptr_t *frames, int n_frames,
                          bool shows_all);

/* The same for a stack from the history. */
struct shown frames_of_chain(struct target *target, const struct xtc__chain *chain);

/*
 * Copies to `out` the addresses for which frames_shown() would show a function. Returns how many,
 * or `n_frames` if that is an error code.
 */
int frames_trim(struct target *target, const uintptr_t *frames, int n_frames, uintptr_t *out);

/* Returns a text that explains the error code `n_frames`. */
const char *frames_failure_text(int n_frames);

/* These print a stack as escaped lines of text and as JSON. Both free `shown.places`. */
void frames_print(struct shown shown, int n_frames, const char *indent);
void json_frames(struct json *json, struct shown shown);

/* Writes a place's function, file and line into the JSON object that is open. */
void json_place(struct json *json, const struct place *place);

/* Prints `indent` and the escaped `text` as a line of standard output. */
void print_line(const char *indent, const char *text);

#endif
