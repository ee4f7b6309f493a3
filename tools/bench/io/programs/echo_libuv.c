/* An echo server on libuv. All connections share a buffer, and only a short write allocates. */
#include <signal.h>
#include <uv.h>

#include "support.h"

struct pending_write {
    uv_write_t request;
    char bytes[];
};

static void check(int rc) {
    if (rc < 0) {
        fail("libuv", uv_strerror(rc));
    }
}

static void on_close(uv_handle_t *handle) {
    free(handle);
}

static void on_written(uv_write_t *request, int status) {
    (void)status; /* the next read fails too, and closes */
    free(request);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out) {
    static char buffer[ECHO_BUFFER_BYTES];
    (void)handle;
    (void)suggested;
    *out = uv_buf_init(buffer, sizeof buffer);
}

static void write_later(uv_stream_t *stream, const char *bytes, size_t n) {
    struct pending_write *pending = malloc(sizeof *pending + n);
    require(pending != NULL, "malloc");
    uv_buf_t rest = uv_buf_init(memcpy(pending->bytes, bytes, n), (unsigned)n);
    if (uv_write(&pending->request, stream, &rest, 1, on_written) < 0) {
        free(pending);
    }
}

static void on_read(uv_stream_t *stream, ssize_t n, const uv_buf_t *buffer) {
    if (n < 0) {
        uv_close((uv_handle_t *)stream, on_close);
    } else if (n > 0) {
        uv_buf_t reply = uv_buf_init(buffer->base, (unsigned)n);
        int result = uv_try_write(stream, &reply, 1);
        ssize_t written = result < 0 ? 0 : result;
        if (written < n) {
            write_later(stream, buffer->base + written, (size_t)(n - written));
        }
    }
}

static void on_connection(uv_stream_t *listener, int status) {
    uv_tcp_t *client = malloc(sizeof *client);
    require(client != NULL, "malloc");
    check(status);
    check(uv_tcp_init(listener->loop, client));
    check(uv_accept(listener, (uv_stream_t *)client));
    check(uv_tcp_nodelay(client, 1));
    check(uv_read_start((uv_stream_t *)client, lend_buffer, on_read));
}

int main(void) {
    uv_tcp_t listener;
    struct sockaddr_in address;
    int length = sizeof address;

    (void)signal(SIGPIPE, SIG_IGN);
    check(uv_tcp_init(uv_default_loop(), &listener));
    check(uv_ip4_addr("127.0.0.1", 0, &address));
    check(uv_tcp_bind(&listener, (struct sockaddr *)&address, 0));
    check(uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection));
    check(uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &length));
    printf("127.0.0.1:%d\n", ntohs(address.sin_port));
    (void)fflush(stdout);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
