/*
 * A table with a record for each descriptor number. It lets a close fail the calls that are using a
 * descriptor, before the system gives its number to another file.
 *
 * Each record has a *pin* (platforms/poller/poller.h), whose word changes whenever the library
 * closes or creates a descriptor with that number. A call notes the word when it begins. It holds
 * the pin during each system call that moves data, and that fails if the word has changed. A call
 * that has to wait joins `waiters` with the record's lock held, again only if the word is
 * unchanged.
 *
 * A file operation cannot use the pin, since it reaches the kernel some time after it is made, and
 * may block. File operations are counted instead, and the descriptor stays open until the count is
 * 0.
 */
#ifndef XTC_IO_DESCRIPTOR_H
#define XTC_IO_DESCRIPTOR_H

#include "xtc/io/request.h"
#include "xtc/lock/waitq.h"

XTC_BEGIN_DECLS

/* The pin's word has these flags in its low bits, and a generation count above them. */
enum {
    XTC__FD_CHANGING = 1, /* the number is being closed or adopted; new calls wait for that */
    XTC__FD_OURS = 2,     /* the library made it, though a plain close() may have closed it since */
    XTC__FD_TCP = 4,
    XTC__FD_LISTENER = 8,
    XTC__FD_NEXT_OWNER = 16, /* one step of the generation count */
};

/* Neighbouring numbers are used on different loops, so records share no cache line. */
struct XTC_CACHE_ALIGNED xtc__descriptor {
    struct xtc__fd_pin pin;
    struct xtc__waitq writers; /* see writers.h; its lock protects all the fields below */
    int writer;                /* what the present writer is doing, if there is one (writers.c) */
    int n_readers; /* the waiters that want to read; it may also be read without the lock */
    struct xtc__list waiters;
    int n_file_ops;
    bool is_closing; /* a close is waiting for the file operations, or is on the pool */
    /* The close that waits for the file operations. If NULL, the last of them does the close. */
    struct xtc__waiter *closer;
};

/* A task or a thread that waits on a descriptor. It is linked through `request.waiter.link`. */
struct xtc__fd_waiter {
    struct xtc__request request;
    const struct xtc__doorbell *doorbell; /* how a close wakes a plain thread; may be NULL */
};

/* One call's use of a descriptor. */
struct xtc__fd_use {
    const char *call;
    const struct xtc__syscalls *sys;
    struct xtc__descriptor *descriptor;
    uint32_t word; /* the pin's word when the call began */
    int fd;
    bool is_writer; /* it has the turn to write (writers.h) */
};

/*
 * Begins a call's use of `fd`. It fails, and sets the last error of `call`, if the number cannot be
 * a descriptor or there is no memory.
 */
int xtc__fd_use_begin(struct xtc__fd_use *use, const char *call, int fd);

static inline bool xtc__fd_was_closed(const struct xtc__fd_use *use) {
    return XTC_LOAD(&use->descriptor->pin.word, SEQ_CST) != use->word;
}

static inline void xtc__fd_use_unpin(const struct xtc__fd_use *use) {
    xtc__fd_pin_release(&use->descriptor->pin);
}

/*
 * Keeps the descriptor open for one system call, which must not block. Returns false if it has been
 * closed since the use began.
 */
static inline bool xtc__fd_use_pin(const struct xtc__fd_use *use) {
    return xtc__fd_pin_acquire(&use->descriptor->pin, use->word);
}

/*
 * Adds a waiter to the descriptor, so that a close will wake it. Returns false, and does not add
 * it, if the descriptor has already been closed. After a true result, call xtc__fd_leave().
 */
bool xtc__fd_join(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter);
void xtc__fd_leave(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter);

/* Sets the last error for a descriptor that was closed during the call, and returns XTC_E_IO. */
int xtc__fd_fail_closed(const struct xtc__fd_use *use);

/* Records a socket that the library has just made. If that fails, it closes the socket. */
int xtc__fd_adopt(const char *call, int fd, uint32_t flags);

/* Fails the calls that are using `fd`, as a close does, but leaves it open. */
void xtc__fd_fail_users(int fd);

/* Keeps `fd` open for a file operation, until xtc__file_op_end(). Returns 0 or a negative errno. */
int xtc__file_op_begin(int fd);
void xtc__file_op_end(int fd);

/*
 * Begins to close a file. It fails the calls that wait on `fd`, refuses new file operations, and
 * waits uninterruptibly for those in progress.
 *
 * After a result of 0, the caller must call xtc__file_close_end(), on any thread, and then close
 * `fd`. -EINPROGRESS means that it could not wait, and that the last operation will close `fd`.
 * -EBADF means that another close has already begun.
 */
int xtc__file_close_begin(int fd);
void xtc__file_close_end(int fd);

XTC_END_DECLS

#endif
