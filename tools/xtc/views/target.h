/* A program that is being looked at: the connection, the latest look, and names for its addresses.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_TARGET_H
#define XTC_TOOLS_XTC_VIEWS_TARGET_H

#include "tools/xtc/views/look.h"
#include "tools/xtc/views/object.h"

struct target {
    struct client *client;
    struct look look;

    int pid;
    struct code *code;
    size_t n_code;
    struct known *known;
    size_t n_known;
    struct index by_address;
};

/* These return an exit code, with client_error(). Close it whatever the result. */
int target_open(struct target *target, const char *name);

/* Lists its code again, if it may have opened libraries. Not from a client's callback. */
int target_list_code(struct target *target);

/* Watches, and takes two looks `interval_ns` apart. */
int target_look_twice(struct target *target, int64_t interval_ns, bool with_tasks);

/* Sleeps, but not past the program's end. */
void target_pause(const struct target *target, int64_t ns);

/* Says what went wrong unless `code` is EXIT_OK or EXIT_FINDINGS, and returns it. */
int target_close(struct target *target, int code);

/* At least one. Without symbols its function is "file+0x1f". They last until the close. */
size_t target_places(struct target *target, uintptr_t address, const struct place **out);

#endif
