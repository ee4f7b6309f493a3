/* Making a stream, handing it on and closing it. */
#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

#include "xtc/io/connect.h"
#include "xtc/stream/layer.h"

enum {
    STREAM_DISCARD_BYTES = 4096,
    STREAM_DISCARDS_MAX = 64, /* at a close that may not wait */
};

/* The longest that a server's connection waits for its client's next byte, and for its close. */
#define STREAM_LINGER_QUIET_NS XTC_SEC
#define STREAM_LINGER_NS (10 * XTC_SEC)

XTC_COLD int xtc__stream_fail_closed(const char *call, xtc_stream_t token) {
    return token >> XTC__TOKEN_TAG_SHIFT == XTC__STREAM_TOKEN_TAG
               ? xtc__fail(XTC_E_CLOSED, call, "the stream was closed, or its owner has ended")
               : xtc__fail(XTC_E_INVAL, call, "this is not a stream");
}

struct xtc__stream *xtc__stream_lock(xtc_stream_t token) {
    struct xtc__stream *stream = token >> XTC__TOKEN_TAG_SHIFT == XTC__STREAM_TOKEN_TAG
                                     ? xtc__slot_find(XTC__SLOTS_STREAMS, sizeof *stream, token)
                                     : NULL;

    xtc__runtime_enter();
    return stream != NULL && xtc__stream_relock(stream, token) ? stream : NULL;
}

/* ---- Closing ---- */

/* A close with input unread resets the connection, which discards what has yet to be sent. */
XTC_NOINLINE static void stream_discard_input(int fd) {
    char bytes[STREAM_DISCARD_BYTES];

    for (int i = 0; i < STREAM_DISCARDS_MAX; i++) {
        if (xtc__this_syscalls()->recv(fd, bytes, sizeof bytes) <= 0) {
            return;
        }
    }
}

/* Other programs may share the flag, as a shell shares its terminal's. */
static void stream_restore_blocking(int fd) {
    xtc__fd_fail_users(fd); /* or one of them might block its loop */
    (void)fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
}

void xtc__stream_close_locked(struct xtc__stream *stream) {
    bool may_reset =
        stream->is_socket && (stream->has_written || stream->layer != NULL) && !stream->has_ended;
    bool was_blocking = stream->was_blocking;
    bool frees_slot = xtc__tie_release(&stream->tie);
    struct xtc__layer *layer = stream->layer;
    char *unread = stream->unread.data;
    int fd = stream->fd;

    stream->live_token = 0;
    XTC_POKE(&stream->writable_token, 0);
    xtc__stream_unlock(stream);
    if (may_reset) {
        xtc__fd_fail_users(fd); /* or a reader might get bytes that follow the discarded ones */
        stream_discard_input(fd);
    } else if (was_blocking) {
        stream_restore_blocking(fd);
    }
    xtc_net_close(fd);
    xtc_free(unread);
    xtc__layer_unref(layer);
    if (frees_slot) {
        xtc__slot_free(XTC__SLOTS_STREAMS, sizeof *stream, stream);
    }
}

/*
 * Has the stream's layer, if any, tell the peer that nothing was cut off. Call it with the stream's
 * lock. It returns as a relock.
 */
static bool stream_finish_layer(struct xtc__stream *stream, int64_t timeout_ns) {
    struct xtc__stream_call call;

    if (XTC_LIKELY(stream->layer == NULL) || XTC_PEEK(&stream->writable_token) == 0) {
        return true;
    }
    xtc__stream_call_enter(&call, "xtc_stream_close", stream, timeout_ns);
    xtc__stream_unlock(stream);
    (void)xtc__layer_finish(&call);
    xtc__stream_call_leave(&call);
    return xtc__stream_relock(stream, call.token);
}

static void stream_on_owners_end(struct xtc__tie *tie) {
    struct xtc__stream *stream = XTC_CONTAINER_OF(tie, struct xtc__stream, tie);
    const struct xtc__task *owner = xtc__current();
    bool is_orderly = owner->exiting == XTC__EXITING_BY_ITSELF && owner->exit_reason == 0;

    if (xtc__stream_relock(stream, XTC_PEEK(&stream->slot.token)) &&
        (!is_orderly || stream_finish_layer(stream, 0))) {
        tie->owner = XTC_PID_NONE;
        xtc__stream_close_locked(stream);
    } else {
        xtc__slot_free(XTC__SLOTS_STREAMS, sizeof *stream, stream);
    }
}

