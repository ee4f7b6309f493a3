/*
 * Threads of the library's that serve the program and must not keep it alive. Each asks now and
 * then whether such threads are all that is left, as after pthread_exit() in main(), and if so
 * ends.
 */
#ifndef XTC_BASE_BACKGROUND_H
#define XTC_BASE_BACKGROUND_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__BACKGROUND_CHECK_NS = 500000000 };

/* The thread's first and last acts. The name is for ps and debuggers, in at most 15 bytes. */
void xtc__background_enter(const char *name);
void xtc__background_leave(void);

bool xtc__background_is_alone(void);

/* Whether the caller is the only thread but for those. False where the system does not tell. */
bool xtc__is_only_thread_of_program(void);

XTC_END_DECLS

#endif
