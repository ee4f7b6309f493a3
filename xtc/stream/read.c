/*
 * Reading from a stream.
 *
 * While a stream has no unread bytes, a read receives straight into the caller's buffer, so an idle
 * stream needs none of its own. Only what that read does not return is copied to the heap. Later
 * reads then go on in that copy, so each byte is copied a bounded number of times, and searched
 * once, however many reads time out before the message is whole.
 */
#include <string.h>

#include "xtc/mem/block.h"
#include "xtc/stream/layer.h"
#include "xtc/stream/pipe.h"

enum { READ_ROOM_MIN = 2048, READ_DISCARD_BYTES = 4096, READ_PEEK_BYTES = 1024 };

/* What a read wants: up to a delimiter if there is one, and else at least `min` bytes. */
struct read_wish {
    const char *delimiter;
    size_t min;
    bool accepts_end; /* the end of the stream is a success */
    bool skips_layer;
    bool only_peeks; /* the bytes stay unread */
    char *buf;
    size_t cap;
};

static size_t read_n_unread(const struct xtc__unread *unread) {
    return unread->end - unread->start;
}

int xtc__unread_make_room(const char *call, struct xtc__unread *unread) {
    size_t count = read_n_unread(unread);
    size_t cap = 2 * (count + READ_ROOM_MIN);
    char *data = unread->data;

    if (unread->cap - unread->end >= READ_ROOM_MIN) {
        return XTC_OK;
    }
    if (cap > unread->cap && (data = xtc__alloc(call, cap)) == NULL) {
        return XTC_E_NOMEM;
    }
    if (count != 0) {
        memmove(data, unread->data + unread->start, count);
    }
    if (data != unread->data) {
        xtc_free(unread->data);
        unread->data = data;
        unread->cap = cap;
    }
    unread->start = 0;
    unread->end = count;
    return XTC_OK;
}

/* Forgets how far earlier reads have searched, unless that was for the same short delimiter. */
static void read_begin_search(struct xtc__unread *unread, const char *delimiter) {
    size_t length = strlen(delimiter);
    uint64_t key = 0;

    if (length <= sizeof key) {
        memcpy(&key, delimiter, length);
    }
    if (key == 0 || key != unread->searched_for) {
        unread->n_searched = 0;
        unread->searched_for = key;
    }
}

/* Returns how many of the unread bytes fulfil the wish, or 0 if they do not yet. */
static size_t read_match(struct xtc__unread *unread, const struct read_wish *wish) {
    size_t count = read_n_unread(unread) < wish->cap ? read_n_unread(unread) : wish->cap;
    const char *first = unread->data + unread->start;
    const char *found;
    size_t length;

    if (wish->delimiter == NULL) {
        return count >= wish->min ? count : 0;
    }
    length = strlen(wish->delimiter);
    if (count < unread->n_searched + length) {
        return 0;
    }
    found = memmem(first + unread->n_searched, count - unread->n_searched, wish->delimiter, length);
    if (found == NULL) {
        unread->n_searched = count - length + 1;
        return 0;
    }
    return (size_t)(found - first) + length;
}

/* Receives until the wish is fulfilled, and sets `*n`. It leaves that 0 at the end of the stream.
 */
static int read_gather(struct xtc__stream_call *call, struct xtc__unread *unread,
                       const struct read_wish *wish, size_t *n) {
    for (bool is_first = true; (*n = read_match(unread, wish)) == 0; is_first = false) {
        int rc = is_first ? XTC_OK : xtc__transfer_pause(&call->fd);
        struct iovec room;
        size_t got = 0;

        if (XTC_UNLIKELY(read_n_unread(unread) >= wish->cap)) {
            return xtc__fail_with(XTC_E_RANGE, call->fd.use.call,
                                  "the delimiter is not in the next %" PRIu64 " bytes", wish->cap,
                                  0);
        }
        if (rc != XTC_OK || (unread->data != wish->buf &&
                             (rc = xtc__unread_make_room(call->fd.use.call, unread)) != XTC_OK)) {
            return rc;
        }
        room = xtc__unread_room(unread);
        if (XTC_UNLIKELY(call->layer != NULL) && !wish->skips_layer) {
            rc = xtc__layer_read(call, room, &got);
        } else {
            rc = XTC_LIKELY(call->is_socket) ? xtc__transfer_receive(&call->fd, &room, 1, &got)
                                             : xtc__pipe_read(call, room, &got);
        }
        unread->end += got;
        if (rc != XTC_OK || got == 0) {
            return rc;
        }
    }
    return XTC_OK;
}

