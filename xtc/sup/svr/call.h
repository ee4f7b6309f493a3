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
#include "xtc/sched/span.h"

/* The values with which a caller's wait is granted, apart from XTC__PROC_ENDED. */
enum xtc__call_outcome {
    XTC__CALL_REPLIED = XTC__PROC_ENDED + 1,
    XTC__CALL_IGNORED,   /* `handle_call` neither answered it nor saved it */
    XTC__CALL_UNHANDLED, /* the server has no `handle_call` */
};

/* The top bits of a call's token. No other token and no address has them. */
enum { XTC__CALL_TOKEN_TAG = 0x2001 };

/*
 * One call. While it is open, the lock of the server's mailbox protects the fields that are not
 * atomic. The debugger scripts in tools/gdb read this struct.
 */
struct xtc__call_record {
    struct xtc__slot slot;
    uint64_t open_token; /* atomic: the slot's token while the call is open, and else 0 */
    xtc_pid_t server;    /* atomic */
    struct xtc__exit_waiter node;
    struct xtc__block *reply;
    bool saved; /* written with the lock held, but inspection reads it without */
    /* These two are set only for a request of kind XTC__BLOCK_SCOPED_CALL. */
    bool is_masked;
    int64_t deadline_ns;
    struct xtc__span *span; /* what the caller has lent, until the server takes it; or NULL */
    /* These two are set only for a reply of xtc_reply_open(). */
    xtc_pid_t owner; /* atomic; XTC_PID_NONE in any other record */
    struct xtc__exit_link in_owner;
};

/* Returns the slot that a handle names, even if it is stale, or NULL if it was never a call. */
static inline struct xtc__call_record *xtc__call_find(const xtc_svr_call_t *handle) {
    uint64_t token = (uintptr_t)handle;

    return XTC_LIKELY(token >> XTC__TOKEN_TAG_SHIFT == XTC__CALL_TOKEN_TAG)
               ? (struct xtc__call_record *)xtc__slot_find(XTC__SLOTS_CALLS,
                                                           sizeof(struct xtc__call_record), token)
               : NULL;
}

/* Makes a call that is not open yet. `self` is the calling fiber, or NULL for a plain thread. */
static inline int xtc__call_make(const char *call, struct xtc__task *self,
                                 struct xtc__call_record **out) {
    void *slot = NULL;
    int rc = xtc__slot_alloc(XTC__SLOTS_CALLS, sizeof **out, XTC__CALL_TOKEN_TAG, call, &slot);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    *out = (struct xtc__call_record *)slot;
    (*out)->node.waiter.task = self;
    (*out)->node.waiter.seam = self == NULL ? XTC_THREAD(seam) : NULL;
    XTC_STORE(&(*out)->node.waiter.granted, 0, RELAXED);
    (*out)->reply = NULL;
    (*out)->saved = false;
    return XTC_OK;
}

/* Opens a call. The caller holds the lock of the server's mailbox. */
static inline void xtc__call_open(struct xtc__call_record *record, struct xtc__proc *server) {
    XTC_STORE(&record->server, server->mailbox.pid, RELEASE);
    XTC_STORE(&record->open_token, record->slot.token, RELEASE);
    xtc__mailbox_add_exit_waiter(&server->mailbox, &record->node.link, NULL);
}

/* Gives an answer, which may be NULL, to the caller's outputs. Without `reply`, it frees it. */
static inline void xtc__call_hand_over(struct xtc__block *answer, void **reply,
                                       size_t *reply_size) {
    if (reply_size != NULL) {
        *reply_size = answer != NULL ? answer->size : 0;
    }
    if (reply != NULL) {
        *reply = answer != NULL ? xtc__block_data(answer) : NULL;
    } else if (answer != NULL) {
        xtc__block_free(answer);
    }
}

/* The operations of a caller's wait. */
bool xtc__call_withdraw(struct xtc__waiter *waiter);
bool xtc__call_describe(const struct xtc__waiter *waiter, xtc_proc_detail_t *out);

/*
 * For a request of kind XTC__BLOCK_SCOPED_CALL: whether its caller still wants the answer. If so,
 * `*deadline_ns` gets the caller's deadline, or XTC_NEVER, and `*has_span` whether it has lent a
 * span.
 */
bool xtc__call_is_wanted(const xtc_svr_call_t *handle, int64_t *deadline_ns, bool *has_span);

/* Takes the span that the caller has lent. Returns NULL if it has none, or the call is over. */
struct xtc__span *xtc__call_take_span(const xtc_svr_call_t *handle);

/*
 * Returns the call that a request names, and reduces `*size` to the size of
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
