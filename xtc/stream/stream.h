/*
 * A stream: a descriptor, its unread bytes and its owner, in a slot.
 *
 * A call holds no reference. Under the lock it checks the token, and copies the descriptor's number
 * and generation (xtc/io/descriptor.h), so a close makes its system calls fail. A read also takes
 * the unread bytes out of the stream, and puts back what is left if the stream is still open.
 */
#ifndef XTC_STREAM_STREAM_H
#define XTC_STREAM_STREAM_H

#include <xtc_stream.h>

#include "xtc/io/transfer.h"
#include "xtc/proc/tie.h"

/* The top bits of a stream's token. No other token and no address has them. */
enum { XTC__STREAM_TOKEN_TAG = 0x2004 };

/* OpenSSL goes pages deep into a stack. A fiber that has waited this long for input sheds them. */
#define XTC__STREAM_IDLE_NS XTC_SEC

/* Bytes that were received and not yet read are those from `start` to `end`. */
struct xtc__unread {
    char *data; /* NULL if there are none */
    size_t start, end, cap;
    /* No delimiter begins in the first `n_searched`. `searched_for` is its bytes, or 0. */
    size_t n_searched;
    uint64_t searched_for;
};

/*
 * Who has taken the unread bytes. *Absorbing* adds to them what has arrived, and never waits. It is
 * done to a child program's pipes (pipe.h), and by a select to a stream with a layer (layer.h).
 */
enum xtc__stream_reader { XTC__READER_NONE, XTC__READER_CALL, XTC__READER_ABSORBING };

/* The lock protects the other fields. */
struct xtc__stream {
    struct xtc__slot slot;
    xtc__spinlock_t lock;
    uint64_t live_token;     /* the slot's token until the close, and then 0 */
    uint64_t writable_token; /* atomic: the same, until the writing side ends */
    struct xtc__tie tie;
    struct xtc__descriptor *descriptor;
    int fd;
    uint32_t word; /* the descriptor's generation */

    struct xtc__layer *layer; /* atomic; or NULL */
    struct xtc__unread unread;
    uint64_t last_reader;   /* a task's token, UINT64_MAX for a thread, or 0 if there was none */
    xtc_stream_t others[2]; /* for a child program's pipe: its other output pipes, or 0 */
    uint8_t reader;         /* an enum xtc__stream_reader */
    bool is_socket;
    bool was_blocking; /* a pipe or terminal whose close must make it so again */
    bool lingers;      /* it is a server's connection */
    bool has_written;
    bool is_starved;    /* the last read wanted more than the unread bytes */
    bool has_ended;     /* the descriptor has given its last byte */
    bool has_told_end;  /* and a reader has been told so */
    bool closes_at_end; /* it closes itself at that moment */
    bool has_lost_bytes;
};

/* A public call on a stream. */
struct xtc__stream_call {
    struct xtc__fd_call fd;
    struct xtc__stream *stream;
    xtc_stream_t token;
    struct xtc__layer *layer; /* a counted reference, or NULL */
    xtc_stream_t others[2];
    bool is_socket;
    int cancel_state; /* a plain thread's, to restore */
};

/* How to make a stream of a descriptor that the library has recorded (xtc__fd_adopt()). */
struct xtc__stream_plan {
    int fd;
    xtc_pid_t owner; /* a live process, or XTC_PID_NONE */
    bool is_socket, was_blocking, lingers;
};

/* If this fails, the descriptor is left open. */
int xtc__stream_make(const char *call, const struct xtc__stream_plan *plan, xtc_stream_t *out);

/* Whether a host is the path of a Unix socket. */
static inline bool xtc__host_is_path(const char *host) {
    return host != NULL && (host[0] == '/' || (host[0] == '.' && host[1] == '/'));
}

/* Returns the stream with its lock held, or NULL if it is closed. */
struct xtc__stream *xtc__stream_lock(xtc_stream_t token);

/* Locks a stream that a call has begun on. Returns false, unlocked, if it has been closed since. */
static inline bool xtc__stream_relock(struct xtc__stream *stream, xtc_stream_t token) {
    xtc__spin_lock(&stream->lock, XTC__RANK_WAITQ);
    if (XTC_LIKELY(stream->live_token == token)) {
        return true;
    }
    xtc__spin_unlock(&stream->lock, XTC__RANK_WAITQ);
    return false;
}

