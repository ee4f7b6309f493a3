#include "xtc/io/request.h"

#include <errno.h>
#include <xtc_io.h>

#include "probes/probes.h"
#include "xtc/sched/peers.h"
#include "xtc/sched/record/recorder.h"

_Static_assert(XTC__READY_READ == XTC_IO_READABLE && XTC__READY_WRITE == XTC_IO_WRITABLE &&
                   XTC__READY_HUP == XTC_IO_HUP && XTC__READY_ERR == XTC_IO_ERR,
               "the poller's bits are the public ones");

static uint32_t request_flags(const struct xtc__io_request *io) {
    if (io->op == XTC__OP_POLL) {
        return io->result != 0 ? (uint32_t)io->result : XTC_IO_WAKEUP;
    }
    if (io->op == XTC__OP_RECV) {
        return io->result >= 0            ? XTC_IO_READABLE
               : io->result == -ECANCELED ? XTC_IO_WAKEUP
                                          : XTC_IO_ERR;
    }
    return XTC_IO_AIO;
}

XTC_PROBE_SITE static void request_complete(struct xtc__io_request *io) {
    struct xtc__request *request = XTC_CONTAINER_OF(io, struct xtc__request, io);
    struct xtc__task *task = request->waiter.task;
    uint64_t task_id = task->id;
    uint32_t flags = request_flags(io);
    int fd = io->op >= XTC__OP_POLL ? io->fd : -1;

    XTC_OPAQUE(fd);
    XTC_OPAQUE(flags);
    XTC_PROBE(IO_DISPATCH, request->loop->index, fd, flags, (uintptr_t)task_id);
    if (xtc__recorder_wants(XTC_TAIL_IO) && fd >= 0) {
        xtc__recorder_add(XTC_TAIL_FD_READY, task_id, 0, fd);
    }
    XTC_ASSERT(request->is_pending);
    request->is_pending = false;
    /*
     * The request may be gone as soon as it is granted. If a close has granted it already, that
     * close has also woken the task.
     */
    if (XTC_SWAP(&request->waiter.granted, XTC__REQUEST_COMPLETED, RELEASE) == 0) {
        (void)xtc__task_wake(task, task_id, 0);
    }
}

int xtc__request_submit(struct xtc__request *request) {
    struct xtc_loop *loop = request->loop;
    struct xtc__poller *poller = loop->polling.poller;
    int errnum;

    XTC_ASSERT(request->waiter.task != NULL && poller != NULL);
    request->io.complete = request_complete;
    xtc__polling_lock(loop);
    errnum = poller->ops->submit(poller, &request->io);
    request->is_pending = errnum == 0;
    xtc__polling_unlock(loop);
    if (request->waiter.task->migratable) {
        xtc__loop_mark_rescuable(loop);
    }
    return errnum;
}

bool xtc__request_withdraw(struct xtc__request *request) {
    struct xtc_loop *loop = request->loop;
    bool is_withdrawn;

    if (XTC_LIKELY(XTC_LOAD(&request->waiter.granted, ACQUIRE) == XTC__REQUEST_COMPLETED)) {
        return true;
    }
    if (loop == XTC_THREAD(loop)) {
        xtc__polling_lock(loop);
    } else {
        xtc__polling_lock_from_other_thread(loop);
    }
    if (request->is_pending) {
        struct xtc__poller *poller = loop->polling.poller;

        request->is_pending = !poller->ops->cancel(poller, &request->io);
    }
    is_withdrawn = !request->is_pending;
    xtc__polling_unlock(loop);
    return is_withdrawn;
}

void xtc__request_await_completion(struct xtc__request *request) {
    uint32_t closed = XTC__REQUEST_FD_CLOSED;

    (void)XTC_CAS(&request->waiter.granted, &closed, 0, RELAXED);
    xtc__wait_uninterruptibly(&request->waiter);
}

int xtc__code_of_errno(int errnum) {
    switch (errnum) {
    case EBADF:
    case ENOTSOCK:
    case EFAULT:
        return XTC_E_INVAL;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
        return XTC_E_RESOURCE;
    case ENOMEM:
        return XTC_E_NOMEM;
    case EAGAIN:
        return XTC_E_AGAIN;
    case ENOENT:
        return XTC_E_NOTFOUND;
    case EMSGSIZE:
    case ENAMETOOLONG:
        return XTC_E_RANGE;
    default:
        return XTC_E_IO;
    }
}
