/*
 * Select: waiting for the first of several things, and doing only that one.
 *
 * A case is a plain value that holds no resource. An array of cases may be used again and again.
 */
#ifndef XTC_SELECT_H
#define XTC_SELECT_H

#include <xtc_chan.h>
#include <xtc_future.h>
#include <xtc_io.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XTC_SELECT_CASES_MAX 65536

/* Make one with the functions below; its fields are the library's. A zeroed one is never ready. */
typedef struct xtc_case {
    uint32_t kind;
    uint32_t interest;
    uint64_t object;
    void *item;
} xtc_case_t;

/*
 * An xtc_chan_recv() or an xtc_chan_send(). `*item` is read or written only if the case is carried
 * out. A closed channel is ready, with the result XTC_E_CLOSED, and a NULL one is never ready.
 */
XTC_API xtc_case_t xtc_case_recv(xtc_chan_t *chan, void *item);
XTC_API xtc_case_t xtc_case_send(xtc_chan_t *chan, const void *item);

/* Ready when the calling process has unread mail, which it leaves in the mailbox. */
XTC_API xtc_case_t xtc_case_mail(void);

/*
 * Ready when the descriptor is, for XTC_IO_READABLE, XTC_IO_WRITABLE or either; also at a hang-up
 * or an error. It moves no byte. A negative descriptor is never ready, and one that is closed fails
 * as in xtc_net_wait(). A plain thread checks its descriptors only every few milliseconds.
 */
XTC_API xtc_case_t xtc_case_fd(int fd, uint32_t interest);

/* Ready when the future is. The caller keeps the future. A NULL one is never ready. */
XTC_API xtc_case_t xtc_case_future(xtc_future_t *future);

/*
 * Waits until a case is ready, carries out exactly that one, sets `*which` to its index and returns
 * its result. If several are ready, each is as likely as the others. A select never pairs a send of
 * its own with a receive of its own.
 *
 * XTC_E_AGAIN on a timeout, so a timeout of 0 is the "default" case of other languages. When no
 * case is behind the result, `*which` is `n`. `which` may be NULL. A call that fails has moved no
 * item. XTC_E_RANGE above XTC_SELECT_CASES_MAX. With descriptors, or more than 8 cases, it needs
 * memory.
 */
XTC_API int xtc_select(xtc_case_t *cases, size_t n, size_t *which, int64_t timeout_ns);

#ifdef __cplusplus
}
#endif

#endif
