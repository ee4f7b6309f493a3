/*
 * The file calls in progress on each descriptor, which xtc_aio_close() waits for.
 *
 * A call reaches the kernel some time after it is made. If its descriptor were closed meanwhile and
 * the number given to another file, the call would read or write that file.
 */
#ifndef XTC_AIO_USES_H
#define XTC_AIO_USES_H

#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

/* Each of these lives on its caller's stack, so a kill must not be acted on before its end. */
struct xtc__file_use {
    struct xtc__list link;
    int fd;
};

struct xtc__file_close {
    struct xtc__waiter waiter; /* granted when `n_uses` reaches 0 */
    int fd;
    int n_uses;
};

/* False if the descriptor is being closed. The use has then not begun. */
bool xtc__file_use_begin(struct xtc__file_use *use, int fd);
void xtc__file_use_end(struct xtc__file_use *use);

/*
 * Waits for the uses of `fd` to end, even if the caller is killed, and refuses new ones until the
 * next call, which any thread may make. A caller that cannot wait does not.
 */
void xtc__file_close_begin(struct xtc__file_close *closing, int fd);
void xtc__file_close_end(struct xtc__file_close *closing);

/*
 * The checkpoint of a file call. It comes last, since a close could get ahead of a call that gave
 * way before its use began. A process that unwinds gets XTC_E_ABORTED only if the kill withdrew
 * the call. `task` is NULL off a loop.
 */
XTC_INLINE int xtc__file_call_end(const char *call, struct xtc__task *task, bool was_withdrawn) {
    if (task == NULL || XTC_LIKELY(xtc__checkpoint_passes(task))) {
        return XTC_OK;
    }
    if (!xtc__kill_is_due(task)) {
        (void)xtc__checkpoint_slow(call, task); /* a kill that comes now stays due */
        return XTC_OK;
    }
    return was_withdrawn || xtc__kill_is_fatal(task) ? xtc__kill_land(call, task) : XTC_OK;
}

XTC_END_DECLS

#endif
