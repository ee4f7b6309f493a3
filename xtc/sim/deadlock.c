/* The report of a deadlock. No loop is running, so the runtime's records can be read freely. */
#include <stdio.h>

#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/lock/lock.h"
#include "xtc/proc/proc.h"
#include "xtc/sim/fds.h"
#include "xtc/sim/run.h"

enum {
    STUCK_LINE_BYTES = 1000,
    /* Finding who is in the way takes a walk over all tasks, so only this many get one. */
    STUCK_EXPLAINED_MAX = 100,
};

/* NULL starts and ends the walk. */
static struct xtc__task *stuck_next(struct xtc_exec *exec, const struct xtc__task *task) {
    struct xtc_loop *loop = task != NULL ? task->home : exec->loops;
    struct xtc__list *node = task != NULL ? task->roster.next : loop->roster.tasks.next;

    while (node == &loop->roster.tasks) {
        if (++loop == exec->loops + exec->n_loops) {
            return NULL;
        }
        node = loop->roster.tasks.next;
    }
    return XTC_CONTAINER_OF(node, struct xtc__task, roster);
}

static void stuck_add_who(char *line, const struct xtc__task *task) {
    if (task->kind == XTC__TASK_STACKLESS) {
        xtc__text_add(line, STUCK_LINE_BYTES, "task ");
        xtc__text_add_number(line, STUCK_LINE_BYTES, task->id);
    } else {
        task->fiber_class->describe(task, line, STUCK_LINE_BYTES);
    }
}

static const struct xtc__lock *stuck_lock_held(const struct xtc__task *task, uintptr_t object) {
    struct xtc__holder *holder = xtc__holder_of(task);

    if (holder != NULL) {
        XTC_LIST_EACH(node, &holder->held) {
            const struct xtc__lock *lock =
                XTC_CONTAINER_OF(node, struct xtc__hold, in_holder)->lock;

            if ((uintptr_t)&lock->queue.lock == object) {
                return lock;
            }
        }
    }
    return NULL;
}

/* False if no task has the lock, or the full mailbox, that is `object`. */
static bool stuck_add_culprit(char *line, struct xtc_exec *exec, uintptr_t object) {
    for (struct xtc__task *other = NULL; (other = stuck_next(exec, other)) != NULL;) {
        const struct xtc__lock *lock = stuck_lock_held(other, object);

        if (lock != NULL || object == (uintptr_t)&other->state) {
            xtc__text_add(line, STUCK_LINE_BYTES,
                          lock == NULL                      ? "room in the mailbox of "
                          : lock->kind == XTC__LOCK_AMUTEX  ? "a mutex that is held by "
                          : lock->kind == XTC__LOCK_ARWLOCK ? "a read-write lock that is held by "
                                                            : "an lwlock that is held by ");
            stuck_add_who(line, other);
            return true;
        }
    }
    return false;
}

static void stuck_add_wait(char *line, struct xtc__sim *sim, const struct xtc__task *task) {
    static const char *const waits[] = {
        [XTC__WHY_MAILBOX] = "a message, or a server's reply",
        [XTC__WHY_SLEEP] = "the end of an endless sleep",
        [XTC__WHY_FD] = "descriptor ",
        [XTC__WHY_AIO] = "a file operation",
        [XTC__WHY_BLOCKING] = "a job of the blocking pool",
        [XTC__WHY_SYNC] = "the lock, semaphore, condition or the like",
        [XTC__WHY_LWLOCK] = "the lwlock",
        [XTC__WHY_LOCKMGR] = "a lock of the lock manager",
        [XTC__WHY_FUTURE] = "the future, fiber, server or supervisor",
    };
    char detail[160] = "";

    if (task->park_why == XTC__WHY_FD) {
        const struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, (int)task->park_object);
        int length = snprintf(detail, sizeof detail, fd ? "%d, " : "%d", (int)task->park_object);

        if (fd != NULL) {
            fd->ops->describe(fd, detail + length, sizeof detail - (size_t)length);
        }
    } else if (task->park_why >= XTC__WHY_SYNC) {
        (void)snprintf(detail, sizeof detail, " at %#" PRIxPTR, task->park_object);
    }
    xtc__text_add(line, STUCK_LINE_BYTES, waits[task->park_why]);
    xtc__text_add(line, STUCK_LINE_BYTES, detail);
}

uint64_t xtc__sim_report_deadlock(struct xtc__sim *sim, struct xtc_exec *exec) {
    uint64_t count = 0;

    for (struct xtc__task *task = NULL; (task = stuck_next(exec, task)) != NULL;) {
        bool may_have_culprit =
            task->park_why == XTC__WHY_SYNC || task->park_why == XTC__WHY_LWLOCK;
        char line[STUCK_LINE_BYTES] = "";

        /* A fiber whose result is yet to be taken has ended, and an idle daemon is not stuck. */
        if (task->state == 0 || (task->daemon && task->park_why == XTC__WHY_MAILBOX)) {
            continue;
        }
        stuck_add_who(line, task);
        xtc__text_add(line, sizeof line, " waits for ");
        if (task->park_why == 0) {
            xtc__text_add(line, sizeof line,
                          task->kind == XTC__TASK_STACKLESS ? "a wake" : "its turn");
        } else if (!may_have_culprit || count >= STUCK_EXPLAINED_MAX ||
                   !stuck_add_culprit(line, exec, task->park_object)) {
            stuck_add_wait(line, sim, task);
        }
        xtc__report_always("deadlock: %s", line);
        count++;
    }
    return count;
}
