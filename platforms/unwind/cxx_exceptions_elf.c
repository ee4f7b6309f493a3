/* Finds the program's C++ runtime through a weak reference, which is NULL in a C program. */
#include "platforms/unwind/cxx_exceptions.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern void *__cxa_get_globals(void) __attribute__((weak, visibility("default")));

struct xtc__cxx_exceptions *xtc__cxx_exceptions_of_program(void) {
    return __cxa_get_globals != NULL ? __cxa_get_globals() : NULL;
}
