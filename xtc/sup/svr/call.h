/*
 * Calls and replies.
 *
 * An open call is a slot that its caller owns, and is among the watchers of the server's mailbox
 * (xtc/proc/mailbox.h), whose lock guards it. The request is a message that ends in the slot's
 * token. Whoever takes the call out of the watchers settles it: a reply, the caller as it gives up,
 * or the mailbox as it closes. So a call fails with its server wherever the request has got to, and
 * a late reply finds only a stale token.
 */
#ifndef XTC_SUP_SVR_CALL_H
#define XTC_SUP_SVR_CALL_H

#include <string.h>
#include <xtc_svr.h>

#include "xtc/proc/proc.h"

XTC_BEGIN_DECLS

/* What a caller is granted, beside XTC__PROC_ENDED. */
enum xtc__call_outcome {
    XTC__CALL_REPLIED = XTC__PROC_ENDED + 1,
    XTC__CALL_IGNORED,
    XTC__CALL_UNHANDLED,
};

/* Splits a message of kind XTC__BLOCK_CALL: `*size` becomes that of the request. */
static inline xtc_svr_call_t *xtc__call_unpack(const void *msg, size_t *size) {
    uint64_t token;

    *size -= sizeof token;
    memcpy(&token, (const char *)msg + *size, sizeof token);
    return (xtc_svr_call_t *)(uintptr_t)token;
}

/* Fails a call, unless it is over or saved. */
void xtc__call_refuse(xtc_svr_call_t *handle, enum xtc__call_outcome outcome);

XTC_END_DECLS

#endif
