#include "xtc/sup/svr/call.h"

#include <xtc_reply.h>

#include "xtc/proc/send.h"

/* Does what xtc__proc_lock_live() does, with the usual case inline. */
static inline bool call_lock_server(struct xtc__proc *server, xtc_pid_t pid, uint64_t *state) {
    uint64_t seen = XTC_LOAD(&server->task.state, RELAXED);
    uint64_t slowly; /* a separate variable, so that `*state` can stay in a register */
    bool is_live;

    if (XTC_LIKELY((seen & (XTC__STATE_LOCKED | XTC__STATE_MAIL_OPEN)) == XTC__STATE_MAIL_OPEN &&
                   xtc__state_try_lock(&server->task.state, seen))) {
        if (XTC_LIKELY(server->mailbox.pid == pid)) {
            *state = seen;
            return true;
        }
        xtc__proc_unlock(server, seen);
    }
    is_live = xtc__proc_lock_live(server, pid, &slowly);
    *state = slowly;
    return is_live;
}

/* Locks and returns the call's server if the call is still open. Otherwise it returns NULL. */
XTC_INLINE struct xtc__proc *call_lock(struct xtc__call_record *record,
                                       const xtc_svr_call_t *handle, uint64_t *state) {
    struct xtc__proc *server;
    xtc_pid_t pid;

    xtc__runtime_enter();
    if (XTC_LOAD(&record->open_token, ACQUIRE) != (uintptr_t)handle) {
        return NULL;
    }
    /*
     * Acquire: if the slot has been reused and this pid is a later call's, the second load of
     * `open_token` below is sure to see that this call is over.
     */
    pid = XTC_LOAD(&record->server, ACQUIRE);
    server = xtc__proc_find(pid);
    if (XTC_UNLIKELY(server == NULL || !call_lock_server(server, pid, state))) {
        return NULL;
    }
    if (XTC_UNLIKELY(XTC_LOAD(&record->open_token, RELAXED) != (uintptr_t)handle)) {
        xtc__proc_unlock(server, *state);
        return NULL;
    }
    return server;
}

/* Ends an open call and wakes its caller. Call it with the server's lock, which it releases. */
XTC_INLINE void call_settle(struct xtc__call_record *record, struct xtc__proc *server,
                            uint64_t state, enum xtc__call_outcome outcome) {
    struct xtc__wakeup wakeup;

    XTC_STORE(&record->open_token, 0, RELAXED);
    xtc__exit_waiter_remove(&record->node.link);
    wakeup = xtc__waiter_grant(&record->node.waiter, outcome);
    xtc__proc_unlock(server, state);
    xtc__wakeup_send_quickly(wakeup);
}

XTC_INLINE int call_reply(const char *name, xtc_svr_call_t *call, const void *data, size_t size) {
    struct xtc__call_record *record = xtc__call_find(call);
    struct xtc__block *reply = NULL;
    struct xtc__proc *server;
    uint64_t state;

    if (XTC_UNLIKELY(record == NULL || (data == NULL && size != 0))) {
        return xtc__fail(XTC_E_INVAL, name,
                         record == NULL ? "this is not a call" : "the data is NULL");
    }
    if (size != 0) {
        reply = xtc__block_alloc(name, size);
        if (XTC_UNLIKELY(reply == NULL)) {
            return XTC_E_NOMEM;
        }
        xtc__message_copy(reply, data, size);
    }
    server = call_lock(record, call, &state);
    if (XTC_LIKELY(server != NULL)) {
        record->reply = reply;
        call_settle(record, server, state, XTC__CALL_REPLIED);
    } else if (reply != NULL) {
        xtc__block_free(reply);
    }
    return XTC_OK;
}

int xtc_svr_reply(xtc_svr_call_t *call, const void *data, size_t size) {
    return call_reply(__func__, call, data, size);
}

int xtc_reply_send(xtc_reply_t reply, const void *data, size_t size) {
    return call_reply(__func__, (xtc_svr_call_t *)(uintptr_t)reply, data, size);
}

xtc_svr_call_t *xtc_svr_call_save(xtc_svr_call_t *call) {
    struct xtc__call_record *record = xtc__call_find(call);
    struct xtc__proc *server;
    uint64_t state;

    if (record == NULL) {
        (void)xtc__fail(XTC_E_INVAL, __func__, "this is not a call");
        return NULL;
    }
    server = call_lock(record, call, &state);
    if (server != NULL) {
        XTC_POKE(&record->saved, true);
        xtc__proc_unlock(server, state);
    }
    return call;
}

XTC_NOINLINE static void call_refuse_open(struct xtc__call_record *record,
                                          const xtc_svr_call_t *handle,
                                          enum xtc__call_outcome outcome) {
    uint64_t state;
    struct xtc__proc *server = call_lock(record, handle, &state);

    if (server == NULL) {
        return;
    }
    if (record->saved) {
        xtc__proc_unlock(server, state);
    } else {
        call_settle(record, server, state, outcome);
    }
}

