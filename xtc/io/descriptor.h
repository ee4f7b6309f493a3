/*
 * What the program knows about each descriptor number, so that a close can fail the calls that are
 * using it before the number means something else.
 *
 * A call notes the word of the number's guard (platforms/poller/poller.h), and makes each system
 * call inside that guard. One that waits joins `watches` under the lock, and only with the word
 * unchanged.
 *
 * A file operation reaches the kernel some time after it is made, and may block, so the guard is no
 * use to it. It is counted instead, and the descriptor stays open until that count is 0.
 */
#ifndef XTC_IO_DESCRIPTOR_H
#define XTC_IO_DESCRIPTOR_H

#include "xtc/io/request.h"
#include "xtc/lock/waitq.h"

XTC_BEGIN_DECLS

/* The word: a count of owners, above these bits. */
enum {
    XTC__FD_CHANGING = 1,
    XTC__FD_OURS = 2, /* the library made it, though close() may have ended it since */
    XTC__FD_TCP = 4,
    XTC__FD_LISTENER = 8,
    XTC__FD_NEXT_OWNER = 16,
};

struct xtc__descriptor {
    struct xtc__fd_pin pin;
    struct xtc__waitq writers; /* see writers.h. Its lock guards all of the fields below. */
    int writer;
    int n_readers; /* tasks that wait to read; it may also be read without the lock */
    struct xtc__list waiters;
    int n_file_ops;
    bool is_closing;            /* a close is waiting for the file operations, or is on the pool */
    struct xtc__waiter *closer; /* waits for them. If NULL, the last of them does the close. */
};

/* A task or a thread that waits on a descriptor. It is linked through `request.waiter.link`. */
struct xtc__fd_waiter {
    struct xtc__request request;
    const struct xtc__doorbell *doorbell; /* a thread's, if it has one */
};

/* One call's use of a descriptor. */
struct xtc__fd_use {
    const char *call;
    const struct xtc__syscalls *sys;
    struct xtc__descriptor *descriptor;
    uint32_t word;
    int fd;
    bool is_writer; /* it has the turn to write (writers.h) */
};

/* Fails, as an error of `call`, for a number that cannot be a descriptor or for want of memory. */
int xtc__fd_use_begin(struct xtc__fd_use *use, const char *call, int fd);

static inline bool xtc__fd_was_closed(const struct xtc__fd_use *use) {
    return XTC_LOAD(&use->descriptor->pin.word, SEQ_CST) != use->word;
}

static inline void xtc__fd_use_unpin(const struct xtc__fd_use *use) {
    xtc__fd_pin_release(&use->descriptor->pin);
}

/* Keeps it open for one system call. False if it was closed. */
static inline bool xtc__fd_use_pin(const struct xtc__fd_use *use) {
    return xtc__fd_pin_acquire(&use->descriptor->pin, use->word);
}

/* False if it was closed. Otherwise a close from now on grants the watch and wakes its waiter. */
bool xtc__fd_join(const struct xtc__fd_use *use, struct xtc__fd_waiter *watch);
void xtc__fd_leave(const struct xtc__fd_use *use, struct xtc__fd_waiter *watch);

/* The error for that: XTC_E_IO. */
int xtc__fd_fail_closed(const struct xtc__fd_use *use);

/* Records a socket that the library has just made. If that fails, it closes the socket. */
int xtc__fd_adopt(const char *call, int fd, uint32_t flags);

/* Keeps `fd` open for a file operation, until the next call. Returns 0 or a negative errno. */
int xtc__file_op_begin(int fd);
void xtc__file_op_end(int fd);

/*
 * Fails the calls that wait on `fd`, refuses new file operations, and waits for those in progress,
 * even if the caller is killed. On 0 the caller calls xtc__file_close_end(), on any thread, and
 * then closes `fd`. -EINPROGRESS means that it could not wait, and the last operation will close
 * `fd`. -EBADF means that another close has begun.
 */
int xtc__file_close_begin(int fd);
void xtc__file_close_end(int fd);

XTC_END_DECLS

#endif
