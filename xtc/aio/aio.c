/* File reads, writes and syncs. They run on the loop's ring if it has one, and else on the pool. */
#include <errno.h>
#include <limits.h>
#include <xtc_aio.h>

#include "probes/probes.h"
#include "xtc/aio/file_call.h"
#include "xtc/blocking/pool.h"
#include "xtc/io/request.h"
#include "xtc/sched/record/recorder.h"

_Static_assert((int)XTC__OP_PREAD == XTC__AIO_PREAD && (int)XTC__OP_PWRITE == XTC__AIO_PWRITE &&
                   (int)XTC__OP_FSYNC == XTC__AIO_FSYNC &&
                   (int)XTC__OP_FDATASYNC == XTC__AIO_FDATASYNC &&
                   (int)XTC__OP_PREADV == XTC__AIO_PREADV &&
                   (int)XTC__OP_PWRITEV == XTC__AIO_PWRITEV,
               "the poller's operations are the probes'");

/* A result that no operation can have. It means that none was made, and the last error is set. */
#define AIO_NOT_RUN INT_MIN

/*
 * How often an operation is submitted to the ring before it goes to the pool. The ring cancels an
 * operation when a run of its loop ends, and a retry then succeeds. But it also cancels one, on
 * every try, if the kernel cannot start a thread for it.
 */
enum { AIO_RING_TRIES = 3 };

struct aio_job {
    const struct xtc__syscalls *sys;
    const struct xtc__io_request *io;
};

XTC_PROBE_SITE static void aio_announce(const struct xtc__request *request, uint32_t len) {
    XTC_PROBE(AIO_SUBMIT, (uintptr_t)request, request->io.op, request->io.fd, len);
    (void)request, (void)len;
}

XTC_PROBE_SITE static void aio_conclude(const struct xtc__request *request, int result) {
    XTC_PROBE(AIO_DONE, (uintptr_t)request, request->io.op, result);
    (void)request, (void)result;
}

static bool aio_is_read(const struct xtc__io_request *io) {
    return io->op == XTC__OP_PREAD || io->op == XTC__OP_PREADV;
}

/*
 * Returns whether this is a write that may raise a signal. Such a write must go to the pool, whose
 * threads block the signal, because the ring would raise it on the loop's thread.
 */
static bool aio_would_signal(const struct xtc__io_request *io) {
    return (io->op == XTC__OP_PWRITE || io->op == XTC__OP_PWRITEV) &&
           xtc__this_syscalls()->write_may_signal(io->fd);
}

/* Submits the request to the loop's ring. Returns false if there is none, or it cannot be used. */
static bool aio_submit(const char *call, struct xtc__request *request) {
    struct xtc_loop *loop = XTC_THREAD(loop);

    request->loop = loop;
    (void)xtc__waiter_init(&request->waiter);
    return xtc__polling_open(call, loop) == XTC_OK && loop->polling.poller->does_files &&
           !aio_would_signal(&request->io) && xtc__request_submit(request) == 0;
}

static bool aio_withdraw(struct xtc__waiter *waiter) {
    return xtc__request_withdraw(XTC_CONTAINER_OF(waiter, struct xtc__request, waiter));
}

/* Waits for the ring, and returns the result. It is -ECANCELED if the operation was not done. */
static int aio_await(struct xtc__request *request) {
    static const struct xtc__wait_ops ops = {.withdraw = aio_withdraw};
    struct xtc__waiter *waiter = &request->waiter;

    waiter->wait = (struct xtc__wait_desc){XTC_WAITS_FILE, &ops, (uintptr_t)request, 0};
    if (XTC_UNLIKELY(xtc__wait(waiter, XTC_NEVER) != XTC_OK) &&
        XTC_LOAD(&waiter->granted, ACQUIRE) != XTC__REQUEST_COMPLETED) {
        return -ECANCELED;
    }
    return request->io.result != -EINTR ? request->io.result : -ECANCELED;
}

