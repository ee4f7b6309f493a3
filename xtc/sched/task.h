/*
 * Tasks: whatever a loop runs. A stackless task, a fiber of xtc_async() and a process are one
 * record, in a slot that leaves room after it for the process's part.
 */
#ifndef XTC_SCHED_TASK_H
#define XTC_SCHED_TASK_H

#include <xtc_async.h>
#include <xtc_inspect.h>

#include "platforms/list.h"
#include "xtc/sched/state.h"
#include "xtc/sched/timer.h"

XTC_BEGIN_DECLS

enum { XTC__TASK_SLOT_BYTES = 384 };

enum xtc__task_kind { XTC__TASK_STACKLESS, XTC__TASK_ASYNC, XTC__TASK_PROC };

/* Bits of xtc__task.recv_limits. */
enum {
    XTC__RECV_MATCHING = 1,    /* the predicate of a selective receive is running */
    XTC__RECV_IN_CALLBACK = 2, /* a server's callback is, which gets no call, cast or stop */
};

struct xtc__task;

/* What differs between the kinds of fiber. */
struct xtc__fiber_class {
    /* Runs on each new stack: at the start, and after hibernation. Returning is a normal exit. */
    void (*main)(struct xtc__task *task);
    /* After the exit hooks, still as the running task. It must not wait. May be NULL. */
    void (*ended)(struct xtc__task *task);
    /* Once the stack is gone. It reaps the task or leaves that to someone else. */
    void (*finish)(struct xtc__task *task);
    /* Adds "process 7 (name)" or the like to a line. Safe in a signal handler. */
    void (*describe)(const struct xtc__task *task, char *line, size_t cap);
    /* Its code was written to be migratable, even if its loop has no peer to take it. */
    bool may_change_thread;
};

/* Unmarked fields belong to the task's owner (state.h), or are fixed before it is admitted. */
struct xtc__task {
    union {
        struct xtc__task *next; /* in a run queue */
        int64_t parked_at_ns;   /* while it is PARKED: its loop's `batch_ns` then */
    };
    struct xtc__list owned_link; /* under the home loop's roster lock */
    uint64_t id;                 /* the token; for a process, also its pid */
    uint64_t state;              /* atomic */
    struct xtc_loop *loop;       /* atomic: where it runs or last ran */
    void *sp;
    struct xtc__fiber *fiber; /* at the top of its stack; NULL while it has none */

    int16_t budget; /* calls that it may yet make in this turn without giving way */
    uint8_t kind;
    bool migratable;
    bool daemon;
    uint8_t stack_class;
    uint8_t park_reason; /* atomic: an enum xtc__why from a fiber's park until it resumes, else 0 */
    bool exiting;        /* atomic */
    bool exit_by_kill;
    bool unwinds;
    uint8_t recv_limits;
    int8_t lane;     /* its class's number, or XTC__LANE_DEFAULT */
    bool has_result; /* under `result_lock` */
    uint16_t mask_depth;
    const struct xtc__wait_desc *wait; /* what a fiber waits for, while `park_reason` is not 0 */
    struct xtc_loop *home;
    const struct xtc__fiber_class *fiber_class;
    union {
        xtc_task_fn stackless;
        xtc_async_fn async;
        void (*proc)(void *arg);
    } fn;
    void *arg;
    struct xtc__locals *locals; /* made on demand */

    struct xtc__timer timer;
    int exit_reason;
    xtc__spinlock_t result_lock; /* outlives the task */
    uint64_t awaitable_id;       /* atomic, cleared under that lock: `id` while a result is owed */
    union {
        struct xtc__awaiter *awaiter; /* under that lock, while a result is owed */
        uintptr_t spawn_site;         /* of a process */
    };
};

/* The slot of a token. Its task may have ended, so check the generation. */
static inline struct xtc__task *xtc__task_find(uint64_t token) {
    return (struct xtc__task *)xtc__slot_find(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, token);
}

static inline xtc_task_t *xtc__task_handle(const struct xtc__task *task) {
    return (xtc_task_t *)(uintptr_t)task->id;
}

/* Its `park_reason`, as inspection names it. */
enum xtc_proc_park xtc__task_public_park_reason(const struct xtc__task *task);

/* Wakes the task that had `id`, or kills it (state.h). False if it has ended. */
bool xtc__task_wake(struct xtc__task *task, uint64_t id, uint64_t kill);

/* The rest of a wake that has changed the word from `seen`. Returns XTC_OK, for a tail call. */
int xtc__task_woken(struct xtc__task *task, uint64_t id, uint64_t seen);

/* For tests: retires a slot after `n` uses. 0 restores the default. */
void xtc__task_limit_generations(uint32_t n);

XTC_END_DECLS

#endif
