/*
 * Fibers: functions with a stack of their own, which can wait without blocking their loop.
 * A process (<xtc_proc.h>) is a fiber with a mailbox, so all from xtc_yield() on applies to it too.
 *
 * Each fiber has its own C++ exceptions, in the C++ runtime that the program is linked with or, on
 * Linux, else in the first that dlopen() brings in. That one then stays loaded. A runtime that a
 * library keeps to itself is out of reach: its code must not wait while it handles an exception.
 */
#ifndef XTC_ASYNC_H
#define XTC_ASYNC_H

#include <xtc_loop.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t (*xtc_async_fn)(void *arg);

/*
 * Starts `fn` on a fiber pinned to `loop`. If `out` is given, the result is kept until it is
 * awaited or detached, or the loop is finished with xtc_loop_fini().
 */
XTC_API int xtc_async(xtc_loop_t *loop, xtc_async_fn fn, void *arg, xtc_task_t **out);

/*
 * Waits for a fiber of xtc_async() and uses up its token. `result` may be NULL. XTC_E_ABORTED if
 * xtc_loop_fini() ended the fiber, XTC_E_DEADLK for the caller's own token, XTC_E_INVAL if someone
 * else awaits it. It does not run the loop, so a thread that has nobody to do that gets
 * XTC_E_DEADLK too (<xtc_base.h>). That, or a kill of the waiter, leaves the token usable.
 */
XTC_API int xtc_await(xtc_task_t *task, intptr_t *result);

/* Gives up the result: the fiber runs on and is freed when it ends. */
XTC_API int xtc_task_detach(xtc_task_t *task);

/* Lets the other ready tasks of this loop run. Does nothing outside a fiber. */
XTC_API void xtc_yield(void);

/*
 * How long a turn on `loop` may last before xtc_yield_check() says so. 0 or less, as at first, is
 * no limit. While it has a budget, a loop reads the clock at every switch.
 */
XTC_API void xtc_yield_set_budget(xtc_loop_t *loop, int64_t budget_ns);

/* 1 if the running task has spent its budget or had a tick (<xtc_preempt.h>) this turn, else 0. */
XTC_API int xtc_yield_check(void);

/*
 * Yields in that case, letting due timers fire, and returns 1; else 0, as always outside a fiber.
 * Either way a kill lands here, which is XTC_E_ABORTED for a process that unwinds, and a deadline
 * that has passed gives XTC_E_DEADLINE.
 */
XTC_API int xtc_yield_if_due(void);

#define XTC_STACK_MIN ((size_t)16 << 10)
#define XTC_STACK_MAX ((size_t)1 << 30)

/*
 * The stack size of fibers spawned from now on; 256 KiB at first, and again after a size of 0.
 * Sizes are rounded up to a power of two, and up to 2 KiB of that is the library's. Only the pages
 * that a fiber touches take memory. XTC_E_RANGE outside XTC_STACK_MIN to XTC_STACK_MAX.
 *
 * Below each stack lies a guard of 64 KiB. Running into it crashes the program, with a line that
 * names the fiber. After mlockall(), a stack's pages are locked as they are first touched. All of a
 * stack and its guard count against RLIMIT_MEMLOCK then, and always against RLIMIT_AS and the
 * commit limit of vm.overcommit_memory=2. A spawn past one of those fails and names it.
 */
XTC_API size_t xtc_stack_size(void);
XTC_API int xtc_set_stack_size(size_t bytes);

/*
 * Before Linux 6.13 a guard costs two mappings, so only a quarter of vm.max_map_count of the stacks
 * have one at a time: about 16,000. A fiber whose stack has none gets another's before it resumes,
 * which takes some microseconds. With 0 it goes without, and its overflow silently overwrites a
 * neighbour. So it may, after one report, if the rest of the program has used up all mappings.
 * Where the kernel has guard regions, this changes nothing.
 */
XTC_API int xtc_set_stack_guards(int enabled);

/*
 * Adds an exit hook that can be removed again, for a descriptor or a buffer that a kill would
 * otherwise leak. Deferred hooks and those of xtc_proc_at_exit() run in one order, last in, first
 * out. Fibers only.
 *
 * A hook that is still pushed when the fiber returns runs then, unless `arg` points into the
 * fiber's stack. Those variables are gone, so such a hook is reported, and not called.
 */
XTC_API int xtc_defer_push(void (*fn)(void *arg), void *arg);

/* Removes the latest deferred hook, and calls it if `run` is not 0. XTC_E_INVAL if there is none.
 */
XTC_API int xtc_defer_pop(int run);

/* Fiber-local storage. It follows a fiber across threads and through hibernation. */
typedef uint64_t xtc_fls_key_t;

#define XTC_FLS_KEYS_MAX 1024

/*
 * Makes a key whose value is NULL in every fiber. When a fiber ends, after its exit hooks,
 * `destructor` (which may be NULL) gets each value that is not NULL. XTC_E_RESOURCE past
 * XTC_FLS_KEYS_MAX live keys. As with a hook, a value that points into the stack of a fiber that
 * has returned is reported instead.
 */
XTC_API int xtc_fls_key_create(xtc_fls_key_t *out, void (*destructor)(void *value));

/* Retires a key. Values that fibers still hold under it are forgotten, not destroyed. */
XTC_API int xtc_fls_key_delete(xtc_fls_key_t key);

/* Outside a fiber, or with a stale key, set gives XTC_E_INVAL and get gives NULL. */
XTC_API int xtc_fls_set(xtc_fls_key_t key, void *value);
XTC_API void *xtc_fls_get(xtc_fls_key_t key);

#ifdef __cplusplus
}
#endif

#endif
