/*
 * Servers: processes that keep some state, and handle calls, casts and other mail one at a time,
 * in the order of arrival. Only the library can make a call or a cast: whatever bytes xtc_send()
 * carries, they go to `handle_info`.
 *
 * A cast that was accepted is handled, or else reported: if the server has no callback for it, is
 * killed in the middle of it, or ends with it still queued. A server whose supervisor shuts it down
 * first handles the mail that it has, within the shutdown timeout.
 */
#ifndef XTC_SVR_H
#define XTC_SVR_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_svr xtc_svr_t;

/* A call that awaits its reply. It is a token: it needs no release, and a stale one is harmless. */
typedef struct xtc_svr_call_token xtc_svr_call_t;

/* What a callback returns. Any other value ends the server, with that value as its reason. */
enum {
    XTC_SVR_CONTINUE = 0,
    XTC_SVR_STOP = 1,   /* end with reason 0 */
    XTC_SVR_NOREPLY = 2 /* continue; the call in hand, if any, is answered later */
};

/*
 * Each may be NULL. They run in the server's process and may wait, but cannot hibernate. A receive
 * in one passes over calls and casts, which stay queued. `req` and `msg` last until they return.
 */
typedef struct xtc_svr_callbacks {
    /* Runs first. Mail queues meanwhile. */
    int (*init)(void *state);
    /* Replies, saves the call, or returns XTC_SVR_NOREPLY. */
    int (*handle_call)(void *state, const void *req, size_t size, xtc_svr_call_t *call);
    /* If this is NULL, casts go to `handle_info`. */
    int (*handle_cast)(void *state, const void *msg, size_t size);
    /*
     * All other mail. xtc_down_decode_ex() reads a DOWN or an EXIT from `msg`. If this is NULL, the
     * mail is dropped, and that is reported.
     */
    int (*handle_info)(void *state, const void *msg, size_t size);
    /*
     * Runs as an exit hook, however the server ends, a kill included, provided that `init` let it
     * continue. It may still reply to calls.
     */
    void (*terminate)(void *state, int reason);
    uint64_t reserved[4];
} xtc_svr_callbacks_t;

/* Each field is as in xtc_proc_opts_t. */
typedef struct xtc_svr_opts {
    const char *name;
    size_t mailbox_cap;
    size_t stack_size;
    int migratable;
    int daemon;
    uint64_t reserved[8];
} xtc_svr_opts_t;

/*
 * Spawns a server on `loop`; it does not wait for `init`. The callbacks are copied, and `opts` may
 * be NULL. `*out` is set before the server can run, and must be given to xtc_svr_join() in the end,
 * which may be after the loop is gone. It fails as xtc_proc_spawn() does.
 */
XTC_API int xtc_svr_start(xtc_loop_t *loop, const xtc_svr_callbacks_t *callbacks, void *state,
                          const xtc_svr_opts_t *opts, xtc_svr_t **out);

/*
 * Asks the server to end with reason 0 once it has handled the mail that is queued now; later casts
 * are refused. It does not wait, needs no memory or room, and does nothing the second time or if
 * the server has ended.
 */
XTC_API int xtc_svr_stop(xtc_svr_t *svr);

/*
 * Waits until the server has ended, for whatever reason. Only XTC_OK frees the handle, and no call
 * on it may begin after that. XTC_E_AGAIN on a timeout, XTC_E_DEADLK in the server itself,
 * XTC_E_INVAL if someone else is joining it.
 */
XTC_API int xtc_svr_join(xtc_svr_t *svr, int64_t timeout_ns);

/* XTC_PID_NONE for NULL. */
XTC_API xtc_pid_t xtc_svr_pid(const xtc_svr_t *svr);

typedef struct xtc_svr_spec {
    const xtc_svr_callbacks_t *callbacks;
    void *state;
    uint64_t reserved[4];
} xtc_svr_spec_t;

/*
 * A process function that serves: give it, with an xtc_svr_spec_t as its argument, to a supervisor
 * or to any spawn. The spec and its callbacks are read at each start. A bad spec ends the process
 * with reason XTC_E_INVAL. It calls xtc_sup_ready() once `init` has let it continue, and returns
 * only outside a process.
 */
XTC_API void xtc_svr_main(void *spec);

/*
 * Sends a copy of `req` and waits for the reply, which never passes through the caller's mailbox.
 * The timeout also covers a wait for room in the server's. Release `*reply` with xtc_free(); it is
 * NULL for an empty reply and on any failure. `reply` and `reply_size` may be NULL.
 *
 *   XTC_E_NOTFOUND  the server had ended, or ended before it replied; this comes at once
 *   XTC_E_AGAIN     timed out; a request that was queued is still handled, and its reply dropped
 *   XTC_E_ABORTED   `handle_call` returned XTC_SVR_CONTINUE and had neither replied nor saved
 *   XTC_E_NOSYS     the server has no `handle_call`
 *   XTC_E_DEADLK    the caller is the server
 *
 * The caller's deadline (<xtc_deadline.h>) travels with the call, and `handle_call` runs under it.
 * If that returns XTC_E_DEADLINE, the server goes on. A server skips the request of a caller that
 * has a deadline or is a group's child, if the caller has given up by the time that its turn comes.
 * To spawn a group's child that should outlast the call, do so inside a mask.
 *
 * A process that is no server gets the request, and 8 bytes after it, as plain mail.
 */
XTC_API int xtc_svr_call(xtc_pid_t pid, const void *req, size_t size, void **reply,
                         size_t *reply_size, int64_t timeout_ns);

/*
 * Queues a copy of `msg` for `handle_cast`. It never waits, and fails as xtc_send() does; also with
 * XTC_E_INVAL once the server has been asked to stop or has begun to end. A server's cast to
 * itself is accepted even then, so that it does not fail a callback, and is reported as unhandled.
 */
XTC_API int xtc_svr_cast(xtc_pid_t pid, const void *msg, size_t size);

/*
 * Answers a call with a copy of `data`, from any thread. If the call is over (answered, timed out,
 * or either side has ended) the reply is dropped, and that is XTC_OK too. After XTC_E_NOMEM the
 * call is still open.
 */
XTC_API int xtc_svr_reply(xtc_svr_call_t *call, const void *data, size_t size);

/*
 * Keeps a call open after its `handle_call` returns, and gives the token to reply to. It allocates
 * nothing, so the result is NULL only if `call` is no call.
 */
XTC_API xtc_svr_call_t *xtc_svr_call_save(xtc_svr_call_t *call);

#ifdef __cplusplus
}
#endif

#endif