static int aio_run_job(void *arg) {
    const struct aio_job *job = arg;

    return job->sys->transfer(job->io);
}

/*
 * Runs the operation on the pool. `announced` is its request if that has fired the aio__submit
 * probe, or else NULL. Returns -ECANCELED if a kill withdrew the operation.
 */
XTC_NOINLINE static int aio_run_on_pool(const char *call, const struct xtc__io_request *io,
                                        const struct xtc__request *announced) {
    struct aio_job job = {xtc__this_syscalls(), io};
    struct xtc__work work = {.fn = aio_run_job, .arg = &job, .aio = announced};
    int rc = xtc__work_call(call, &work);

    return rc == XTC_OK ? work.result : rc == XTC_E_ABORTED ? -ECANCELED : AIO_NOT_RUN;
}

/* Waits for a submitted operation. If the ring does not do it, this retries or uses the pool. */
static int aio_run_on_ring(const char *call, struct xtc__request *request) {
    const struct xtc__io_request *io = &request->io;
    int result = aio_await(request);

    for (int n_tries = 1; XTC_UNLIKELY(result == -ECANCELED); n_tries++) {
        if (xtc__abort_is_due(request->waiter.task)) {
            return result;
        }
        /*
         * A read of a pipe stays on the ring. The pool cannot do it, and it needs no kernel thread.
         */
        if ((n_tries >= AIO_RING_TRIES && !(aio_is_read(io) && xtc__os_is_stream(io->fd))) ||
            !aio_submit(call, request)) {
            break;
        }
        result = aio_await(request);
    }
    /* The ring gives EAGAIN or EOPNOTSUPP for a file that it cannot serve without blocking. */
    if (XTC_UNLIKELY(result == -ECANCELED || result == -EAGAIN || result == -EOPNOTSUPP)) {
        return aio_run_on_pool(call, io, request);
    }
    return result;
}

/* Runs the operation on the ring or the pool, and returns its result. It never acts on a kill. */
static int aio_perform(const char *call, struct xtc__request *request) {
    int result;

    if (request->waiter.task == NULL || !aio_submit(call, request)) {
        return aio_run_on_pool(call, &request->io, NULL);
    }
    aio_announce(request, request->io.op <= XTC__OP_PWRITE ? request->io.len : 0);
    result = aio_run_on_ring(call, request);
    aio_conclude(request, result != AIO_NOT_RUN ? result : -EAGAIN);
    return result;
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
    int result, rc;

    request.io = (struct xtc__io_request){
        .op = op, .fd = fd, .buf = (void *)(uintptr_t)buf, .len = (uint32_t)len, .offset = offset};
    request.waiter.task = task;
    /* io_uring would take an offset of -1 to mean the file's current position. */
    if (XTC_UNLIKELY(offset < 0 || len < 0)) {
        return aio_fail(call, &request.io, EINVAL);
    }
    if (task != NULL && xtc__recorder_wants(XTC_TAIL_IO)) {
        xtc__recorder_add(XTC_TAIL_FILE_START, task->id, 0, fd);
    }
    if (task != NULL && XTC_UNLIKELY(xtc__abort_is_due(task))) {
        result = -ECANCELED;
    } else if (XTC_LIKELY((result = xtc__file_op_begin(fd)) == 0)) {
        result = aio_perform(call, &request);
        xtc__file_op_end(fd);
    }
    if (XTC_UNLIKELY(result == AIO_NOT_RUN)) {
        return task != NULL ? -EAGAIN : -EINVAL;
    }
    if (task != NULL && xtc__recorder_wants(XTC_TAIL_IO)) {
        xtc__recorder_add(XTC_TAIL_FILE_DONE, task->id, 0, result);
    }
    if ((rc = xtc__file_call_end(call, task, result == -ECANCELED)) != XTC_OK) {
        return rc == XTC_E_DEADLINE ? -ETIMEDOUT : -ECANCELED;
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
