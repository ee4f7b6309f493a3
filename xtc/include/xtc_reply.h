/*
 * Replies: waiting for one answer in constant time, however much other mail is queued.
 *
 * xtc_recv_match() reads through the mailbox at each call, and a full mailbox refuses an answer as
 * it does any message. So open a reply, put its token in the request, and wait on the token. The
 * answer does not pass through the mailbox. A process may have any number of replies open.
 */
#ifndef XTC_REPLY_H
#define XTC_REPLY_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A token, which is never 0. */
typedef uint64_t xtc_reply_t;

/*
 * Opens a reply that the calling process expects from the process `from`, though anyone who has the
 * token may answer. If no process in particular will, pass xtc_self(). The reply is dropped when
 * the caller ends.
 */
XTC_API int xtc_reply_open(xtc_pid_t from, xtc_reply_t *out);

/*
 * Answers with a copy of `data`, from any thread. It never waits. If the reply is over (answered,
 * dropped, or either side has ended) the answer is dropped, and that is XTC_OK too.
 */
XTC_API int xtc_reply_send(xtc_reply_t reply, const void *data, size_t size);

/*
 * Waits for the answer, in the process that opened the reply. Release `*msg` with xtc_free(); it is
 * NULL for an empty answer and on any failure. `msg` and `size` may be NULL. XTC_E_NOTFOUND if
 * `from` has ended without an answer. The reply stays open after a timeout (XTC_E_AGAIN), and is
 * used up in every other case.
 */
XTC_API int xtc_reply_wait(xtc_reply_t reply, void **msg, size_t *size, int64_t timeout_ns);

/* Gives up one of the caller's replies. A stale token does nothing. */
XTC_API void xtc_reply_drop(xtc_reply_t reply);

#ifdef __cplusplus
}
#endif

#endif