void xtc__call_refuse(xtc_svr_call_t *handle, enum xtc__call_outcome outcome) {
    struct xtc__call_record *record =
        xtc__slot_find(XTC__SLOTS_CALLS, sizeof *record, (uintptr_t)handle);

    if (XTC_UNLIKELY(record != NULL &&
                     XTC_LOAD(&record->open_token, RELAXED) == (uintptr_t)handle)) {
        call_refuse_open(record, handle, outcome);
    }
}

bool xtc__call_withdraw(struct xtc__waiter *waiter) {
    /* The call is closed first, so that no reply can settle it after it has left the list. */
    XTC_STORE(&XTC_CONTAINER_OF(waiter, struct xtc__call_record, node.waiter)->open_token, 0,
              RELAXED);
    return xtc__mailbox_withdraw_exit_waiter(waiter);
}

/* Any task may answer a saved call, so inspection does not name its server as a blocker. */
bool xtc__call_describe(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    if (XTC_PEEK(&XTC_CONTAINER_OF(waiter, struct xtc__call_record, node.waiter)->saved)) {
        out->waits_for = XTC_WAITS_DEFERRED;
        out->n_blockers = 0;
    }
    return true;
}

static const struct xtc__wait_ops call_wait_ops = {.withdraw = xtc__call_withdraw,
                                                   .describe = xtc__call_describe};

/*
 * Passes on the caller's deadline and span. A mask with no deadline of its own makes an ordinary
 * call, which only a timeout gives up. Returns false if there is no memory.
 */
static bool call_add_scope(const char *call, struct xtc__call_record *record,
                           struct xtc__block *request, struct xtc__task *self) {
    const struct xtc__span *span = xtc__span_of(self);

    record->deadline_ns = xtc__deadline_in_force(self);
    record->is_masked = xtc__mask_level(self) != 0;
    if (self->scope != XTC__SCOPE_SPAN &&
        (record->deadline_ns != XTC_NEVER || !record->is_masked)) {
        request->kind = XTC__BLOCK_SCOPED_CALL;
    } else if (span != NULL) {
        request->kind = XTC__BLOCK_SPAN_CALL;
    }
    return span == NULL || (record->span = span->ops->lend(call, self)) != NULL;
}

struct xtc__span *xtc__call_take_span(const xtc_svr_call_t *handle) {
    struct xtc__call_record *record = xtc__call_find(handle);
    uint64_t state;
    struct xtc__proc *server = record != NULL ? call_lock(record, handle, &state) : NULL;
    struct xtc__span *span = NULL;

    if (server != NULL) {
        span = record->span;
        record->span = NULL;
        xtc__proc_unlock(server, state);
    }
    return span;
}

bool xtc__call_is_wanted(const xtc_svr_call_t *handle, int64_t *deadline_ns, bool *has_span) {
    struct xtc__call_record *record = xtc__call_find(handle);
    uint64_t state;
    struct xtc__proc *server = record != NULL ? call_lock(record, handle, &state) : NULL;
    bool is_killed;

    if (server == NULL) {
        return false;
    }
    /* The caller cannot leave while the call is open, and may not have seen its kill yet. */
    is_killed =
        !record->is_masked && (XTC_PEEK(&record->node.waiter.task->state) & XTC__STATE_KILLED) != 0;
    *deadline_ns = record->deadline_ns;
    *has_span = record->span != NULL;
    xtc__proc_unlock(server, state);
    return !is_killed && (*deadline_ns == XTC_NEVER || xtc_clock_mono() < *deadline_ns);
}

/* Makes the record, and the message that names it. */
static inline int call_make(const char *call, struct xtc__task *self, const void *req, size_t size,
                            struct xtc__call_record **record, struct xtc__block **request) {
    size_t bytes = size + sizeof(uint64_t);
    int rc = xtc__call_make(call, self, record);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    *request = xtc__block_alloc(call, bytes > size ? bytes : SIZE_MAX);
    if (XTC_UNLIKELY(*request == NULL)) {
        xtc__slot_free(XTC__SLOTS_CALLS, sizeof **record, *record);
        return XTC_E_NOMEM;
    }
    (*request)->kind = XTC__BLOCK_CALL;
    if (self != NULL && XTC_UNLIKELY(self->scope != 0) &&
        !call_add_scope(call, *record, *request, self)) {
        xtc__block_free(*request);
        *request = NULL;
        xtc__slot_free(XTC__SLOTS_CALLS, sizeof **record, *record);
        return XTC_E_NOMEM;
    }
    (*request)->from = xtc__message_sender(self);
    xtc__message_copy(*request, req, size);
    memcpy((char *)xtc__block_data(*request) + size, &(*record)->slot.token, sizeof(uint64_t));
    return XTC_OK;
}

/* Sends as xtc__send_until() does, and takes the time that it needed off the timeout. */
static int call_send_when_room(xtc_pid_t pid, struct xtc__block *request, int64_t *timeout_ns) {
    int64_t deadline_ns = xtc__deadline_after(*timeout_ns);
    int rc = xtc__send_until(pid, request, XTC_WAITS_REPLY, deadline_ns);

    if (deadline_ns != XTC_NEVER) {
        int64_t left_ns = deadline_ns - xtc_clock_mono();

        *timeout_ns = left_ns > 0 ? left_ns : 0;
    }
    return rc;
}