/* Gives the first `n` bytes to the caller, and keeps the rest on the heap. False if that failed. */
static bool read_consume(const char *call, struct xtc__unread *unread, char *buf, size_t n) {
    bool is_in_buf = unread->data == buf;
    size_t n_left = read_n_unread(unread) - n;

    if (!is_in_buf) {
        memcpy(buf, unread->data + unread->start, n);
    }
    unread->start += n;
    unread->n_searched = n != 0 ? 0 : unread->n_searched;
    if (XTC_LIKELY(n_left == 0)) {
        xtc_free(is_in_buf ? NULL : unread->data);
        *unread = (struct xtc__unread){0};
    } else if (is_in_buf) {
        if ((unread->data = xtc__alloc(call, n_left)) == NULL) {
            *unread = (struct xtc__unread){0};
            return false;
        }
        memcpy(unread->data, buf + unread->start, n_left);
        unread->start = 0;
        unread->end = unread->cap = n_left;
    }
    return true;
}

/* Takes the stream's unread bytes. Call it with the stream's lock, which it releases. */
static int read_take_turn(const struct xtc__stream_call *call, struct xtc__unread *unread) {
    struct xtc__stream *stream = call->stream;
    const char *name = call->fd.use.call;

    stream->last_reader = xtc__stream_caller();
    if (!xtc__stream_await_absorber(stream, call->token)) {
        return xtc__stream_fail_closed(name, call->token);
    }
    if (XTC_UNLIKELY(stream->reader != XTC__READER_NONE || stream->has_lost_bytes)) {
        bool is_busy = stream->reader != XTC__READER_NONE;

        xtc__stream_unlock(stream);
        return is_busy ? xtc__fail(XTC_E_INVAL, name, "another read of the stream is in progress")
                       : xtc__fail(XTC_E_NOMEM, name, "there was no memory to keep its input in");
    }
    stream->reader = XTC__READER_CALL;
    *unread = stream->unread;
    stream->unread.data = NULL;
    xtc__stream_unlock(stream);
    return XTC_OK;
}

/* How a read ended, for the stream to remember. */
struct read_outcome {
    bool is_starved, is_at_end, has_lost_bytes;
};

static void read_end_turn(const struct xtc__stream_call *call, const struct xtc__unread *unread,
                          struct read_outcome outcome) {
    struct xtc__stream *stream = call->stream;

    if (XTC_UNLIKELY(!xtc__stream_relock(stream, call->token))) {
        xtc_free(unread->data);
        return;
    }
    stream->reader = XTC__READER_NONE;
    stream->unread = *unread;
    stream->is_starved = outcome.is_starved;
    stream->has_lost_bytes = outcome.has_lost_bytes;
    stream->has_ended |= outcome.is_at_end;
    stream->has_told_end |= outcome.is_at_end && unread->data == NULL;
    if (XTC_UNLIKELY(stream->has_told_end && stream->closes_at_end)) {
        xtc__stream_close_locked(stream);
    } else {
        xtc__stream_unlock(stream);
    }
}

