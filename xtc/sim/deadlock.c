/* The report of a deadlock. No loop is running, so the runtime's records can be read freely. */
#include <stdio.h>

#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/proc/proc.h"
#include "xtc/sim/fds.h"
#include "xtc/sim/run.h"

enum { STUCK_LINE_BYTES = 1000 };

/* Walks the owned tasks of all loops. Pass NULL for the first; NULL is returned after the last. */
static struct xtc__task *stuck_next(struct xtc_exec *exec, const struct xtc__task *task) {
    struct xtc_loop *loop = task != NULL ? task->home : exec->loops;
    struct xtc__list *node = task != NULL ? task->owned_link.next : loop->owned.tasks.next;

    while (node == &loop->owned.tasks) {
        if (++loop == exec->loops + exec->n_loops) {
            return NULL;
        }
        node = loop->owned.tasks.next;
    }
    return XTC_CONTAINER_OF(node, struct xtc__task, owned_link);
}

static void stuck_add_who(char *line, const struct xtc__task *task) {
    if (task->kind == XTC__TASK_STACKLESS) {
        xtc__text_add(line, STUCK_LINE_BYTES, "task ");
        xtc__text_add_number(line, STUCK_LINE_BYTES, task->id);
    } else {
        task->fiber_class->describe(task, line, STUCK_LINE_BYTES);
    }
}

static void stuck_add_id(char *line, uint64_t id) {
    const struct xtc__task *task = xtc__task_find(id);

    if (task != NULL && xtc__state_is_of(task->state, id)) {
        stuck_add_who(line, task);
    } else {
        xtc__text_add(line, STUCK_LINE_BYTES, id == 0 ? "a thread" : "a task that has ended");
    }
}

static void stuck_add_wait(char *line, struct xtc__sim *sim, const xtc_proc_detail_t *detail) {
    const struct xtc__wait_kind *kind = &xtc__wait_kinds[detail->waits_for];
    const struct xtc__sim_fd *fd =
        detail->waits_for == XTC_WAITS_FD ? xtc__sim_fd_find(sim, (int)detail->wait_object) : NULL;
    char subject[160] = "";

    if (kind->subject == XTC__SUBJECT_ADDRESS) {
        (void)snprintf(subject, sizeof subject, " %#" PRIx64, detail->wait_object);
    } else if (kind->subject == XTC__SUBJECT_NUMBER) {
        int length = snprintf(subject, sizeof subject, " %" PRIu64 "%s", detail->wait_object,
                              fd != NULL ? ", " : "");

        if (fd != NULL) {
            fd->ops->describe(fd, subject + length, sizeof subject - (size_t)length);
        }
    }
    xtc__text_add(line, STUCK_LINE_BYTES, " ");
    xtc__text_add(line, STUCK_LINE_BYTES, kind->verb);
    xtc__text_add(line, STUCK_LINE_BYTES, kind->phrase[0] != '\0' ? " " : "");
    xtc__text_add(line, STUCK_LINE_BYTES,
                  detail->waits_for == XTC_WAITS_SLEEP ? "the end of an endless sleep"
                                                       : kind->phrase);
    xtc__text_add(
        line, STUCK_LINE_BYTES,
        kind->subject == XTC__SUBJECT_TASK || kind->subject == XTC__SUBJECT_TEXT ? " " : subject);
    xtc__text_add(line, STUCK_LINE_BYTES, detail->wait_text);
    if (kind->subject == XTC__SUBJECT_TASK) {
        stuck_add_id(line, detail->wait_object);
    }
    for (int i = 0; kind->blockers[0] != '\0' && i < detail->n_blockers; i++) {
        (void)snprintf(subject, sizeof subject, i == 0 ? ", %s " : ", ", kind->blockers);
        xtc__text_add(line, STUCK_LINE_BYTES, subject);
        stuck_add_id(line, detail->blockers[i]);
    }
}

uint64_t xtc__sim_report_deadlock(struct xtc__sim *sim, struct xtc_exec *exec) {
    uint64_t count = 0;

    for (struct xtc__task *task = NULL; (task = stuck_next(exec, task)) != NULL;) {
        xtc_proc_detail_t detail = {.info.pid = task->id};
        char line[STUCK_LINE_BYTES] = "";

        /*
         * Skip a fiber that has ended but whose result has not been taken, and a daemon that only
         * waits for mail. Neither is stuck.
         */
        if (task->state == 0 || (task->daemon && task->park_reason == XTC__WHY_MAILBOX)) {
            continue;
        }
        stuck_add_who(line, task);
        if (task->park_reason == 0 && task->kind != XTC__TASK_STACKLESS) {
            xtc__text_add(line, sizeof line, " waits for its turn");
        } else {
            (void)xtc__wait_describe(task, &detail);
            stuck_add_wait(line, sim, &detail);
        }
        xtc__report_always("deadlock: %s", line);
        count++;
    }
    return count;
}
