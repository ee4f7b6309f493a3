/* The SystemTap SDT backend: a site is one nop, and an ELF note that says where its operands are.
 */
#ifndef XTC_PROBES_BACKEND_SDT_H
#define XTC_PROBES_BACKEND_SDT_H

/*
 * Registers only. The default also admits constants, which perf skips, and any memory operand,
 * of which tracers misread the indexed and symbol-relative ones. No constraint picks out base
 * plus offset alone.
 */
#define STAP_SDT_ARG_CONSTRAINT r

#if !__has_include(<sys/sdt.h>)
#error "probes=sdt needs <sys/sdt.h>: install systemtap-sdt-dev or systemtap-sdt-devel"
#endif
#include <sys/sdt.h>

#define XTC__PROBE_MODE "sdt"
#define XTC__PROBE_SITE(count, name, NAME, ...)                                                    \
    __extension__({ STAP_PROBE##count(xtc, name, __VA_ARGS__); })
#define XTC__PROBE_IS_ENABLED(NAME) 1

#endif
