/*
 * A *target* is the program being inspected: the connection to it, its latest scan, and the names
 * of its addresses.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_TARGET_H
#define XTC_TOOLS_XTC_VIEWS_TARGET_H

#include "tools/xtc/views/history.h"
#include "tools/xtc/views/object.h"
#include "tools/xtc/views/scan.h"

struct target {
    struct client *client;
    struct scan scan;
    struct history history; /* empty until history_read() */

    int pid;
    struct code *code;
    size_t n_code;
    struct known *known;
    size_t n_known;
    struct index by_address;
};

/*
 * Connects to a program. Call target_close() even if this fails. Each function here that returns an
 * int returns an exit code, and leaves any message in client_error().
 */
int target_open(struct target *target, const char *name);

/*
 * Lists the program's code again, since it may have opened libraries. This makes a request, so it
 * must not be called from a callback of the client.
 */
int target_list_code(struct target *target);

/*
 * Starts the program's watcher, and makes two scans `interval_ns` apart. With an interval of 0, it
 * makes just one scan.
 */
int target_scan_twice(struct target *target, int64_t interval_ns, bool with_tasks);

/* Sleeps for `ns`, or until the program ends. */
void target_pause(const struct target *target, int64_t ns);

/*
 * Frees the target, and returns `code`. It prints client_error() unless `code` is EXIT_OK or
 * EXIT_FINDINGS.
 */
int target_close(struct target *target, int code);

/* Whether the address lies in one of the program's mappings of code. */
bool target_is_code(const struct target *target, uint64_t address);

/*
 * Finds the functions at `address`, innermost first, and returns how many. There is always at least
 * one, which without symbols is named like "file+0x1f". They are valid until target_close().
 */
size_t target_places(struct target *target, uintptr_t address, const struct place **out);

#endif
