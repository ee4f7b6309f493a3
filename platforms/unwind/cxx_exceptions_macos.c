/*
 * Finds the program's C++ runtime with dlsym(). Apple's linker requires even a weak reference to be
 * defined by some library, and a C program links no C++ runtime.
 */
#include "platforms/unwind/cxx_exceptions.h"

#include <dlfcn.h>

struct xtc__cxx_exceptions *xtc__cxx_exceptions_of_program(void) {
    void *(*get_globals)(void) = (void *(*)(void))dlsym(RTLD_DEFAULT, "__cxa_get_globals");

    return get_globals != NULL ? get_globals() : NULL;
}
