/*
 * A task is anything that a loop runs. Stackless tasks, the fibers of xtc_async() and processes all
 * use the same record. It lies at the start of a slot, which has room after it for the fields that
 * only a process has.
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
    XTC__RECV_IN_CALLBACK = 2, /* in a server's callback: receives skip calls, casts and stops */
};

/* Values of xtc__task.exiting, once a fiber has begun to end. */
enum xtc__exiting { XTC__EXITING_BY_ITSELF = 1, XTC__EXITING_BY_KILL };

/* Bits of xtc__task.scope. */
enum {
    XTC__SCOPE_GROUP = 1,    /* it is a group's child */
    XTC__SCOPE_SPAN = 2,     /* it is in a span (span.h) */
    XTC__SCOPE_DEADLINE = 4, /* it has a deadline */
};

struct xtc__task;

/* What differs between the kinds of fiber. */
struct xtc__fiber_class {
    /*
     * Runs on each new stack: at the start, and after hibernation. If it returns, the fiber exits
     * normally.
     */
    void (*main)(struct xtc__task *task);
    /* Runs before the exit hooks, if the fiber may have any. It must not wait. It may be NULL. */
    void (*ending)(struct xtc__task *task);
    /*
     * Runs after the exit hooks, while the fiber is still the running task. It must not wait.
     * It may be NULL.
     */
    void (*ended)(struct xtc__task *task);
    /* Runs once the stack is gone. It reaps the task, or leaves that to someone else. */
    void (*finish)(struct xtc__task *task);
    /*
     * Appends a description such as "process 7 (name)" to `line`. It is safe in a signal handler.
     */
    void (*describe)(const struct xtc__task *task, char *line, size_t cap);
    /*
     * Fills in the fields of `out` that name a process's parent. The caller has locked its mailbox.
     * It is NULL for other fibers.
     */
    void (*describe_parent)(const struct xtc__task *task, xtc_proc_detail_t *out);
    /* The fiber's code is safe to migrate, even if its loop has no peer that could steal it. */
    bool may_change_thread;
};

/* A task's place among its loop's branches (branches.h). */
struct xtc__branch_link {
    struct xtc__list link;
    uint64_t parent; /* its token */
};

/*
 * A field with no note either belongs to the task's owner (state.h), or is set before the task is
 * admitted and never changed.
 *
 * The first cache line has what a switch and a checkpoint use. `state` starts the fourth, and
 * shares it with what senders use of a process's mailbox. So a sender on another core takes no line
 * from a receiver that is working through its mail.
 */
struct xtc__task {
    union {
        struct xtc__task *next; /* while it is in a run queue */
        int64_t parked_at_ns;   /* while it is PARKED: its loop's `batch_ns` when it parked */
    };
    struct xtc__list owned_link; /* protected by `home->owned.lock` */
    uint64_t id;                 /* the token; for a process, also its pid */
    struct xtc_loop *loop;       /* atomic: where it runs or last ran */
    void *sp;
    struct xtc__fiber *fiber; /* at the top of its stack; NULL while it has none */
    int16_t budget; /* checkpoints that it may still pass in this turn before it must yield */
    uint8_t kind;
    bool migratable;
    uint8_t park_reason; /* atomic: an enum xtc__why from a fiber's park until it resumes, else 0 */
    uint8_t recv_limits;
    uint8_t scope; /* XTC__SCOPE_ bits */
    /*
     * Atomic: XTC__SCOPE_DEADLINE from just before a kill, and else 0. A checkpoint tests it with
     * `scope`, and reads `state` only if either has that bit. A kill that races the end of the
     * slot's previous task may set it for nothing.
     */
    uint8_t kill_hint;

    bool daemon;
    bool unwinds;
    uint8_t stack_class;
    uint8_t exiting; /* atomic: 0, or an enum xtc__exiting */
    int8_t lane;     /* its class's number, or XTC__LANE_DEFAULT */
    /*
     * The xtc_waits_for_t and the object of a fiber's wait, while `park_reason` is not 0. They are
     * copied here because a core file may lack the stack, where the rest of the wait is.
     */
    uint8_t wait_kind;
    uint16_t mask_depth;
    union {
        uintptr_t wait_object;
        uintptr_t branch_depth; /* of a process whose `wait_kind` is still 0; see branches.h */
    };
    int exit_reason;
    xtc__spinlock_t result_lock; /* stays usable after the task ends, since slots keep their type */
    struct xtc_loop *home;
    const struct xtc__fiber_class *fiber_class;
    union {
        xtc_task_fn stackless;
        xtc_async_fn async;
        void (*proc)(void *arg);
    } fn;
    void *arg;
    struct xtc__locals *locals; /* allocated when first needed */

    union {
        struct xtc__timer timer;
        struct xtc__branch_link branch; /* before its first turn; it covers only the timer's node */
    };
    /*
     * `awaitable_id` equals `id` until the result is taken or detached (async.c), and is otherwise
     * 0. It is atomic, and is cleared under `result_lock`.
     */
    uint64_t awaitable_id;
    union {
        struct xtc__awaiter *awaiter; /* see async.c; protected by `result_lock` */
        uintptr_t spawn_site;         /* for a process: the address of the call that spawned it */
    };

    uint64_t state; /* atomic */
};

/*
 * Returns the slot that a token names, or NULL. The token's task may have ended, so the caller must
 * check the generation.
 */
static inline struct xtc__task *xtc__task_find(uint64_t token) {
    return (struct xtc__task *)xtc__slot_find(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, token);
}

static inline bool xtc__exits_by_kill(const struct xtc__task *task) {
    return task->exiting == XTC__EXITING_BY_KILL;
}

static inline xtc_task_t *xtc__task_handle(const struct xtc__task *task) {
    return (xtc_task_t *)(uintptr_t)task->id;
}

/* Translates the task's `park_reason` into the value that inspection shows. */
enum xtc_proc_park xtc__task_public_park_reason(const struct xtc__task *task);

/*
 * Wakes the task whose token is `id`, and kills it if `kill` is not 0 (state.h). Any thread may
 * call this. Returns false if the task has ended.
 */
bool xtc__task_wake(struct xtc__task *task, uint64_t id, uint64_t kill);

/*
 * Finishes a wake, once the caller has changed the state word from the value `seen`: if the task
 * was parked, this queues it. It always returns XTC_OK, so that a send can end in a tail call.
 */
int xtc__task_woken(struct xtc__task *task, uint64_t id, uint64_t seen);

/* For tests: retires a slot after `n` uses. 0 restores the default. */
void xtc__task_limit_generations(uint32_t n);

XTC_END_DECLS

#endif
