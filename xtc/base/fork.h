/*
 * Keeps the library's global state whole across fork(): each module's locks are taken before it,
 * in lock order, and released on both sides after it.
 */
#ifndef XTC_BASE_FORK_H
#define XTC_BASE_FORK_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum xtc__fork_phase { XTC__FORK_PREPARE, XTC__FORK_PARENT, XTC__FORK_CHILD };

/* In the order in which they prepare. */
enum xtc__fork_module {
    XTC__FORK_ADMIN,
    XTC__FORK_METRICS,
    XTC__FORK_WATCH,
    XTC__FORK_TAIL,
    XTC__FORK_BACKTRACE,
    XTC__FORK_PROFILE,
    XTC__FORK_THREAD_LIST,
    XTC__FORK_SIGNALS,
    XTC__FORK_BLOCKING,
    XTC__FORK_DESCRIPTORS,
    XTC__FORK_LOOPS,
    XTC__FORK_HOGS,
    XTC__FORK_TICKS,
    XTC__FORK_SLABS,
    XTC__FORK_STACKS,
    XTC__FORK_SLOTS,
    XTC__FORK_BLOCKS,
    XTC__FORK_CACHES,
    XTC__FORK_FLS_KEYS,
    XTC__FORK_SIM_SETTINGS,
    XTC__FORK_SWEEPS,
    XTC__FORK_REPORTS,
    XTC__FORK_STDERR,
    XTC__FORK_TRIM,
    XTC__FORK_BACKGROUND,
    XTC__FORK_MODULE_COUNT,
};

typedef void (*xtc__fork_fn)(enum xtc__fork_phase phase);

/* Call it with no lock held, before the module's first lock is taken. Repeats cost one load. */
void xtc__fork_register(enum xtc__fork_module module, xtc__fork_fn fn);

XTC_END_DECLS

#endif
