/*
 * The parts of a read and a write on a socket, for the calls on bare descriptors and on streams.
 * None of them acts on a kill, or sets a last error for XTC_E_AGAIN or XTC_E_ABORTED. Pass their
 * result to xtc__fd_call_end().
 */
#ifndef XTC_IO_TRANSFER_H
#define XTC_IO_TRANSFER_H

#include "xtc/io/fd_wait.h"

int xtc__transfer_check(const char *name, const struct iovec *iov, int n_iov);

/* Receives at least a byte, or 0 at the end. `*n` may count bytes even after a failure. */
int xtc__transfer_receive(struct xtc__fd_call *call, const struct iovec *iov, int n_iov, size_t *n);

/* Sends everything, and adds to `*n` as it goes. The caller must be the writer (writers.h). */
int xtc__transfer_send_all(struct xtc__fd_call *call, const struct iovec *iov, int n_iov,
                           size_t *n);

/*
 * Runs between the parts of a long transfer, to check for a kill or a timeout and to yield. With a
 * fast peer it may never have to wait, and would otherwise hold its loop.
 */
int xtc__transfer_pause(struct xtc__fd_call *call);

#endif
