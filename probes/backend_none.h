/* The backend of a build without probes: a site is type-checked and leaves no code. */
#ifndef XTC_PROBES_BACKEND_NONE_H
#define XTC_PROBES_BACKEND_NONE_H

/* Never defined: it only gives sizeof an expression that holds every operand. */
int xtc__probe_unevaluated(int count, ...);

#define XTC__PROBE_MODE "none"

/* An expression, because an empty do-while changes the code that clang emits at -O0. */
#define XTC__PROBE_SITE(count, name, NAME, ...)                                                    \
    ((void)sizeof(xtc__probe_unevaluated(count, __VA_ARGS__)))
#define XTC__PROBE_IS_ENABLED(NAME) 0

#endif
