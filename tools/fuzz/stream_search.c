/*
 * The input is a series of writes to a socket and reads from its stream. Each read must do what a
 * plain search of the bytes that are still unread would.
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <xtc.h>

#include "tools/fuzz/fuzz.h"

enum { UNREAD_MAX = 32 << 10, WRITES_MAX = 64, DELIMITER_MAX = 12 };

static struct model {
    char unread[UNREAD_MAX];
    size_t count;
    int n_writes;
    bool has_ended;
} model;

/* Writes a piece up to 32 times over, so that a short input can outgrow the stream's buffers. */
static void write_piece(int fd, struct input *input) {
    const struct input piece = take_piece(input);
    const size_t before = model.count;

    if (model.has_ended || model.n_writes++ >= WRITES_MAX) {
        return;
    }
    for (int n = 1 + take_byte(input) % 32; n > 0 && model.count + piece.size <= UNREAD_MAX; n--) {
        memcpy(model.unread + model.count, piece.data, piece.size);
        model.count += piece.size;
    }
    EXPECT(write(fd, model.unread + before, model.count - before) ==
           (ssize_t)(model.count - before));
}

static void expect_taken(const char *buf, size_t n) {
    EXPECT(n <= model.count && memcmp(buf, model.unread, n) == 0);
    model.count -= n;
    memmove(model.unread, model.unread + n, model.count);
}

static int result_when_short(void) {
    return model.has_ended ? XTC_E_CLOSED : XTC_E_AGAIN;
}

static void read_until(xtc_stream_t stream, char *buf, size_t cap, struct input text) {
    char delimiter[DELIMITER_MAX + 1] = "";
    size_t n, length, end = 0;
    int rc;

    memcpy(delimiter, text.data, text.size);
    length = strlen(delimiter);
    for (size_t at = length; end == 0 && at <= model.count && at <= cap; at++) {
        end = memcmp(model.unread + at - length, delimiter, length) == 0 ? at : 0;
    }
    rc = xtc_stream_read_until(stream, delimiter, buf, cap, &n, 0);
    if (length == 0) {
        EXPECT(rc == XTC_E_INVAL);
    } else if (end != 0) {
        EXPECT(rc == XTC_OK && n == end);
        expect_taken(buf, n);
    } else {
        EXPECT(n == 0 && rc == (model.count >= cap ? XTC_E_RANGE : result_when_short()));
    }
}

static void read_something(xtc_stream_t stream, uint8_t op, struct input *input) {
    const size_t cap = (1 + (size_t)take_byte(input)) << (op >> 5);
    char *buf = malloc(cap); /* of exactly that size, for ASan */
    size_t n;
    int rc;

    if (op % 8 == 3) {
        rc = xtc_stream_read_exact(stream, buf, cap, 0);
        EXPECT(rc == (model.count >= cap ? XTC_OK : result_when_short()));
        expect_taken(buf, rc == XTC_OK ? cap : 0);
    } else if (op % 8 == 4) {
        rc = xtc_stream_read(stream, buf, cap, &n, 0);
        EXPECT(rc == (model.count != 0 || model.has_ended ? XTC_OK : XTC_E_AGAIN));
        EXPECT(n <= cap && (n != 0) == (model.count != 0));
        expect_taken(buf, n);
    } else {
        const size_t length = 1 + take_byte(input) % DELIMITER_MAX;

        read_until(stream, buf, cap, take(input, length));
    }
    free(buf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct input input = {data, size};
    xtc_stream_t stream;
    int ends[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    EXPECT(xtc_stream_from_fd(ends[0], &stream) == XTC_OK);
    model.count = model.n_writes = 0;
    model.has_ended = false;
    while (input.size != 0) {
        const uint8_t op = take_byte(&input);

        if (op == UINT8_MAX) {
            model.has_ended = shutdown(ends[1], SHUT_WR) == 0;
        } else if (op % 8 < 3) {
            write_piece(ends[1], &input);
        } else {
            read_something(stream, op, &input);
        }
    }
    EXPECT(xtc_stream_close(stream) == XTC_OK && close(ends[1]) == 0);
    return 0;
}
