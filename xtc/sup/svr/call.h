/*
 * Calls to a server, and their replies.
 *
 * An open call is a slot that its caller owns. It is in the list of exit waiters of the server's
 * mailbox (xtc/proc/mailbox.h), and the mailbox's lock protects it. The request is a message that
 * ends with the slot's token. Whoever takes the call out of that list decides its outcome: a reply,
 * the caller when it gives up, or the mailbox when it closes. So a call fails when its server ends,
 * wherever the request is by then, and a late reply finds only a stale token.
 */
#ifndef XTC_SUP_SVR_CALL_H
#define XTC_SUP_SVR_CALL_H

#include <string.h>
#include <xtc_svr.h>

#include "xtc/proc/proc.h"

/* The values with which a caller's wait is granted, apart from XTC__PROC_ENDED. */
enum xtc__call_outcome {
    XTC__CALL_REPLIED = XTC__PROC_ENDED + 1,
    XTC__CALL_IGNORED,   /* `handle_call` neither answered it nor saved it */
    XTC__CALL_UNHANDLED, /* the server has no `handle_call` */
};

/*
 * Returns the call that a message of kind XTC__BLOCK_CALL names, and reduces `*size` to the size of
 * the request alone.
 */
static inline xtc_svr_call_t *xtc__call_unpack(const void *msg, size_t *size) {
    uint64_t token;

    *size -= sizeof token;
    memcpy(&token, (const char *)msg + *size, sizeof token);
    return (xtc_svr_call_t *)(uintptr_t)token;
}

/* Fails a call with `outcome`, unless it is over or has been saved by xtc_svr_call_save(). */
void xtc__call_refuse(xtc_svr_call_t *handle, enum xtc__call_outcome outcome);

#endif
