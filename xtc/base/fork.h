/*
 * Keeps the library's global state consistent across fork(). Each module registers a handler, which
 * takes the module's locks before the fork and releases them afterwards, in both parent and child.
 */
#ifndef XTC_BASE_FORK_H
#define XTC_BASE_FORK_H

#include "platforms/compiler.h"

enum xtc__fork_phase { XTC__FORK_PREPARE, XTC__FORK_PARENT, XTC__FORK_CHILD };

/*
 * The modules' handlers are called in this order before a fork, so it must agree with the lock
 * order. After the fork they are called in the reverse order.
 */
enum xtc__fork_module {
    XTC__FORK_ADMIN,
    XTC__FORK_METRICS,
    XTC__FORK_HISTORY,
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
    XTC__FORK_SPANS,
    XTC__FORK_SLABS,
    XTC__FORK_STACKS,
    XTC__FORK_GUARDS,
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

/*
 * Registers a module's handler. Call it before the module first takes one of its locks, and with no
 * lock held. Calling it again is harmless, and costs one load.
 */
void xtc__fork_register(enum xtc__fork_module module, xtc__fork_fn fn);

#endif
