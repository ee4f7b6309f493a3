#include "platforms/unwind/cxx_exceptions.h"

#include <errno.h>

#include "platforms/unwind/plugins.h"

/* Atomic: __cxa_get_globals() of a runtime that came with a plug-in. It is set at most once. */
static void *cxx_late_accessor;

struct xtc__cxx_exceptions *xtc__cxx_exceptions_find(void) {
    void *accessor = __atomic_load_n(&cxx_late_accessor, __ATOMIC_ACQUIRE);

    return accessor != NULL ? ((struct xtc__cxx_exceptions * (*)(void)) accessor)()
                            : xtc__cxx_exceptions_of_program();
}

struct xtc__cxx_exceptions *xtc__cxx_exceptions_in_plugins(void) {
    int saved_errno = errno;
    struct xtc__cxx_exceptions *exceptions = xtc__cxx_exceptions_find();
    void *none = NULL;

    if (exceptions == NULL) {
        (void)__atomic_compare_exchange_n(&cxx_late_accessor, &none,
                                          xtc__plugins_find_with_tls("__cxa_get_globals"), false,
                                          __ATOMIC_RELEASE, __ATOMIC_RELAXED);
        exceptions = xtc__cxx_exceptions_find();
    }
    errno = saved_errno;
    return exceptions;
}
