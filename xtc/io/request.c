#include "xtc/io/request.h"

#include <errno.h>
#include <xtc_io.h>

#include "probes/probes.h"

_Static_assert(XTC__READY_READ == XTC_IO_READABLE && XTC__READY_WRITE == XTC_IO_WRITABLE &&
                   XTC__READY_HUP == XTC_IO_HUP && XTC__READY_ERR == XTC_IO_ERR,
               "the poller's bits are the public ones");

static uint32_t request_flags(const struct xtc__io_request *io) {
    if (io->op == XTC__OP_WATCH) {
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
    uint32_t flags = request_flags(io);
    int fd = io->op >= XTC__OP_WATCH ? io->fd : -1;
    uint64_t seen;

    XTC_OPAQUE(fd);
    XTC_OPAQUE(flags);
    XTC_PROBE(IO_DISPATCH, request->loop->index, fd, flags, (uintptr_t)task->id);
    if (xtc__journal_wants(XTC_TAIL_IO) && fd >= 0) {
        xtc__journal_add(XTC_TAIL_FD_READY, task->id, 0, fd);
    }
    request->is_pending = false;
    if (XTC_LOAD(&request->waiter.granted, RELAXED) != 0) {
        return; /* a close has woken it */
    }
    XTC_STORE(&request->waiter.granted, 1, RELEASE);
    /* Pinned, the task cannot run before this thread lets it. */
    if (xtc__state_wake(&task->state, task->id, 0, &seen) == XTC__WAKE_ENQUEUE) {
        xtc__request_end(request);
    }
    (void)xtc__task_woken(task, task->id, seen);
}

int xtc__request_submit(struct xtc__request *request) {
    struct xtc__task *task = request->waiter.task;
    struct xtc__poller *poller = request->loop->polling.poller;
    int errnum;

    request->io.complete = request_complete;
    errnum = poller->ops->submit(poller, &request->io);
    request->is_pending = errnum == 0;
    request->unpins = errnum == 0 && task->migratable;
    if (request->unpins) {
        XTC_STORE(&task->migratable, false, RELAXED);
    }
    return errnum;
}

bool xtc__request_withdraw(struct xtc__request *request) {
    if (request->is_pending) {
        struct xtc__poller *poller = request->loop->polling.poller;

        request->is_pending = !poller->ops->cancel(poller, &request->io);
    }
    return !request->is_pending;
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
