/*
 * A stackless task's wait for a descriptor. The task has no stack on which to keep the waiter, so
 * that is allocated, and the task's locals point to it.
 */
#include "xtc/io/fd_wait.h"
#include "xtc/mem/block.h"
#include "xtc/sched/locals.h"

struct xtc__task_fd_wait {
    struct xtc__fd_use use;
    struct xtc__fd_waiter fd_waiter;
    struct xtc__locals *locals;
};

static void task_fd_wait_disarm(struct xtc__task_fd_wait *own) {
    if (own != NULL && own->locals->awaited_fd != 0) {
        xtc__fd_waiter_end(&own->use, &own->fd_waiter);
        own->locals->awaited_fd = 0;
    }
}

/* Runs before each turn of the task, and ends the wait if it has been granted. */
static void task_fd_wait_settle(struct xtc__task *task) {
    struct xtc__task_fd_wait *own = task->locals->fd_wait;

    if (own->locals->awaited_fd != 0 &&
        XTC_LOAD(&own->fd_waiter.request.waiter.granted, ACQUIRE) != 0) {
        task_fd_wait_disarm(own);
    }
}

static void task_fd_wait_free(void *own) {
    task_fd_wait_disarm(own);
    xtc_free(own);
}

static struct xtc__task_fd_wait *task_fd_wait_of(const char *call, struct xtc__task *task) {
    struct xtc__task_fd_wait *own = task->locals != NULL ? task->locals->fd_wait : NULL;

    if (own != NULL || (own = xtc__alloc(call, sizeof *own)) == NULL) {
        return own;
    }
    if (xtc__exit_hook_add(call, task, task_fd_wait_free, own, false) != XTC_OK) {
        xtc_free(own);
        return NULL;
    }
    task->locals->before_turn = task_fd_wait_settle;
    own->locals = task->locals;
    task->locals->fd_wait = own;
    return own;
}

int xtc_task_park_on_fd(xtc_task_t *self, int fd, uint32_t interest) {
    struct xtc__task *task = xtc__current();
    struct xtc__task_fd_wait *own;
    int ready;
    int rc;

    if (task == NULL || task->kind != XTC__TASK_STACKLESS || xtc__task_handle(task) != self) {
        return xtc__fail(XTC_E_INVAL, __func__, "only a stackless task may call this, on itself");
    }
    task_fd_wait_disarm(task->locals != NULL ? task->locals->fd_wait : NULL);
    if (interest == 0) {
        return XTC_OK;
    }
    if ((rc = xtc__check_interest(__func__, &interest)) != XTC_OK) {
        return rc;
    }
    if ((own = task_fd_wait_of(__func__, task)) == NULL) {
        return XTC_E_NOMEM;
    }
    if ((rc = xtc__fd_use_begin(&own->use, __func__, fd)) != XTC_OK) {
        return rc;
    }
    /* Polling first also deals with a bad number, and with a regular file, which epoll refuses. */
    ready = own->use.sys->poll(fd, interest, NULL, 0);
    if (ready < 0) {
        return xtc__fd_fail(&own->use, "poll", -ready);
    }
    if (ready != 0) {
        (void)xtc__task_wake(task, task->id, 0);
        return XTC_OK;
    }
    rc = xtc__fd_waiter_begin(&own->use, &own->fd_waiter,
                              &(struct xtc__io_request){.interest = interest});
    task->locals->awaited_fd = rc == XTC_OK ? fd + 1 : 0;
    return rc;
}
