/* What all the calls on files share. */
#ifndef XTC_AIO_FILE_CALL_H
#define XTC_AIO_FILE_CALL_H

#include "xtc/io/descriptor.h"

XTC_BEGIN_DECLS

/*
 * The checkpoint of a file call. It comes last, since a close could get ahead of a call that gave
 * way before its use began. A process that unwinds gets XTC_E_ABORTED only if the kill withdrew
 * the call. `task` is NULL off a loop.
 */
static inline int xtc__file_call_end(const char *call, struct xtc__task *task, bool was_withdrawn) {
    if (task == NULL || XTC_LIKELY(xtc__checkpoint_passes(task))) {
        return XTC_OK;
    }
    if (!xtc__kill_is_due(task)) {
        (void)xtc__checkpoint_slow(call, task); /* a kill that comes now stays due */
        return XTC_OK;
    }
    return was_withdrawn || xtc__kill_is_fatal(task) ? xtc__kill_deliver(call, task) : XTC_OK;
}

XTC_END_DECLS

#endif
