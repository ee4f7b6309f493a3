/* The checkpoint that the calls on a file's descriptor share. */
#ifndef XTC_AIO_FILE_CALL_H
#define XTC_AIO_FILE_CALL_H

#include "xtc/io/descriptor.h"

/*
 * The checkpoint of a file call, which comes at the end of the call. If it came first and yielded,
 * another task could close the descriptor before the call had begun to use it. A deadline, or a
 * kill that unwinds, fails the call only if it withdrew the operation. `task` is NULL
 * unless the caller is a fiber.
 */
static inline int xtc__file_call_end(const char *call, struct xtc__task *task, bool was_withdrawn) {
    if (task == NULL || XTC_LIKELY(xtc__checkpoint_passes(task))) {
        return XTC_OK;
    }
    if (was_withdrawn ? xtc__abort_is_due(task) : xtc__kill_is_fatal(task)) {
        return xtc__abort_deliver(call, task);
    }
    if (task->budget < 0) {
        xtc__fiber_yield(task);
    }
    return xtc__kill_is_fatal(task) ? xtc__kill_deliver(call, task) : XTC_OK;
}

#endif
