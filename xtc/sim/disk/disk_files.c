/* Open files and directories, and the calls on them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "xtc/sim/disk/disk_state.h"

/* Linux moves no more than this in one call. */
enum { DISK_TRANSFER_MAX = 0x7ffff000 };

/* One read or write. A single buffer is treated as a vector with one part. */
struct disk_job {
    struct xtc__disk_file *file;
    const struct iovec *parts;
    size_t n_parts;
    int64_t offset, count;
    uint64_t digest; /* a hash of the bytes moved so far, for the trace */
};

/* ---- Descriptors ---- */

static struct xtc__disk_file *disk_file_of(struct xtc__sim_fd *fd) {
    return XTC_CONTAINER_OF(fd, struct xtc__disk_file, fd);
}

static uint32_t disk_file_readiness(const struct xtc__sim_fd *fd) {
    (void)fd;
    return XTC__READY_READ | XTC__READY_WRITE;
}

static void disk_file_close(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    struct xtc__disk_file *file = disk_file_of(fd);

    if (file->inode != NULL) {
        xtc__disk_file_detach(sim->disk, file);
    }
    free(file);
}

static void disk_file_describe(const struct xtc__sim_fd *fd, char *text, size_t cap) {
    const struct xtc__disk_inode *inode = ((const struct xtc__disk_file *)fd)->inode;

    (void)snprintf(text, cap, "the file %s",
                   inode != NULL && inode->entry != NULL ? inode->entry->name : "with no name");
}

int xtc__disk_file_new(struct xtc__sim *sim, int flags, struct xtc__disk_file **out) {
    static const struct xtc__sim_fd_ops ops = {
        .readiness = disk_file_readiness, .close = disk_file_close, .describe = disk_file_describe};
    struct xtc__disk_file *file = xtc__sim_alloc(sizeof *file);
    int number = xtc__sim_fd_open(sim, &file->fd, &ops);

    file->flags = flags;
    if (number < 0) {
        free(file);
        file = NULL;
    }
    *out = file;
    return number;
}

void xtc__disk_file_attach(struct xtc__sim_disk *disk, struct xtc__disk_file *file,
                           struct xtc__disk_inode *inode) {
    xtc__list_append(&disk->files, &file->link);
    file->inode = inode;
    inode->n_opens++;
}

void xtc__disk_file_detach(struct xtc__sim_disk *disk, struct xtc__disk_file *file) {
    xtc__list_remove(&file->link);
    file->inode->n_opens--;
    xtc__disk_inode_settle(disk, file->inode);
    file->inode = NULL;
}

/* `access` is O_RDONLY or O_WRONLY. */
static bool disk_file_allows(const struct xtc__disk_file *file, int access) {
    return (file->flags & O_ACCMODE) == access || (file->flags & O_ACCMODE) == O_RDWR;
}

static int disk_file_check(const struct xtc__disk_file *file) {
    return file->inode == NULL ? -EIO : (file->flags & XTC_O_PATH) != 0 ? -EBADF : 0;
}

/* ---- Reading and writing ---- */

/* Checks the vector, and sets `job->count` to its total size. Returns 0 or a negative errno. */
static int disk_job_measure(struct disk_job *job) {
    if (job->n_parts > IOV_MAX || (job->n_parts != 0 && job->parts == NULL)) {
        return job->n_parts > IOV_MAX ? -EINVAL : -EFAULT;
    }
    for (size_t i = 0; i < job->n_parts; i++) {
        size_t len = job->parts[i].iov_len, room = (size_t)(DISK_TRANSFER_MAX - job->count);

        if (len > SSIZE_MAX) {
            return -EINVAL;
        }
        job->count += (int64_t)(len < room ? len : room);
    }
    return job->count > INT64_MAX - job->offset ? -EINVAL : 0;
}

static int64_t disk_job_alignment(const struct disk_job *job) {
    return (job->file->flags & XTC_O_DIRECT) != 0 ? XTC__DISK_SECTOR : 1;
}

static int disk_job_check_buffers(const struct disk_job *job) {
    uint64_t bits = (uint64_t)job->offset;

    for (size_t i = 0; i < job->n_parts; i++) {
        if (job->parts[i].iov_len == 0) {
            continue;
        }
        if (job->parts[i].iov_base == NULL) {
            return -EFAULT;
        }
        bits |= (uintptr_t)job->parts[i].iov_base | job->parts[i].iov_len;
    }
    return bits % (uint64_t)disk_job_alignment(job) != 0 ? -EINVAL : 0;
}

/*
 * Draws a short transfer or one of `errors`, and returns 0 or a negative errno. It reduces
 * `job->count` to the bytes that still move, which may be some even after an error.
 */
