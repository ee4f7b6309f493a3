/* The checkpoint that the calls on a file's descriptor share. */
#ifndef XTC_AIO_FILE_CALL_H
#define XTC_AIO_FILE_CALL_H

#include "xtc/io/descriptor.h"

/*
 * The checkpoint of a file call, which comes at the end of the call. If it came first and yielded,
 * another task could close the descriptor before the call had begun to use it. A process that
 * unwinds on a kill gets XTC_E_ABORTED only if the kill withdrew the operation. `task` is NULL
 * unless the caller is a fiber.
 */
static inline int xtc__file_call_end(const char *call, struct xtc__task *task, bool was_withdrawn) {
    if (task == NULL || XTC_LIKELY(xtc__checkpoint_passes(task))) {
        return XTC_OK;
    }
    if (!xtc__kill_is_due(task)) {
        (void)xtc__checkpoint_slow(call, task); /* a kill that arrives during this stays due */
        return XTC_OK;
    }
    return was_withdrawn || xtc__kill_is_fatal(task) ? xtc__kill_deliver(call, task) : XTC_OK;
}

#endif
