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

/* The calling thread's record, or NULL if no C++ runtime is known. */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_find(void);

/* The same, after a search of the plug-ins (plugins.h) if need be. The first one found is kept. */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_in_plugins(void);

/* For those two: the record in the runtime that the program is linked with, or NULL. */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_of_program(void);

XTC_END_DECLS

#endif
