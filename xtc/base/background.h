/*
 * Background threads: threads that the library starts for its own work, and that must not keep the
 * program alive. A program whose main() calls pthread_exit() lives until its last thread ends. So
 * each background thread checks periodically whether only background threads are left, and ends if
 * so.
 */
#ifndef XTC_BASE_BACKGROUND_H
#define XTC_BASE_BACKGROUND_H

#include "platforms/compiler.h"

/* How often a background thread should call xtc__background_is_alone(). */
enum { XTC__BACKGROUND_CHECK_NS = 500000000 };

/*
 * A background thread calls the first of these when it starts, and the second just before it ends.
 * `name` is shown by ps and debuggers, and has at most 15 bytes.
 */
void xtc__background_enter(const char *name);
void xtc__background_leave(void);

/*
 * Whether the main thread has ended and only background threads are left. It returns false if the
 * system cannot tell.
 */
bool xtc__background_is_alone(void);

/*
 * Whether the caller is the program's only thread, not counting background threads. It returns
 * false on a background thread, and if the system cannot tell.
 */
bool xtc__is_only_thread_of_program(void);

#endif