static inline void xtc__stream_unlock(struct xtc__stream *stream) {
    xtc__spin_unlock(&stream->lock, XTC__RANK_WAITQ);
}

/* Spins while another thread absorbs the stream. Call it with the lock. It returns as a relock. */
static inline bool xtc__stream_await_absorber(struct xtc__stream *stream, xtc_stream_t token) {
    for (unsigned turn = 0; XTC_UNLIKELY(stream->reader == XTC__READER_ABSORBING); turn++) {
        xtc__stream_unlock(stream);
        xtc__this_seam()->relax(turn);
        if (!xtc__stream_relock(stream, token)) {
            return false;
        }
    }
    return true;
}

/* Closes a stream without waiting. Call it with the lock, which it releases. */
void xtc__stream_close_locked(struct xtc__stream *stream);

/* Does as xtc_stream_close() if the calling process owns the stream, and otherwise nothing. */
void xtc__stream_close_own(xtc_stream_t token);

/* Sets the last error of `call` for a token that is not of an open stream, and returns its code. */
int xtc__stream_fail_closed(const char *call, xtc_stream_t token);

/* The caller holds the lock. */
static inline struct xtc__fd_use xtc__stream_use(const struct xtc__stream *stream,
                                                 const char *call) {
    return (struct xtc__fd_use){.call = call,
                                .sys = xtc__this_syscalls(),
                                .descriptor = stream->descriptor,
                                .word = stream->word,
                                .fd = stream->fd};
}

/* Names the caller, as `last_reader` does. */
static inline uint64_t xtc__stream_caller(void) {
    const struct xtc__task *task = xtc__current();

    return task != NULL ? task->id : UINT64_MAX;
}

/*
 * Runs a call's checkpoint, and locks the stream. After XTC_OK the caller must unlock it, and later
 * call xtc__stream_call_end(). After a failure it can simply return the result.
 */
int xtc__stream_call_begin(struct xtc__stream_call *call, const char *name, xtc_stream_t token,
                           int64_t timeout_ns);

/* Turns `rc` into the call's result. It may act on a kill, and so end the fiber. */
int xtc__stream_call_end(const struct xtc__stream_call *call, int rc);

/*
 * The same pair for work that has no checkpoint, and never acts on a kill. The first is called with
 * the stream's lock, and keeps it. Its timeout is 0 for a caller that cannot wait.
 */
void xtc__stream_call_enter(struct xtc__stream_call *call, const char *name,
                            struct xtc__stream *stream, int64_t timeout_ns);
void xtc__stream_call_leave(const struct xtc__stream_call *call);

/* Makes later writes fail, and lets the peer read the end. Returns 0 or a negative errno. */
int xtc__stream_end_writing(const struct xtc__stream_call *call);

/* Returns true if the stream had no unread bytes, and some have come in time. They stay unread. */
bool xtc__stream_peek(const char *call, xtc_stream_t token, int64_t timeout_ns);

/* Discards some input, without passing it through a layer. It returns as xtc_stream_read(). */
int xtc__stream_discard(xtc_stream_t token, size_t *n, int64_t timeout_ns);

/* Makes room to receive into, after the unread bytes. XTC_E_NOMEM leaves them as they were. */
int xtc__unread_make_room(const char *call, struct xtc__unread *unread);

static inline struct iovec xtc__unread_room(const struct xtc__unread *unread) {
    return (struct iovec){unread->data + unread->end, unread->cap - unread->end};
}

/* What a select knows of a descriptor or a stream. */
struct xtc__watch {
    struct xtc__fd_use use;
    uint32_t interest;
    uint32_t wakes_on; /* the interest, and XTC_IO_WRITABLE while a layer has bytes to send */
    bool has_unread;   /* it is a stream whose buffer makes it ready */
    bool has_layer;
};

/* Fills in a watch whose `interest` is set. It fails if the stream is closed. */
int xtc__stream_watch(const char *call, xtc_stream_t token, struct xtc__watch *watch);

/*
 * Finds out what a stream with a layer is ready for. Its socket does not tell: bytes may be waiting
 * inside the layer, and those that arrive may hold nothing for a reader. So this decodes them.
 */
int xtc__stream_poll_layer(xtc_stream_t token, struct xtc__watch *watch, uint32_t *ready);

/* Returns XTC_E_CLOSED, as an error of `call`, if a close is behind the failure `rc`; else `rc`. */
int xtc__stream_explain(const char *call, xtc_stream_t token, int rc);

#endif
