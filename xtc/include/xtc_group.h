/*
 * Groups: run several functions at once, stop at the first error, and leave nothing behind.
 *
 * A group belongs to the process that made it, its owner. Its children are processes, and may use
 * the owner's stack, because they never outlive it. An owner that ends without a join cancels them
 * and waits for them, before its exit hooks run. If it returned, the missing join is reported.
 * It keeps its locks until then, since the children may be working under them. So a child that
 * waits for its owner, or for one of those locks, deadlocks just as it would in a join.
 *
 * To be cancelled is to be killed in unwind mode (xtc_proc_unwind_on_kill()): every call that may
 * wait returns XTC_E_ABORTED, and the child cleans up as it returns. A child's function is called
 * even if it was cancelled before it started, so that it can release its argument. Only a loop that
 * is finishing, or has no stack for it, leaves that out.
 *
 * On an executor a child starts on whichever loop is free, and then stays there. So it may use
 * errno and thread-locals, but it runs in parallel with its owner and the other children.
 *
 * A group is a token. After its join, every call on it gives XTC_E_INVAL.
 */
#ifndef XTC_GROUP_H
#define XTC_GROUP_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_group xtc_group_t;

typedef struct xtc_group_opts {
    /* Copied, shown by every tool, and given to each child as its name. */
    const char *name;
    /* How many children may run at once. 0 is no limit. */
    size_t limit;
    /* Not 0: a child that fails does not cancel the others. */
    int keep_going;
    /* Not 0: every child runs on the loop where the group was made. */
    int same_loop;
    /* Of each child. 0 is xtc_stack_size(). */
    size_t stack_size;
    uint64_t reserved[8];
} xtc_group_opts_t;

/* `opts` may be NULL. XTC_E_INVAL outside a process. On failure `*out` is NULL. */
XTC_API int xtc_group_create(const xtc_group_opts_t *opts, xtc_group_t **out);

/*
 * Starts `fn(arg)` as a child, which inherits the caller's deadline. Anyone may call it: the owner,
 * a child, or an outsider, even during the join. While `limit` children run, it waits. With no
 * limit it never waits, and so succeeds past a deadline; the child then fails at its first wait.
 *
 * XTC_E_ABORTED once the group is cancelled. XTC_E_DEADLK if the wait could never end, because the
 * caller is a child and all the others are waiting here too. It also fails as xtc_proc_spawn()
 * does. A failure leaves the group as it was, and `fn` is not called.
 */
XTC_API int xtc_group_spawn(xtc_group_t *group, int (*fn)(void *arg), void *arg);

/* Cancels the children and refuses new ones. It never waits, and anyone may call it. */
XTC_API int xtc_group_cancel(xtc_group_t *group);

/*
 * Waits for every child, whatever happens, and frees the group. Only the owner may call it.
 *
 * The first child to return a value other than 0 cancels the rest, unless `keep_going` is set. That
 * value is the result, and xtc_last_error() then names the child and gives its own last error. A
 * child that exits or is killed counts as returning its reason. Values that come after a cancel are
 * ignored, so the result after xtc_group_cancel() is XTC_OK unless a child had failed before.
 *
 * If the owner is killed or its deadline passes, the join cancels the children and still waits for
 * them. Unless a failure or a cancel came first, it then returns XTC_E_ABORTED or XTC_E_DEADLINE.
 */
XTC_API int xtc_group_join(xtc_group_t *group);

#ifdef __cplusplus
}
#endif

#endif
