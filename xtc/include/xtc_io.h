/*
 * What I/O has in common: readiness bits, the backend, and signals as messages.
 *
 * Each loop waits through the best backend that works: io_uring, else epoll, else poll. It opens
 * that at its first I/O, with up to three descriptors, and closes it when the run ends. To force
 * one, set XTC_IO_BACKEND to uring, epoll or poll before the loop is made; a set-uid program
 * ignores that.
 */
#ifndef XTC_IO_H
#define XTC_IO_H

#include <xtc_loop.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An interest has one or both of the first two. HUP and ERR are reported, asked for or not. */
#define XTC_IO_READABLE 0x01u
#define XTC_IO_WRITABLE 0x02u
#define XTC_IO_HUP 0x04u
#define XTC_IO_ERR 0x08u
/* Only the io__dispatch probe passes these: the end of a run woke the task; a file operation. */
#define XTC_IO_WAKEUP 0x10u
#define XTC_IO_AIO 0x20u

/* "uring", "epoll" or "poll". NULL if the loop is NULL or no backend opens. */
XTC_API const char *xtc_io_backend_name(xtc_loop_t *loop);

/*
 * Writes why the loop is not on io_uring, such as "io_uring_setup: Operation not permitted", or ""
 * if it is. XTC_E_RANGE if the text was cut to fit.
 */
XTC_API int xtc_io_backend_reason(xtc_loop_t *loop, char *buf, size_t cap);

/* The message that a signal becomes. */
typedef struct xtc_signal_msg {
    int signo;
    char tag[12]; /* "xtc_signal" */
} xtc_signal_msg_t;

/*
 * Sends the calling process a message whenever the program gets `signo`, whichever threads exist or
 * block it. Signals that come close together may give one message, and a full mailbox takes one
 * more. Every subscriber gets its own, and subscribing twice is as once.
 *
 * The library handles the signal, with SA_RESTART, until its last subscriber unsubscribes or ends;
 * then the earlier disposition is back, as it is in a forked child. A thread of the library runs
 * meanwhile. XTC_E_INVAL for a signal that cannot be caught, a fault's, the preemption tick's or a
 * running profiler's.
 */
XTC_API int xtc_signal_subscribe(int signo);

/* Messages that are queued stay. XTC_E_NOTFOUND if the caller has not subscribed. */
XTC_API int xtc_signal_unsubscribe(int signo);

/* Reads such a message; `signo` may be NULL. XTC_E_INVAL for any other. */
XTC_API int xtc_signal_decode(const void *msg, size_t size, int *signo);

#ifdef __cplusplus
}
#endif

#endif