/* Tells the peer that nothing more will come, and discards its input until it closes too. */
XTC_NOINLINE static void stream_linger(struct xtc__stream *stream) {
    int64_t end_ns;
    struct xtc__stream_call call;
    size_t n = 0;

    xtc__stream_call_enter(&call, "xtc_stream_close", stream, 0);
    xtc__stream_unlock(stream);
    (void)xtc__stream_end_writing(&call);
    xtc__stream_call_leave(&call);
    end_ns = xtc__deadline_after(STREAM_LINGER_NS);
    while (xtc__stream_discard(call.token, &n, STREAM_LINGER_QUIET_NS) == XTC_OK && n != 0 &&
           xtc_clock_mono() < end_ns) {
    }
}

/*
 * Input that arrives after a close resets the connection, and bytes that have yet to be sent are
 * lost. A server's client may send more at any time. A TLS server sends its session tickets after
 * the handshake, which matters to a client that only writes.
 */
static bool stream_should_linger(const struct xtc__stream *stream) {
    return stream->has_written && !stream->has_ended &&
           ((stream->lingers && stream->tie.owner != XTC_PID_NONE) ||
            (stream->layer != NULL && !XTC_PEEK(&stream->layer->has_had_input)));
}

/* Call it with the stream's lock, which it releases. It leaves a fiber's last error as it was. */
static void stream_close_gently(struct xtc__stream *stream, bool is_orderly) {
    const struct xtc__task *self = xtc__current_fiber();
    bool may_wait =
        stream->tie.owner == XTC_PID_NONE || (self != NULL && stream->tie.owner == self->id);
    xtc_stream_t token = stream->live_token;
    struct xtc__error before = self != NULL ? self->fiber->error : (struct xtc__error){0};
    bool is_open = !is_orderly || stream_finish_layer(stream, may_wait ? XTC__LAYER_FINISH_NS : 0);

    if (is_open && may_wait && stream_should_linger(stream)) {
        stream_linger(stream);
        is_open = xtc__stream_relock(stream, token);
    }
    if (is_open) {
        xtc__stream_close_locked(stream);
    }
    if (self != NULL) {
        self->fiber->error = before;
    }
}

int xtc_stream_close(xtc_stream_t stream) {
    struct xtc__stream *open = xtc__stream_lock(stream);

    if (open == NULL) {
        return xtc__stream_fail_closed(__func__, stream);
    }
    stream_close_gently(open, true);
    return XTC_OK;
}

void xtc__stream_close_own(xtc_stream_t token) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream != NULL && stream->tie.owner == xtc_self()) {
        stream_close_gently(stream, !xtc_proc_killed(NULL));
    } else if (stream != NULL) {
        xtc__stream_unlock(stream);
    }
}

/* ---- Owners ---- */

static void stream_disown(uint64_t token) {
    (void)xtc_stream_give(token, XTC_PID_NONE);
}

static const struct xtc__tie_ops stream_tie_ops = {stream_on_owners_end, stream_disown};

int xtc_stream_give(xtc_stream_t stream, xtc_pid_t new_owner) {
    struct xtc__stream *open = xtc__stream_lock(stream);
    xtc_pid_t owner;

    if (open == NULL) {
        return xtc__stream_fail_closed(__func__, stream);
    }
    owner = open->tie.owner;
    if (!xtc__tie_release(&open->tie)) {
        xtc__stream_unlock(open);
        return xtc__stream_fail_closed(__func__, stream);
    }
    if (xtc__tie_bind(&open->tie, &stream_tie_ops, new_owner, 0) || new_owner == XTC_PID_NONE) {
        xtc__stream_unlock(open);
        return XTC_OK;
    }
    if (xtc__tie_bind(&open->tie, &stream_tie_ops, owner, 0) || owner == XTC_PID_NONE) {
        xtc__stream_unlock(open);
    } else {
        xtc__stream_close_locked(open); /* the earlier owner has ended meanwhile */
    }
    return xtc__fail_dead(__func__, new_owner);
}

/* ---- Making ---- */

