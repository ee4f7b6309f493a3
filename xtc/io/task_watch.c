/* The watch of a stackless task. It has no stack to live on, so it hangs off the task's locals. */
#include "xtc/base/hooks.h"
#include "xtc/io/watch.h"
#include "xtc/mem/block.h"
#include "xtc/sched/locals.h"

struct xtc__task_watch {
    struct xtc__fd_use use;
    struct xtc__watch watch;
    struct xtc__locals *locals;
};

static void task_watch_disarm(struct xtc__task_watch *own) {
    if (own != NULL && own->locals->watched_fd != 0) {
        xtc__watch_end(&own->use, &own->watch);
        own->locals->watched_fd = 0;
    }
}

static void task_watch_settle(struct xtc__task *task) {
    struct xtc__task_watch *own = task->locals->fd_watch;

    if (own->locals->watched_fd != 0 &&
        XTC_LOAD(&own->watch.request.waiter.granted, ACQUIRE) != 0) {
        task_watch_disarm(own);
    }
}

static void task_watch_free(void *own) {
    task_watch_disarm(own);
    xtc_free(own);
}

static struct xtc__task_watch *task_watch_of(const char *call, struct xtc__task *task) {
    struct xtc__task_watch *own = task->locals != NULL ? task->locals->fd_watch : NULL;

    if (own != NULL || (own = xtc__alloc(call, sizeof *own)) == NULL) {
        return own;
    }
    if (xtc__exit_hook_add(call, task, task_watch_free, own, false) != XTC_OK) {
        xtc_free(own);
        return NULL;
    }
    XTC_HOOK_SET(settle_fd_watch, task_watch_settle);
    own->locals = task->locals;
    task->locals->fd_watch = own;
    return own;
}

int xtc_task_park_on_fd(xtc_task_t *self, int fd, uint32_t interest) {
    struct xtc__task *task = xtc__current();
    struct xtc__task_watch *own;
    int ready;
    int rc;

    if (task == NULL || task->kind != XTC__TASK_STACKLESS || xtc__task_handle(task) != self) {
        return xtc__fail(XTC_E_INVAL, __func__, "only a stackless task may call this, on itself");
    }
    task_watch_disarm(task->locals != NULL ? task->locals->fd_watch : NULL);
    if (interest == 0) {
        return XTC_OK;
    }
    if ((rc = xtc__check_interest(__func__, &interest)) != XTC_OK) {
        return rc;
    }
    if ((own = task_watch_of(__func__, task)) == NULL) {
        return XTC_E_NOMEM;
    }
    if ((rc = xtc__fd_use_begin(&own->use, __func__, fd)) != XTC_OK) {
        return rc;
    }
    /* This also finds a bad number, and a regular file, which epoll would refuse. */
    ready = own->use.sys->poll(fd, interest, NULL, 0);
    if (ready < 0) {
        return xtc__fd_fail(&own->use, "poll", -ready);
    }
    if (ready != 0) {
        (void)xtc__task_wake(task, task->id, 0);
        return XTC_OK;
    }
    rc = xtc__watch_begin(&own->use, &own->watch, &(struct xtc__io_request){.interest = interest});
    task->locals->watched_fd = rc == XTC_OK ? fd + 1 : 0;
    return rc;
}
