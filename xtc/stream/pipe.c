#include "xtc/stream/pipe.h"

#include <limits.h>
#include <unistd.h>
#include <xtc_cmd.h>

#include "xtc/base/text.h"
#include "xtc/base/writer.h"
#include "xtc/io/writers.h"

enum { PIPE_OTHERS = 2 };

/* Makes one system call. Returns a byte count, or a negative errno: -EBADF after a close. */
static ssize_t pipe_attempt(const struct xtc__fd_use *use, uint32_t direction, struct iovec piece) {
    struct xtc__write_shield shield;
    ssize_t result;

    if (!xtc__fd_use_pin(use)) {
        return -EBADF;
    }
    /* Another descriptor of the same open file, even in another program, may have cleared the flag.
     */
    (void)use->sys->set_nonblocking(use->fd);
    if (direction == XTC_IO_READABLE) {
        result = read(use->fd, piece.iov_base, piece.iov_len < INT_MAX ? piece.iov_len : INT_MAX);
        result = result < 0 ? -errno : result;
    } else {
        xtc__write_shield_raise(&shield);
        result = write(use->fd, piece.iov_base, piece.iov_len < INT_MAX ? piece.iov_len : INT_MAX);
        result = result < 0 ? -errno : result;
        xtc__write_shield_lower(&shield, result < 0 ? (int)-result : 0);
    }
    xtc__fd_use_unpin(use);
    return result == -EINTR ? -EAGAIN : result;
}

/* ---- Absorbing ---- */

/* Takes the unread bytes of a stream that the caller may absorb. Returns NULL if it may not. */
static struct xtc__stream *pipe_begin_absorbing(const char *call, xtc_stream_t token,
                                                struct xtc__fd_use *use,
                                                struct xtc__unread *unread) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream == NULL || !xtc__stream_await_absorber(stream, token)) {
        return NULL;
    }
    if (stream->reader != XTC__READER_NONE || stream->has_ended ||
        (stream->last_reader != 0 && stream->last_reader != xtc__stream_caller())) {
        xtc__stream_unlock(stream);
        return NULL;
    }
    stream->reader = XTC__READER_ABSORBING;
    *use = xtc__stream_use(stream, call);
    *unread = stream->unread;
    stream->unread.data = NULL;
    xtc__stream_unlock(stream);
    return stream;
}

/* Reads a pipe once. Returns 1 if it should be watched through `*use`, 0 if not, or an error. */
static int pipe_absorb(const char *call, xtc_stream_t token, struct xtc__fd_use *use) {
    struct xtc__unread unread;
    struct xtc__stream *stream = pipe_begin_absorbing(call, token, use, &unread);
    ssize_t result = -EAGAIN;
    char *unwanted = NULL;
    int rc;

    if (stream == NULL) {
        return 0;
    }
    rc = unread.end - unread.start < XTC_CMD_UNREAD_MAX
             ? xtc__unread_make_room(call, &unread)
             : xtc__fail_with(XTC_E_RANGE, call,
                              "the program has written %" PRIu64 " MiB to a pipe that nobody reads",
                              XTC_CMD_UNREAD_MAX >> 20, 0);
    if (rc == XTC_OK) {
        result = pipe_attempt(use, XTC_IO_READABLE, xtc__unread_room(&unread));
        unread.end += result > 0 ? (size_t)result : 0;
    }
    if (unread.start == unread.end) {
        unwanted = unread.data;
        unread = (struct xtc__unread){0};
    }
    if (xtc__stream_relock(stream, token)) {
        stream->reader = XTC__READER_NONE;
        stream->unread = unread;
        stream->is_starved &= result <= 0;
        stream->has_ended = result == 0;
        xtc__stream_unlock(stream);
    } else {
        xtc_free(unread.data);
    }
    xtc_free(unwanted);
    return rc != XTC_OK ? rc : result > 0 || result == -EAGAIN;
}

/* A fiber that waits for the first of several descriptors. Each of those only wakes it. */
struct pipe_waiter {
    struct xtc__waiter waiter;
    const char *text;
    size_t count;
    struct xtc__fd_use uses[PIPE_OTHERS + 1];
    struct xtc__fd_waiter fd_waiters[PIPE_OTHERS + 1];
};

static bool pipe_any_is_ready(const struct xtc__waiter *waiter) {
    const struct pipe_waiter *self = XTC_CONTAINER_OF(waiter, struct pipe_waiter, waiter);
    bool is_ready = false;

    for (size_t i = 0; i < self->count && !is_ready; i++) {
        is_ready = XTC_LOAD(&self->fd_waiters[i].request.waiter.granted, RELAXED) != 0;
    }
    return is_ready;
}

static bool pipe_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    const char *text = XTC_CONTAINER_OF(waiter, struct pipe_waiter, waiter)->text;

    xtc__text_add(out->wait_text, sizeof out->wait_text, text != NULL ? text : "");
    return true;
}

/* Waits for `self->uses[self->count]` too. */
static int pipe_watch(struct pipe_waiter *self, uint32_t interest) {
    int rc = xtc__fd_waiter_begin(&self->uses[self->count], &self->fd_waiters[self->count],
                                  &(struct xtc__io_request){.interest = interest});

    self->count += rc == XTC_OK;
    return rc;
}