int xtc__stream_make(const char *call, const struct xtc__stream_plan *plan, xtc_stream_t *out) {
    struct xtc__stream *stream;
    struct xtc__fd_use use;
    void *slot = NULL;
    int rc = xtc__fd_use_begin(&use, call, plan->fd);

    if (rc != XTC_OK || (rc = xtc__slot_alloc(XTC__SLOTS_STREAMS, sizeof *stream,
                                              XTC__STREAM_TOKEN_TAG, call, &slot)) != XTC_OK) {
        return rc;
    }
    stream = slot;
    xtc__spin_lock(&stream->lock, XTC__RANK_WAITQ); /* holders of stale tokens may be using it */
    *out = stream->live_token = stream->slot.token;
    XTC_POKE(&stream->writable_token, *out);
    stream->descriptor = use.descriptor;
    stream->fd = use.fd;
    stream->word = use.word;
    XTC_STORE(&stream->layer, NULL, RELEASE); /* pairs with the load in write_stream() */
    stream->unread = (struct xtc__unread){0};
    stream->last_reader = stream->others[0] = stream->others[1] = 0;
    stream->reader = XTC__READER_NONE;
    stream->is_socket = plan->is_socket;
    stream->was_blocking = plan->was_blocking;
    stream->lingers = plan->lingers;
    stream->has_written = stream->is_starved = stream->has_ended = stream->has_told_end = false;
    stream->closes_at_end = stream->has_lost_bytes = false;
    (void)xtc__tie_bind(&stream->tie, &stream_tie_ops, plan->owner, *out);
    xtc__stream_unlock(stream);
    return XTC_OK;
}

int xtc_stream_connect(const char *host, int port, const xtc_tcp_opts_t *opts, int64_t timeout_ns,
                       xtc_stream_t *out) {
    struct xtc__stream_plan plan = {.owner = xtc_self(), .is_socket = true};
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = 0;
    rc = xtc__host_is_path(host)
             ? xtc__unix_connect(__func__, host, timeout_ns, &plan.fd)
             : xtc__tcp_connect(__func__, host, port, opts, timeout_ns, &plan.fd);
    if (rc == XTC_OK && (rc = xtc__stream_make(__func__, &plan, out)) != XTC_OK) {
        xtc_net_close(plan.fd);
    }
    return rc;
}

static bool stream_is_tcp(const struct xtc__fd_use *use) {
    struct xtc__address local;

    return use->sys->get_address(use->fd, false, &local) == 0 &&
           (local.storage.ss_family == AF_INET || local.storage.ss_family == AF_INET6);
}

int xtc_stream_from_fd(int fd, xtc_stream_t *out) {
    struct xtc__stream_plan plan = {.fd = fd, .owner = xtc_self()};
    struct xtc__fd_use use;
    int type, result, rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = 0;
    if ((rc = xtc__fd_use_begin(&use, __func__, fd)) != XTC_OK) {
        return rc;
    }
    type = use.sys->get_type(fd);
    if (type < 0 && type != -ENOTSOCK) {
        return xtc__fd_fail(&use, "getsockopt", -type);
    }
    if (type >= 0 && type != SOCK_STREAM) {
        return xtc__fail(XTC_E_INVAL, __func__, "the socket carries datagrams, and not a stream");
    }
    plan.is_socket = type >= 0;
    /* A terminal that is non-blocking was probably made so by a stream on its other descriptor. */
    plan.was_blocking = !plan.is_socket && ((fcntl(fd, F_GETFL) & O_NONBLOCK) == 0 || isatty(fd));
    if ((result = use.sys->set_nonblocking(fd)) < 0) {
        return xtc__fd_fail(&use, "fcntl", -result);
    }
    if (!plan.is_socket) {
        xtc__quieten_pipe(fd);
    }
    (void)xtc__fd_adopt(__func__, fd, plan.is_socket && stream_is_tcp(&use) ? XTC__FD_TCP : 0);
    if ((rc = xtc__stream_make(__func__, &plan, out)) != XTC_OK && plan.was_blocking) {
        stream_restore_blocking(fd);
    }
    return rc;
}

int xtc_stream_fd(xtc_stream_t stream) {
    struct xtc__stream *open = xtc__stream_lock(stream);
    int fd;

    if (open == NULL) {
        return xtc__stream_fail_closed(__func__, stream);
    }
    fd = open->fd;
    xtc__stream_unlock(open);
    return fd;
}