/*
 * Sends or frees the request, and waits for the outcome. Returns the value that was granted, which
 * is above 0, or else a failure of xtc__wait(). The call is closed on return.
 */
static inline int call_exchange(struct xtc__call_record *record, xtc_pid_t pid,
                                struct xtc__block *request, int64_t timeout_ns) {
    struct xtc__proc *server = xtc__proc_find(pid);
    struct xtc__waiter *waiter = &record->node.waiter;
    uint64_t state;
    int rc;

    if (XTC_UNLIKELY(server == NULL || !call_lock_server(server, pid, &state))) {
        xtc__block_free(request);
        return XTC__PROC_ENDED;
    }
    xtc__call_open(record, server);
    if (XTC_LIKELY((state & (XTC__STATE_MAIL_BLOCKED | XTC__STATE_MAIL_WATERMARK)) == 0 &&
                   xtc__mailbox_has_room(&server->mailbox))) {
        rc = xtc__mailbox_deliver(server, state, request);
    } else {
        xtc__proc_unlock(server, state);
        rc = call_send_when_room(pid, request, &timeout_ns);
    }
    waiter->wait = (struct xtc__wait_desc){XTC_WAITS_REPLY, &call_wait_ops, 0, pid};
    if (XTC_LIKELY(rc == XTC_OK)) {
        rc = xtc__wait_quickly(waiter, XTC__WHY_MAILBOX, timeout_ns);
    } else if (!xtc__wait_give_up(waiter)) {
        rc = XTC_OK;
    }
    XTC_STORE(&record->open_token, 0, RELAXED);
    return XTC_LIKELY(rc == XTC_OK) ? (int)XTC_LOAD(&waiter->granted, RELAXED) : rc;
}

XTC_COLD static int call_fail(const char *call, xtc_pid_t pid, int outcome) {
    switch (outcome) {
    case XTC_E_ABORTED:
    case XTC_E_DEADLK:
        return xtc__wait_fail(call, outcome);
    case XTC_E_AGAIN:
        return xtc__fail_with(XTC_E_AGAIN, call, "timed out waiting for server %" PRIu64, pid, 0);
    case XTC__CALL_IGNORED:
        if (xtc__current_fiber() != NULL && xtc__deadline_is_due(xtc__current())) {
            return xtc__wait_fail(call, XTC_E_ABORTED); /* the server met the deadline first */
        }
        return xtc__fail_with(XTC_E_ABORTED, call,
                              "server %" PRIu64 " neither answered the call nor saved it", pid, 0);
    case XTC__CALL_UNHANDLED:
        return xtc__fail_with(XTC_E_NOSYS, call, "server %" PRIu64 " has no handle_call", pid, 0);
    default:
        return xtc__fail_with(XTC_E_NOTFOUND, call, "server %" PRIu64 " has ended", pid, 0);
    }
}

static inline int call_begin(const char *call, struct xtc__task *self, xtc_pid_t pid,
                             const void *req, size_t size) {
    if (XTC_UNLIKELY(pid == XTC_PID_NONE || (req == NULL && size != 0))) {
        return xtc__fail(XTC_E_INVAL, call, "the pid is XTC_PID_NONE, or the request is NULL");
    }
    if (XTC_UNLIKELY(self == NULL)) {
        return XTC_THREAD(loop) == NULL ? XTC_OK : xtc__fail_cannot_wait(call);
    }
    if (XTC_UNLIKELY(self->id == pid)) {
        return xtc__fail(XTC_E_DEADLK, call, "a server cannot call itself");
    }
    return xtc__checkpoint(call, self);
}

int xtc_svr_call(xtc_pid_t pid, const void *req, size_t size, void **reply, size_t *reply_size,
                 int64_t timeout_ns) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__call_record *record = NULL;
    struct xtc__block *request = NULL;
    int rc = call_begin(__func__, self, pid, req, size);

    if (XTC_LIKELY(rc == XTC_OK)) {
        rc = call_make(__func__, self, req, size, &record, &request);
    }
    if (XTC_UNLIKELY(request == NULL)) {
        xtc__call_hand_over(NULL, reply, reply_size);
        return rc;
    }
    rc = call_exchange(record, pid, request, timeout_ns);
    if (XTC_UNLIKELY(record->span != NULL)) {
        record->span->ops->drop(record->span);
        record->span = NULL;
    }
    xtc__call_hand_over(record->reply, reply, reply_size);
    xtc__slot_free(XTC__SLOTS_CALLS, sizeof *record, record);
    return XTC_LIKELY(rc == XTC__CALL_REPLIED) ? XTC_OK : call_fail(__func__, pid, rc);
}

int xtc_svr_cast(xtc_pid_t pid, const void *msg, size_t size) {
    return xtc__send_kind(__func__, pid, XTC__BLOCK_CAST, msg, size);
}
