/*
 * The C++ runtime keeps the exceptions that are being thrown or handled in a thread-local, which
 * fibers must not share. The Itanium C++ ABI fixes its layout and its accessor.
 */
#ifndef XTC_PLATFORMS_UNWIND_CXX_EXCEPTIONS_H
#define XTC_PLATFORMS_UNWIND_CXX_EXCEPTIONS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__cxx_exceptions {
    void *caught;
    unsigned n_uncaught;
};

/* Returns the calling thread's exception state, or NULL if no C++ runtime has been found. */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_find(void);

/*
 * Like xtc__cxx_exceptions_find(), but if no runtime has been found yet, it first searches the
 * plug-ins (plugins.h) for one. The first runtime that is found is used from then on.
 */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_in_plugins(void);

/*
 * Returns the exception state in the C++ runtime that the program is linked with, or NULL if there
 * is none. Only cxx_exceptions_posix.c calls this.
 */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_of_program(void);

XTC_END_DECLS

#endif
