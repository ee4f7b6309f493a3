/*
 * The macros at a probe site. NAME is the probe's name in xtc_probes.d, in capitals and with
 * single underscores:
 *
 *     XTC_PROBE(MSG_SEND, from, to, bytes);
 *
 *     if (XTC_PROBE_ENABLED(SLAB_GROW))
 *         XTC_PROBE(SLAB_GROW, (uintptr_t)slab, costly_size(slab));
 *
 * A build without probes evaluates no argument, so none may have an effect. In every build, a
 * site with the wrong number or kind of arguments does not compile.
 *
 * A backend defines XTC__PROBE_MODE, XTC__PROBE_SITE(count, name, NAME, operands...) and
 * XTC__PROBE_IS_ENABLED(NAME).
 */
#ifndef XTC_PROBES_PROBES_H
#define XTC_PROBES_PROBES_H

#include <stddef.h>
#include <stdint.h>

#include "probes/sites.h"

#if defined(XTC_HAVE_DTRACE)
#include "probes/backend_dtrace.h"
#elif defined(XTC_PROBES_SDT)
#include "probes/backend_sdt.h"
#else
#include "probes/backend_none.h"
#endif

#if defined(__linux__) && (defined(XTC_HAVE_DTRACE) || defined(XTC_PROBES_SDT))
/*
 * perf finds a site in the file by its distance in memory from this section, which is right only
 * if one segment holds both. <sys/sdt.h> would make it data, and lld shifts code against data.
 */
__asm__(".ifndef _.stapsdt.base\n"
        ".pushsection .stapsdt.base,\"axG\",\"progbits\",.stapsdt.base,comdat\n"
        ".weak _.stapsdt.base\n"
        ".hidden _.stapsdt.base\n"
        "_.stapsdt.base: .space 1\n"
        ".size _.stapsdt.base, 1\n"
        ".popsection\n"
        ".endif");
#endif

/* The first operand makes a misspelt name an error, not an implicitly declared function. */
#define XTC_PROBE(name, ...)                                                                       \
    ((void)sizeof(XTC__PROBE_ENABLED_##name), XTC__PROBE_##name(__VA_ARGS__))
#define XTC_PROBE_ENABLED(name) XTC__PROBE_ENABLED_##name

/* A bare cast would take a pointer or a float; `|` takes integers alone. */
#define XTC__PROBE_INTEGER(type, value) ((type)((value) | 0))

#ifdef __cplusplus
#define XTC__PROBE_STRING(value) const_cast<const char *>(value)
#else
#define XTC__PROBE_STRING(value) _Generic((value), char * : (value), const char * : (value))
#endif

#endif
