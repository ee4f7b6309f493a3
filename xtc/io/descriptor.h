/*
 * What the program knows about each descriptor number, so that a close can fail the calls that are
 * using it before the number means something else.
 *
 * A call notes the word of the number's guard (platforms/poller.h), and makes each system call
 * inside that guard. One that waits joins `watches` under the lock, and only with the word
 * unchanged.
 */
#ifndef XTC_IO_DESCRIPTOR_H
#define XTC_IO_DESCRIPTOR_H

#include "xtc/io/request.h"

XTC_BEGIN_DECLS

/* The word: a count of owners, above these bits. */
enum {
    XTC__FD_CHANGING = 1,
    XTC__FD_OURS = 2, /* the library made it, though close() may have ended it since */
    XTC__FD_TCP = 4,
    XTC__FD_LISTENER = 8,
    XTC__FD_DATAGRAMS = 16,
    XTC__FD_NEXT_OWNER = 32,
};

struct xtc__descriptor {
    struct xtc__fd_guard guard;
    xtc__spinlock_t lock;
    int n_readers; /* atomic, and changed under the lock: tasks that wait to read */
    struct xtc__list watches;
    int writer; /* under the lock; see writers.h, as for the next */
    struct xtc__list writers;
};

/* A task or a thread that waits on a descriptor. It is linked through `request.waiter.link`. */
struct xtc__watch {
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

XTC_INLINE bool xtc__fd_was_closed(const struct xtc__fd_use *use) {
    return XTC_LOAD(&use->descriptor->guard.word, SEQ_CST) != use->word;
}

XTC_INLINE void xtc__fd_release(const struct xtc__fd_use *use) {
    xtc__fd_guard_leave(&use->descriptor->guard);
}

/* Keeps it open for one system call. False if it was closed. */
XTC_INLINE bool xtc__fd_hold(const struct xtc__fd_use *use) {
    return xtc__fd_guard_enter(&use->descriptor->guard, use->word);
}

/* False if it was closed. Otherwise a close from now on grants the watch and wakes its waiter. */
bool xtc__fd_join(const struct xtc__fd_use *use, struct xtc__watch *watch);
void xtc__fd_leave(const struct xtc__fd_use *use, struct xtc__watch *watch);

/* The error for that: XTC_E_IO. */
int xtc__fd_fail_closed(const struct xtc__fd_use *use);

/* Records a socket that the library has just made. If that fails, it closes the socket. */
int xtc__fd_adopt(const char *call, int fd, uint32_t flags);

XTC_END_DECLS

#endif
