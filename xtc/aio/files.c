/*
 * The file calls other than reads, writes and syncs of a descriptor, such as open, close and
 * rename. They never use the ring: a fiber runs them on the pool.
 */
#include <errno.h>
#include <fcntl.h>
#include <xtc_aio.h>

#include "xtc/aio/file_call.h"
#include "xtc/blocking/pool.h"
#include "xtc/io/request.h"

enum file_op {
    FILE_OPEN,
    FILE_CLOSE,
    FILE_RENAME,
    FILE_UNLINK,
    FILE_MKDIR,
    FILE_TRUNCATE,
    FILE_FSTAT,
    FILE_SYNC_DIR
};

struct file_job {
    enum file_op op;
    const char *what; /* the system call that ran last */
    const char *path, *new_path;
    int fd, flags;
    unsigned mode;
    int64_t size;
    struct stat *status;
    const struct xtc__syscalls *sys;
};

static int file_sync_dir(struct file_job *job) {
    int fd = job->sys->open(job->path, O_RDONLY | O_DIRECTORY, 0);
    int result = fd;

    if (fd >= 0) {
        job->what = "fsync";
        result = job->sys->transfer(&(struct xtc__io_request){.op = XTC__OP_FSYNC, .fd = fd});
        (void)job->sys->close(fd);
    }
    return result;
}

static int file_run(void *arg) {
    struct file_job *job = arg;

    switch (job->op) {
    case FILE_OPEN:
        return job->fd = job->sys->open(job->path, job->flags, job->mode);
    case FILE_CLOSE:
        xtc__file_close_end(job->fd);
        return job->sys->close(job->fd);
    case FILE_RENAME:
        return job->sys->rename(job->path, job->new_path);
    case FILE_UNLINK:
        return job->sys->unlink(job->path);
    case FILE_MKDIR:
        return job->sys->mkdir(job->path, job->mode);
    case FILE_TRUNCATE:
        return job->sys->truncate(job->fd, job->size);
    case FILE_FSTAT:
        return job->sys->status(job->fd, job->status);
    default:
        return file_sync_dir(job);
    }
}

static int file_fail(const char *call, const struct file_job *job, int errnum) {
    int code = xtc__code_of_errno(errnum);

    if (job->path == NULL) {
        return xtc__fail_now(code, errnum, call, "%s on descriptor %d", job->what, job->fd);
    }
    return xtc__fail_now(code, errnum, call, "%s %s%s%s", job->what, job->path,
                         job->new_path != NULL ? " to " : "",
                         job->new_path != NULL ? job->new_path : "");
}

/* Runs the job with xtc__work_call(). On XTC_OK, `*result` is the system call's result. */
static int file_perform(const char *call, struct file_job *job, int *result) {
    struct xtc__work work = {.fn = file_run, .arg = job, .must_run = job->op == FILE_CLOSE};
    int rc;

    job->sys = xtc__this_syscalls();
    rc = xtc__work_call(call, &work);
    *result = work.result;
    return rc;
}

static int file_conclude(const char *call, const struct file_job *job, int rc, int result) {
    int aborted = xtc__file_call_end(call, xtc__current_fiber(), rc == XTC_E_ABORTED);

    if (aborted != XTC_OK) {
        return aborted;
    }
    return rc != XTC_OK || result >= 0 ? rc : file_fail(call, job, -result);
}

static int file_call_on_fd(const char *call, struct file_job *job) {
    struct xtc__task *task = xtc__current_fiber();
    int result = 0;
    int rc = XTC_OK;

    if (task != NULL && xtc__abort_is_due(task)) {
        rc = XTC_E_ABORTED;
    } else if ((result = xtc__file_op_begin(job->fd)) == 0) {
        rc = file_perform(call, job, &result);
        xtc__file_op_end(job->fd);
    }
    return file_conclude(call, job, rc, result);
}

static int file_call_on_path(const char *call, struct file_job *job) {
    struct xtc__task *task = xtc__current_fiber();
    int result = 0;
    int rc;

    if (job->path == NULL || (job->op == FILE_RENAME && job->new_path == NULL)) {
        return xtc__fail(XTC_E_INVAL, call, "the path is NULL");
    }
    if (task != NULL && (rc = xtc__checkpoint(call, task)) != XTC_OK) {
        return rc;
    }
    rc = file_perform(call, job, &result);
    if (task != NULL && (rc == XTC_E_ABORTED || xtc__kill_is_fatal(task))) {
        if (job->op == FILE_OPEN && rc == XTC_OK && result >= 0) {
            (void)job->sys->close(result);
        }
        return xtc__abort_deliver(call, task);
    }
    return rc != XTC_OK || result >= 0 ? rc : file_fail(call, job, -result);
}

int xtc_aio_open(const char *path, int flags, unsigned mode, int *fd) {
    struct file_job job = {FILE_OPEN, "open", path, .flags = flags, .mode = mode};
    int rc;

    if (fd == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *fd = -1;
    if ((rc = file_call_on_path(__func__, &job)) == XTC_OK) {
        *fd = job.fd;
    }
    return rc;
}

int xtc_aio_close(int fd) {
    struct file_job job = {FILE_CLOSE, "close", .fd = fd};
    int result = xtc__file_close_begin(fd);

    if (result == -EINPROGRESS) {
        result = 0;
    } else if (result == 0 && file_perform(__func__, &job, &result) != XTC_OK) {
        result = file_run(&job); /* blocking the loop is better than leaking the descriptor */
    }
    return file_conclude(__func__, &job, XTC_OK, result);
}

int xtc_aio_rename(const char *from, const char *to) {
    return file_call_on_path(__func__,
                             &(struct file_job){FILE_RENAME, "rename", from, .new_path = to});
}

int xtc_aio_unlink(const char *path) {
    return file_call_on_path(__func__, &(struct file_job){FILE_UNLINK, "unlink", .path = path});
}

int xtc_aio_mkdir(const char *path, unsigned mode) {
    return file_call_on_path(__func__, &(struct file_job){FILE_MKDIR, "mkdir", path, .mode = mode});
}

int xtc_aio_truncate(int fd, int64_t size) {
    if (size < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the size is negative");
    }
    return file_call_on_fd(__func__,
                           &(struct file_job){FILE_TRUNCATE, "ftruncate", .fd = fd, .size = size});
}

int xtc_aio_fstat(int fd, struct stat *out) {
    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    return file_call_on_fd(__func__,
                           &(struct file_job){FILE_FSTAT, "fstat", .fd = fd, .status = out});
}

int xtc_aio_sync_dir(const char *path) {
    return file_call_on_path(__func__, &(struct file_job){FILE_SYNC_DIR, "open", .path = path});
}
