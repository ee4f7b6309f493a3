/* The DTrace backend: a site is the macro that `dtrace -h` made, as renamed by xtc_probes.sh. */
#ifndef XTC_PROBES_BACKEND_DTRACE_H
#define XTC_PROBES_BACKEND_DTRACE_H

#ifdef __linux__
/* Oracle's header includes these, whose declarations must not be hidden with the rest. */
#include <inttypes.h>
#include <unistd.h>
/* SystemTap's macros end in <sys/sdt.h>; backend_sdt.h says why operands are registers. */
#define STAP_SDT_ARG_CONSTRAINT r
/* Its header omits that the semaphores are hidden, which would cost each site a load. */
#pragma GCC visibility push(hidden)
#endif
#include "xtc_probes_dtrace.h"
#ifdef __linux__
#pragma GCC visibility pop
#endif

#ifdef XTC_AMALGAMATION
/* The user links the probe object by name, and plain `dtrace -G` puts no anchor in it. */
#define XTC__PROBE_ANCHOR() (void)0
#else
/* Nothing else need refer to the probe object, and a linker would leave it in the archive. */
extern __attribute__((visibility("hidden"))) unsigned short xtc__probes_anchor;
#define XTC__PROBE_ANCHOR()                                                                        \
    static unsigned short *const xtc__probe_anchored __attribute__((used)) = &xtc__probes_anchor
#endif

#define XTC__PROBE_MODE "dtrace"
#define XTC__PROBE_SITE(count, name, NAME, ...)                                                    \
    __extension__({                                                                                \
        XTC__PROBE_ANCHOR();                                                                       \
        XTC_DT_##NAME(__VA_ARGS__);                                                                \
    })
#define XTC__PROBE_IS_ENABLED(NAME) XTC_DT_##NAME##_ENABLED()

#endif
