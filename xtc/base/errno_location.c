/* What <xtc_base.h> makes errno stand for. It is alone here, so that it links nothing else in. */
#include <xtc_base.h>

#include "platforms/compiler.h"

/* Back to the C library's definition, which that header has saved. */
#pragma pop_macro("errno")

XTC_NOINLINE int *xtc_errno_location(void) {
    int *address = &errno;

    /* Link-time optimisation would otherwise find this function constant, and merge its calls. */
    __asm__ volatile("" : "+r"(address));
    return address;
}

/* For the files that follow this one in the amalgamation. */
#undef errno
#define errno (*xtc_errno_location())
