/* The six operations: on the loop's ring if it has one, and else on the pool. */
#include <errno.h>
#include <limits.h>
#include <xtc_aio.h>

#include "probes/probes.h"
#include "xtc/blocking/pool.h"
#include "xtc/io/request.h"

_Static_assert((int)XTC__OP_PREAD == XTC__AIO_PREAD && (int)XTC__OP_PWRITE == XTC__AIO_PWRITE &&
                   (int)XTC__OP_FSYNC == XTC__AIO_FSYNC &&
                   (int)XTC__OP_FDATASYNC == XTC__AIO_FDATASYNC &&
                   (int)XTC__OP_PREADV == XTC__AIO_PREADV &&
                   (int)XTC__OP_PWRITEV == XTC__AIO_PWRITEV,
               "the poller's operations are the probes'");

/* No operation has this result: the backend would not take it. */
#define AIO_REFUSED INT_MIN

struct aio_job {
    const struct xtc__syscalls *sys;
    const struct xtc__io_request *io;
};

XTC_PROBE_SITE static void aio_announce(const struct xtc__request *request, uint32_t len) {
    XTC_PROBE(AIO_SUBMIT, (uintptr_t)request, request->io.op, request->io.fd, len);
    (void)request, (void)len;
}

XTC_PROBE_SITE static int aio_conclude(const struct xtc__request *request) {
    XTC_PROBE(AIO_DONE, (uintptr_t)request, request->io.op, request->io.result);
    return request->io.result;
}

static int aio_run_natively(const char *call, struct xtc__request *request) {
    struct xtc__waiter *waiter = &request->waiter;
    struct xtc_loop *loop = XTC_THREAD(loop);

    request->loop = loop;
    waiter->granted = 0;
    if (xtc__polling_open(call, loop) != XTC_OK || !loop->polling.poller->does_files ||
        xtc__request_submit(request) != 0) {
        return AIO_REFUSED;
    }
    aio_announce(request, request->io.op <= XTC__OP_PWRITE ? request->io.len : 0);
    if (XTC_UNLIKELY(xtc__waiter_wait(waiter, XTC__WHY_AIO, (uintptr_t)request, XTC_NEVER) != 0)) {
        if (!xtc__request_withdraw(request)) {
            xtc__request_outlast(request, XTC__WHY_AIO, (uintptr_t)request);
        } else if (XTC_LOAD(&waiter->granted, ACQUIRE) != XTC__REQUEST_COMPLETED) {
            request->io.result = -ECANCELED;
        }
    }
    return aio_conclude(request);
}

static int aio_run_job(void *arg) {
    const struct aio_job *job = arg;

    return job->sys->transfer(job->io);
}

/* True with the operation's result. False with a negative errno for a call that has its error. */
XTC_NOINLINE static bool aio_run_on_pool(const char *call, const struct xtc__io_request *io,
                                         int *result) {
    struct aio_job job = {xtc__this_syscalls(), io};
    struct xtc__work work = {.fn = aio_run_job, .arg = &job};
    int rc = xtc__work_call(call, &work);

    if (rc == XTC_OK) {
        *result = work.result;
    } else {
        *result = rc == XTC_E_ABORTED ? -ECANCELED : rc == XTC_E_INVAL ? -EINVAL : -EAGAIN;
    }
    return rc == XTC_OK;
}

XTC_COLD static int aio_fail(const char *call, const struct xtc__io_request *io, int errnum) {
    const char *system_call = call + sizeof "xtc_aio_" - 1;

    if (io->op == XTC__OP_FSYNC || io->op == XTC__OP_FDATASYNC) {
        (void)xtc__fail_now(XTC_E_IO, errnum, call, "%s on descriptor %d", system_call, io->fd);
    } else {
        (void)xtc__fail_now(XTC_E_IO, errnum, call, "%s on descriptor %d at offset %" PRId64,
                            system_call, io->fd, io->offset);
    }
    return -errnum;
}

static int aio_run(const char *call, int op, int fd, const void *buf, int64_t len, int64_t offset) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__request request;
    int result = task != NULL ? -ECANCELED : AIO_REFUSED;

    request.io = (struct xtc__io_request){
        .op = op, .fd = fd, .buf = (void *)(uintptr_t)buf, .len = (uint32_t)len, .offset = offset};
    request.waiter.task = task;
    if (XTC_UNLIKELY(offset < 0 || len < 0)) { /* io_uring takes -1 for the file's position */
        return aio_fail(call, &request.io, EINVAL);
    }
    if (task != NULL && xtc__journal_wants(XTC_TAIL_IO)) {
        xtc__journal_add(XTC_TAIL_FILE_START, task->id, 0, fd);
    }
    while (result == -ECANCELED || result == -EINTR) {
        if (XTC_UNLIKELY(xtc__checkpoint(call, task) != XTC_OK)) {
            return -ECANCELED;
        }
        result = aio_run_natively(call, &request);
    }
    /* The last two are a ring's answers for a file that it cannot serve without blocking. */
    if ((result == AIO_REFUSED || result == -EAGAIN || result == -EOPNOTSUPP) &&
        !aio_run_on_pool(call, &request.io, &result)) {
        return result;
    }
    if (task != NULL && xtc__journal_wants(XTC_TAIL_IO)) {
        xtc__journal_add(XTC_TAIL_FILE_DONE, task->id, 0, result);
    }
    if (task != NULL && XTC_UNLIKELY(xtc__kill_is_fatal(task))) {
        (void)xtc__kill_land(call, task);
    }
    return XTC_LIKELY(result >= 0) ? result : aio_fail(call, &request.io, -result);
}

int xtc_aio_pread(int fd, void *buf, uint32_t len, int64_t offset) {
    return aio_run(__func__, XTC__OP_PREAD, fd, buf, len, offset);
}

int xtc_aio_pwrite(int fd, const void *buf, uint32_t len, int64_t offset) {
    return aio_run(__func__, XTC__OP_PWRITE, fd, buf, len, offset);
}

int xtc_aio_preadv(int fd, const struct iovec *iov, int n_iov, int64_t offset) {
    return aio_run(__func__, XTC__OP_PREADV, fd, iov, n_iov, offset);
}

int xtc_aio_pwritev(int fd, const struct iovec *iov, int n_iov, int64_t offset) {
    return aio_run(__func__, XTC__OP_PWRITEV, fd, iov, n_iov, offset);
}

int xtc_aio_fsync(int fd) {
    return aio_run(__func__, XTC__OP_FSYNC, fd, NULL, 0, 0);
}

int xtc_aio_fdatasync(int fd) {
    return aio_run(__func__, XTC__OP_FDATASYNC, fd, NULL, 0, 0);
}