static int disk_job_meet_fault(struct xtc__sim *sim, struct disk_job *job, unsigned errors) {
    int64_t unit = disk_job_alignment(job);
    uint64_t n_units = (uint64_t)(job->count / unit);
    unsigned fault = xtc__sim_fault(sim, errors | (n_units > 1 ? XTC_SIM_FAULT_DISK_SHORT : 0));

    if (fault == 0) {
        return 0;
    }
    if (fault == XTC_SIM_FAULT_DISK_SHORT) {
        job->count = unit * (int64_t)(1 + xtc__sim_draw(sim, XTC__SIM_IO, n_units - 1));
        return 0;
    }
    job->count = n_units > 1 && xtc__sim_draw(sim, XTC__SIM_IO, 2) == 0
                     ? unit * (int64_t)xtc__sim_draw(sim, XTC__SIM_IO, n_units)
                     : 0;
    return fault == XTC_SIM_FAULT_DISK_ENOSPC ? -ENOSPC : -EIO;
}

static void disk_job_move(struct xtc__sim *sim, struct disk_job *job, bool writes) {
    struct xtc__disk_contents *contents = &job->file->inode->contents;
    const struct iovec *part = job->parts;

    for (int64_t done = 0; done < job->count; part++) {
        int64_t count = (int64_t)part->iov_len;

        count = count < job->count - done ? count : job->count - done;
        if (count == 0) {
            continue;
        }
        if (writes) {
            xtc__disk_contents_write(sim, contents, job->offset + done, part->iov_base, count);
        } else {
            xtc__disk_contents_read(contents, job->offset + done, part->iov_base, count);
        }
        job->digest = xtc__sim_digest(job->digest, part->iov_base, (size_t)count);
        done += count;
    }
}

static int disk_job_read(struct xtc__sim *sim, struct disk_job *job) {
    int64_t left = job->file->inode->contents.now.size - job->offset;
    int result;

    if (left <= 0) {
        return 0;
    }
    job->count = job->count < left ? job->count : left;
    if ((result = disk_job_check_buffers(job)) != 0 ||
        (result = disk_job_meet_fault(sim, job, XTC_SIM_FAULT_DISK_EIO)) != 0) {
        return result;
    }
    disk_job_move(sim, job, false);
    return (int)job->count;
}

static bool disk_job_fits(const struct xtc__sim_disk *disk, const struct disk_job *job) {
    int64_t cost;

    if (disk->capacity == 0) {
        return true;
    }
    cost = xtc__disk_contents_cost(&job->file->inode->contents, job->offset, job->count);
    return cost == 0 || cost <= disk->capacity - disk->used;
}

static int disk_job_write(struct xtc__sim *sim, struct disk_job *job) {
    struct xtc__disk_contents *contents = &job->file->inode->contents;
    int result;

    if ((job->file->flags & O_APPEND) != 0) {
        job->offset = contents->now.size; /* Linux appends even for pwrite() */
    }
    if (job->count > INT64_MAX - job->offset) {
        return -EFBIG;
    }
    if ((result = disk_job_check_buffers(job)) != 0 || !disk_job_fits(sim->disk, job)) {
        return result != 0 ? result : -ENOSPC;
    }
    result = disk_job_meet_fault(sim, job, XTC_SIM_FAULT_DISK_EIO | XTC_SIM_FAULT_DISK_ENOSPC);
    if (job->count == 0) {
        return result;
    }
    if (job->offset + job->count > contents->now.size) {
        xtc__disk_contents_resize(sim, contents, job->offset + job->count);
    }
    disk_job_move(sim, job, true);
    if (result == 0 && (job->file->flags & (O_SYNC | O_DSYNC)) != 0) {
        xtc__disk_contents_sync_range(contents, job->offset, job->count);
    }
    xtc__disk_inode_modified(sim, job->file->inode);
    return result != 0 ? result : (int)job->count;
}

static int disk_job_run(struct xtc__sim *sim, struct disk_job *job, bool writes, bool is_vector) {
    int result = disk_file_check(job->file);

    if (result != 0 || !disk_file_allows(job->file, writes ? O_WRONLY : O_RDONLY)) {
        return result != 0 ? result : -EBADF;
    }
    if ((result = disk_job_measure(job)) != 0 || (job->count == 0 && is_vector)) {
        return result;
    }
    if (S_ISDIR(job->file->inode->mode)) {
        return -EISDIR;
    }
    if (job->count == 0) {
        return 0;
    }
    return writes ? disk_job_write(sim, job) : disk_job_read(sim, job);
}

