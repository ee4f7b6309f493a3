/*
 * Files, without blocking the loop. Each call parks its fiber until it is done, whatever mail
 * arrives. Off a loop it runs in place, and in a stackless task or a timer callback it fails.
 *
 * A kill or a deadline withdraws a call that has not begun and waits for one that has, so buffers
 * may be on the caller's stack. No call raises SIGPIPE or SIGXFSZ: past the limit on a file's size,
 * the errno is EFBIG.
 */
#ifndef XTC_AIO_H
#define XTC_AIO_H

#include <sys/stat.h>
#include <sys/uio.h>
#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * These six alone return as the system calls do: bytes, which may be fewer than asked for, or a
 * NEGATIVE ERRNO. xtc_last_error() has the text. -ECANCELED is a kill of a process that unwinds,
 * -ETIMEDOUT is the caller's deadline, and -EINVAL includes a negative offset. -EAGAIN means that
 * no thread could be started for the call. They are for files that can seek: a write to a pipe or a
 * socket is -ESPIPE, and so is a read except with io_uring.
 *
 * With io_uring, the operations that a loop's fibers make in one batch go to the kernel in one
 * call. Otherwise they run on the blocking pool, as writes also do while RLIMIT_FSIZE is set.
 * O_DIRECT works on both, with its usual alignment.
 */
XTC_API int xtc_aio_pread(int fd, void *buf, uint32_t len, int64_t offset);
XTC_API int xtc_aio_pwrite(int fd, const void *buf, uint32_t len, int64_t offset);
XTC_API int xtc_aio_preadv(int fd, const struct iovec *iov, int n_iov, int64_t offset);
XTC_API int xtc_aio_pwritev(int fd, const struct iovec *iov, int n_iov, int64_t offset);
XTC_API int xtc_aio_fsync(int fd);
XTC_API int xtc_aio_fdatasync(int fd);

/*
 * The rest run on the blocking pool and return XTC_OK or an XTC_E_ code: XTC_E_NOTFOUND for a
 * missing file, XTC_E_RESOURCE at a limit on descriptors, XTC_E_IO for most else. xtc_last_errno()
 * has the system's reason.
 */

/* `flags` and `mode` are open()'s, and O_CLOEXEC is added. On failure `*fd` is -1. */
XTC_API int xtc_aio_open(const char *path, int flags, unsigned mode, int *fd);

/*
 * The calls of this header that are in progress on the file finish first, and later ones fail with
 * EBADF, as do waits on it. The descriptor is closed whatever the result, even if the caller has
 * been killed.
 */
XTC_API int xtc_aio_close(int fd);

XTC_API int xtc_aio_rename(const char *from, const char *to);
XTC_API int xtc_aio_unlink(const char *path);
XTC_API int xtc_aio_mkdir(const char *path, unsigned mode);
XTC_API int xtc_aio_truncate(int fd, int64_t size);
XTC_API int xtc_aio_fstat(int fd, struct stat *out);

/* Makes the creations, renames and removals in the directory `path` durable. */
XTC_API int xtc_aio_sync_dir(const char *path);

#ifdef __cplusplus
}
#endif

#endif
