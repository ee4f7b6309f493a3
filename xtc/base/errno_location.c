/*
 * The function that <xtc_base.h> redefines errno to call, so that a fiber that has migrated gets
 * the errno of its new thread. It has a file to itself so that using it links in nothing else.
 */
#include <xtc_base.h>

#include "platforms/compiler.h"

/* Restore the C library's own definition of errno, which <xtc_base.h> has saved. */
#pragma pop_macro("errno")

XTC_NOINLINE int *xtc_errno_location(void) {
    int *address = &errno;

    /* Link-time optimisation would otherwise find this function constant, and merge its calls. */
    __asm__ volatile("" : "+r"(address));
    return address;
}

/* Redefine errno again, for the files that follow this one in the amalgamation. */
#undef errno
#define errno (*xtc_errno_location())