static int disk_file_transfer(struct xtc__sim *sim, struct xtc__disk_file *file,
                              const struct xtc__io_request *request) {
    bool writes = request->op == XTC__OP_PWRITE || request->op == XTC__OP_PWRITEV;
    bool is_vector = request->op == XTC__OP_PREADV || request->op == XTC__OP_PWRITEV;
    struct iovec only = {request->buf, request->len};
    struct disk_job job = {.file = file,
                           .parts = is_vector ? request->buf : &only,
                           .n_parts = is_vector ? request->len : 1,
                           .offset = request->offset};
    int result = disk_job_run(sim, &job, writes, is_vector);

    xtc__sim_trace(sim,
                   writes ? "disk: write to file %" PRIu64 " at %" PRIu64 " gives %" PRId64
                          : "disk: read of file %" PRIu64 " at %" PRIu64 " gives %" PRId64,
                   file->fd.serial, (uint64_t)job.offset, (uint64_t)(int64_t)result);
    if (job.digest != 0) {
        xtc__sim_trace(sim, "disk: the digest of %" PRIu64 " bytes is %" PRIx64,
                       (uint64_t)job.count, job.digest, 0);
    }
    return result;
}

/* ---- Syncs, sizes and status ---- */

static int disk_file_sync(struct xtc__sim *sim, const struct xtc__disk_file *file) {
    struct xtc__disk_inode *inode = file->inode;
    int result = disk_file_check(file);

    if (result != 0) {
        return result;
    }
    result = xtc__disk_fault(sim, XTC_SIM_FAULT_DISK_EIO | XTC_SIM_FAULT_DISK_ENOSPC);
    if (result != 0) {
        xtc__disk_contents_fail_sync(&inode->contents);
    } else if (S_ISDIR(inode->mode)) {
        xtc__disk_names_sync(sim->disk, inode);
    } else {
        xtc__disk_contents_sync(&inode->contents);
        xtc__disk_inode_settle(sim->disk, inode);
    }
    return result;
}

int xtc__sim_disk_transfer(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                           const struct xtc__io_request *request) {
    int result;

    if (request->op != XTC__OP_FSYNC && request->op != XTC__OP_FDATASYNC) {
        return disk_file_transfer(sim, disk_file_of(fd), request);
    }
    result = disk_file_sync(sim, disk_file_of(fd));
    xtc__sim_trace(sim, "disk: sync of file %" PRIu64 " gives %" PRId64, fd->serial,
                   (uint64_t)(int64_t)result, 0);
    return result;
}

int xtc__sim_disk_truncate(struct xtc__sim *sim, struct xtc__sim_fd *fd, int64_t size) {
    const struct xtc__disk_file *file = disk_file_of(fd);
    int result = disk_file_check(file);

    if (result == 0 && !disk_file_allows(file, O_WRONLY)) {
        result = -EINVAL;
    }
    if (result == 0 && (result = xtc__disk_fault(sim, XTC_SIM_FAULT_DISK_EIO)) == 0) {
        xtc__disk_contents_resize(sim, &file->inode->contents, size);
        xtc__disk_inode_modified(sim, file->inode);
    }
    xtc__sim_trace(sim, "disk: truncate of file %" PRIu64 " to %" PRIu64 " gives %" PRId64,
                   fd->serial, (uint64_t)size, (uint64_t)(int64_t)result);
    return result;
}

static struct stat disk_status_of(const struct xtc__disk_inode *inode) {
    bool is_directory = S_ISDIR(inode->mode);
    bool has_name = inode->entry != NULL || inode->parent == NULL;
    int64_t used = is_directory ? XTC__DISK_PAGE : inode->contents.used;
    int64_t age_ns = inode->modified_ns - XTC__SIM_START_NS;
    struct timespec modified = {XTC__SIM_START_REAL_SEC + age_ns / XTC_SEC, age_ns % XTC_SEC};
    size_t n_links = is_directory ? 2 + inode->n_subdirectories : 1;

    return (struct stat){
        .st_dev = 1,
        .st_ino = inode->number,
        .st_mode = inode->mode,
        .st_nlink = has_name ? n_links : 0,
        .st_size = is_directory ? XTC__DISK_PAGE : inode->contents.now.size,
        .st_blksize = XTC__DISK_PAGE,
        .st_blocks = (used + XTC__DISK_PAGE - 1) / XTC__DISK_PAGE * (XTC__DISK_PAGE / 512),
        .XTC_STAT_TIME(a) = modified,
        .XTC_STAT_TIME(m) = modified,
        .XTC_STAT_TIME(c) = modified,
    };
}

int xtc__sim_disk_status(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct stat *out) {
    const struct xtc__disk_inode *inode = disk_file_of(fd)->inode;

    if (inode != NULL) {
        *out = disk_status_of(inode);
    }
    xtc__sim_trace(sim, "disk: fstat of file %" PRIu64 " gives %" PRId64, fd->serial,
                   (uint64_t)(inode != NULL ? out->st_size : -EIO), 0);
    return inode != NULL ? 0 : -EIO;
}
