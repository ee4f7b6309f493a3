/*
 * The C++ runtime keeps the exceptions that are being thrown or handled in a thread-local, which
 * fibers must not share. The Itanium C++ ABI fixes its layout and its accessor.
 */
#ifndef XTC_PLATFORMS_CXX_EXCEPTIONS_H
#define XTC_PLATFORMS_CXX_EXCEPTIONS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__cxx_exceptions {
    void *caught;
    unsigned n_uncaught;
};

/* The calling thread's record, or NULL in a program with no C++ runtime. */
struct xtc__cxx_exceptions *xtc__cxx_exceptions_find(void);

XTC_END_DECLS

#endif
