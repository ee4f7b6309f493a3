/*
 * Streams that are not sockets.
 *
 * A child program stops when it has filled a pipe. So whoever waits for it *absorbs* its other
 * output pipes meanwhile: reads them into their streams' unread bytes. A pipe that another task has
 * read is left to that task, which keeps a slow reader's back-pressure.
 */
#ifndef XTC_STREAM_PIPE_H
#define XTC_STREAM_PIPE_H

#include "xtc/stream/stream.h"

/* These behave as xtc__transfer_receive() and xtc__transfer_send_all(). */
int xtc__pipe_read(struct xtc__stream_call *call, struct iovec room, size_t *n);
int xtc__pipe_write(struct xtc__stream_call *call, const struct iovec *iov, int n_iov, size_t *n);

/* A wait during which pipes are absorbed. */
struct xtc__absorbing_wait {
    const char *call;
    const struct xtc__fd_use *use; /* what is waited for; NULL for only the time */
    uint32_t interest;
    const xtc_stream_t *others; /* two, of which each may be 0 */
    xtc_waits_for_t kind;
    const char *text; /* for inspection; may be NULL */
};

/*
 * Absorbs, and then waits once, as a fiber. XTC_OK means that the caller should try again. Other
 * results are as for xtc__fd_wait().
 */
int xtc__pipe_await(const struct xtc__absorbing_wait *wait, int64_t deadline_ns);

/* Tells a child program's pipe which others to absorb. */
void xtc__pipe_set_others(xtc_stream_t token, xtc_stream_t first, xtc_stream_t second);

/* Closes a stream now if the caller has read its last byte, and else once a reader meets its end.
 */
void xtc__pipe_close_at_end(const char *call, xtc_stream_t token);

#endif
