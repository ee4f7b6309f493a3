/*
 * The input is what a client sends to kv. It must parse the same whole and in pieces, and a server
 * that is sent it must answer, stop cleanly, and start again on the log that it has written.
 */
#include "docs/examples/kv/parser.h"
#include "docs/examples/kv/reply.h"
#include "docs/examples/kv/server.h"
#include "tools/fuzz/kv_simulation.h"

/* Returns the requests as arrays, and then any error. */
static struct kv_buffer parse(struct input input, size_t piece_bytes) {
    struct kv_parser parser = {0};
    struct kv_buffer out = {0};

    while (input.size != 0) {
        const struct input piece = take(&input, piece_bytes);

        kv_buffer_append(&parser.input, piece.data, piece.size);
        kv_parse(&parser);
        for (size_t i = 0; i < parser.n_requests; i++) {
            const struct kv_request request = kv_parser_request(&parser, i);

            kv_reply_array(&out, request.n_args);
            for (size_t j = 0; j < request.n_args; j++) {
                kv_reply_bulk(&out, kv_arg(&request, j));
            }
        }
        kv_parser_discard(&parser);
    }
    kv_buffer_append(&out, parser.error, strlen(parser.error) + 1);
    kv_parser_free(&parser);
    return out;
}

static void serve(struct input input) {
    struct kv_server *server = kv_server_start(&config);
    xtc_stream_t stream;
    char replies[4096];
    size_t n;

    EXPECT(server != NULL);
    EXPECT(xtc_stream_connect(config.host, config.port, NULL, XTC_FOREVER, &stream) == XTC_OK);
    EXPECT(xtc_stream_write(stream, input.data, input.size, XTC_FOREVER) == XTC_OK);
    (void)xtc_stream_shutdown(stream);
    while (xtc_stream_read(stream, replies, sizeof replies, &n, XTC_FOREVER) == XTC_OK && n != 0) {
    }
    EXPECT(xtc_stream_close(stream) == XTC_OK);
    kv_server_stop(server);
    EXPECT(kv_server_join(server));
}

static void check(void *arg) {
    struct input input = *(struct input *)arg;
    const size_t piece_bytes = 1 + take_byte(&input) % 16;
    struct kv_buffer whole = parse(input, SIZE_MAX), in_pieces = parse(input, piece_bytes);

    EXPECT(whole.len == in_pieces.len && memcmp(whole.data, in_pieces.data, whole.len) == 0);
    kv_buffer_free(&whole);
    kv_buffer_free(&in_pieces);
    serve(input);
    serve(take(&input, 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    simulate(check, &(struct input){data, size});
    return 0;
}