int xtc__pipe_await(const struct xtc__absorbing_wait *wait, int64_t deadline_ns) {
    static const struct xtc__wait_ops ops = {.describe = pipe_describe_wait,
                                             .is_ready = pipe_any_is_ready};
    struct pipe_waiter self = {.text = wait->text};
    int rc = XTC_OK;

    (void)xtc__waiter_init(&self.waiter);
    self.waiter.wait = (struct xtc__wait_desc){
        wait->kind, &ops, wait->use != NULL ? (uintptr_t)wait->use->fd : UINTPTR_MAX, 0};
    for (int i = 0; i < PIPE_OTHERS && rc == XTC_OK; i++) {
        rc = pipe_absorb(wait->call, wait->others[i], &self.uses[self.count]);
        if (rc == 1 && (rc = pipe_watch(&self, XTC_IO_READABLE)) == XTC_E_IO &&
            xtc__fd_was_closed(&self.uses[self.count])) {
            rc = XTC_OK;
        }
    }
    if (rc == XTC_OK && wait->use != NULL) {
        self.uses[self.count] = *wait->use;
        rc = pipe_watch(&self, wait->interest);
    }
    if (rc == XTC_OK) {
        rc = xtc_clock_mono() < deadline_ns ? xtc__wait(&self.waiter, deadline_ns) : XTC_E_AGAIN;
    }
    for (size_t i = 0; i < self.count; i++) {
        xtc__fd_waiter_end(&self.uses[i], &self.fd_waiters[i]);
    }
    /* A program that keeps a pipe ready must not hold a kill off. */
    return rc == XTC_OK && xtc__abort_is_due(self.waiter.task) ? XTC_E_ABORTED : rc;
}

void xtc__pipe_set_others(xtc_stream_t token, xtc_stream_t first, xtc_stream_t second) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream != NULL) {
        stream->others[0] = first;
        stream->others[1] = second;
        xtc__stream_unlock(stream);
    }
}

void xtc__pipe_close_at_end(const char *call, xtc_stream_t token) {
    struct xtc__fd_use use;
    struct xtc__stream *stream;

    (void)pipe_absorb(call, token, &use); /* to see whether the end is next */
    stream = xtc__stream_lock(token);
    if (stream != NULL &&
        (stream->has_told_end || (stream->has_ended && stream->unread.data == NULL &&
                                  stream->last_reader == xtc__stream_caller()))) {
        xtc__stream_close_locked(stream);
    } else if (stream != NULL) {
        stream->closes_at_end = true;
        xtc__stream_unlock(stream);
    }
}

/* ---- Reading and writing ---- */

static int pipe_wait(struct xtc__stream_call *call, uint32_t direction) {
    struct xtc__absorbing_wait wait = {.call = call->fd.use.call,
                                       .use = &call->fd.use,
                                       .interest = direction,
                                       .others = call->others,
                                       .kind = XTC_WAITS_FD};
    uint32_t ready;

    if ((call->others[0] == 0 && call->others[1] == 0) || xtc__current_fiber() == NULL) {
        return xtc__has_expired(call->fd.timeout_ns)
                   ? XTC_E_AGAIN
                   : xtc__fd_wait(&call->fd, direction, false, &ready);
    }
    xtc__writers_will_wait(&call->fd.use);
    return xtc__pipe_await(&wait, xtc__fd_call_deadline(&call->fd));
}

/* Reads or writes at least a byte, waiting if need be. */
static int pipe_transfer(struct xtc__stream_call *call, uint32_t direction, struct iovec piece,
                         size_t *n) {
    ssize_t result;
    int rc = XTC_OK;

    /* One more attempt follows a timeout, since the loop may not have seen the latest event. */
    while ((result = pipe_attempt(&call->fd.use, direction, piece)) == -EAGAIN && rc == XTC_OK) {
        if ((rc = pipe_wait(call, direction)) != XTC_OK && rc != XTC_E_AGAIN) {
            return rc;
        }
    }
    if (result < 0) {
        return result == -EAGAIN ? rc
               : xtc__fd_was_closed(&call->fd.use)
                   ? xtc__fd_fail_closed(&call->fd.use)
                   : xtc__fd_fail(&call->fd.use, direction == XTC_IO_READABLE ? "read" : "write",
                                  (int)-result);
    }
    *n = (size_t)result;
    return XTC_OK;
}

int xtc__pipe_read(struct xtc__stream_call *call, struct iovec room, size_t *n) {
    return pipe_transfer(call, XTC_IO_READABLE, room, n);
}

int xtc__pipe_write(struct xtc__stream_call *call, const struct iovec *iov, int n_iov, size_t *n) {
    for (int i = 0; i < n_iov; i++) {
        for (size_t done = 0; done < iov[i].iov_len;) {
            struct iovec rest = {(char *)iov[i].iov_base + done, iov[i].iov_len - done};
            int rc = done != 0 ? xtc__transfer_pause(&call->fd) : XTC_OK;
            size_t written = 0;

            if (rc != XTC_OK ||
                (rc = pipe_transfer(call, XTC_IO_WRITABLE, rest, &written)) != XTC_OK) {
                return rc;
            }
            done += written;
            *n += written;
        }
    }
    return XTC_OK;
}