static int read_stream(const char *name, xtc_stream_t token, const struct read_wish *wish,
                       size_t *n, int64_t timeout_ns) {
    struct xtc__stream_call call;
    struct xtc__unread unread = {0};
    struct read_outcome outcome;
    int rc = xtc__stream_call_begin(&call, name, token, timeout_ns);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    if (XTC_UNLIKELY((rc = read_take_turn(&call, &unread)) != XTC_OK)) {
        return xtc__stream_call_end(&call, rc);
    }
    if (unread.data == NULL) {
        unread = (struct xtc__unread){.data = wish->buf, .cap = wish->cap};
    }
    if (wish->delimiter != NULL) {
        read_begin_search(&unread, wish->delimiter);
    }
    rc = wish->cap != 0 ? read_gather(&call, &unread, wish, n) : XTC_OK;
    outcome.is_starved = rc == XTC_E_AGAIN;
    outcome.is_at_end = rc == XTC_OK && *n == 0 && wish->cap != 0;
    if (XTC_UNLIKELY(outcome.is_at_end) && !wish->accepts_end) {
        rc = xtc__fail_with(XTC_E_CLOSED, name,
                            read_n_unread(&unread) == 0 ? "the stream has ended"
                                                        : "the stream ended %" PRIu64
                                                          " bytes into a message",
                            read_n_unread(&unread), 0);
    }
    outcome.has_lost_bytes = !read_consume(name, &unread, wish->buf, wish->only_peeks ? 0 : *n);
    read_end_turn(&call, &unread, outcome);
    return xtc__stream_call_end(&call, rc);
}

int xtc__stream_discard(xtc_stream_t token, size_t *n, int64_t timeout_ns) {
    char bytes[READ_DISCARD_BYTES];
    struct read_wish wish = {
        .min = 1, .accepts_end = true, .skips_layer = true, .buf = bytes, .cap = sizeof bytes};

    return read_stream("xtc_stream_close", token, &wish, n, timeout_ns);
}

XTC_NOINLINE bool xtc__stream_peek(const char *call, xtc_stream_t token, int64_t timeout_ns) {
    char bytes[READ_PEEK_BYTES];
    struct read_wish wish = {.min = 1, .only_peeks = true, .buf = bytes, .cap = sizeof bytes};
    struct xtc__stream *stream = xtc__stream_lock(token);
    bool is_empty = stream != NULL && stream->unread.data == NULL;
    size_t n = 0;

    if (stream != NULL) {
        xtc__stream_unlock(stream);
    }
    return is_empty && read_stream(call, token, &wish, &n, timeout_ns) == XTC_OK;
}

static int read_check(const char *name, const void *buf, size_t cap, size_t *n) {
    if (n == NULL) {
        return xtc__fail(XTC_E_INVAL, name, "the output is NULL");
    }
    *n = 0;
    return buf != NULL && cap != 0 ? XTC_OK
                                   : xtc__fail(XTC_E_INVAL, name, "there is no room to read into");
}

int xtc_stream_read(xtc_stream_t stream, void *buf, size_t cap, size_t *n, int64_t timeout_ns) {
    struct read_wish wish = {.min = 1, .accepts_end = true, .buf = buf, .cap = cap};
    int rc = read_check(__func__, buf, cap, n);

    return rc != XTC_OK ? rc : read_stream(__func__, stream, &wish, n, timeout_ns);
}

int xtc_stream_read_exact(xtc_stream_t stream, void *buf, size_t len, int64_t timeout_ns) {
    char nothing;
    struct read_wish wish = {.min = len, .buf = len != 0 ? buf : &nothing, .cap = len};
    size_t n = 0;

    return wish.buf != NULL ? read_stream(__func__, stream, &wish, &n, timeout_ns)
                            : xtc__fail(XTC_E_INVAL, __func__, "the buffer is NULL");
}

int xtc_stream_read_until(xtc_stream_t stream, const char *delimiter, void *buf, size_t cap,
                          size_t *n, int64_t timeout_ns) {
    struct read_wish wish = {.delimiter = delimiter, .buf = buf, .cap = cap};
    int rc = read_check(__func__, buf, cap, n);

    if (rc == XTC_OK && (delimiter == NULL || delimiter[0] == '\0')) {
        return xtc__fail(XTC_E_INVAL, __func__, "the delimiter is NULL or empty");
    }
    return rc != XTC_OK ? rc : read_stream(__func__, stream, &wish, n, timeout_ns);
}
