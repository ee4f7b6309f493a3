/* scrape.c: serves /metrics, and asks for it once. */
#include <string.h>

#include "check.h"

#define PATIENCE (5 * XTC_SEC)

static void answer(xtc_stream_t client, void *unused) {
    static const char head[] = "HTTP/1.1 200 OK\r\n"
                               "Content-Type: " XTC_METRICS_CONTENT_TYPE "\r\n"
                               "Connection: close\r\n\r\n";
    char request[4096], *text;
    size_t size;

    (void)unused;
    if (xtc_stream_read_until(client, "\r\n\r\n", request, sizeof request, &size, PATIENCE) == 0 &&
        xtc_metrics_text(&text, &size) == XTC_OK) {
        if (xtc_stream_write(client, head, strlen(head), PATIENCE) == XTC_OK) {
            (void)xtc_stream_write(client, text, size, PATIENCE);
        }
        xtc_free(text);
    }
}

static int scrape(void *unused) {
    static const char request[] = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
    xtc_server_t *server;
    xtc_stream_t stream;
    char line[256];
    size_t n;

    (void)unused;
    check(xtc_serve(&(xtc_serve_opts_t){.name = "metrics"}, answer, NULL, &server));
    check(xtc_stream_connect("127.0.0.1", xtc_server_port(server), NULL, PATIENCE, &stream));
    check(xtc_stream_write(stream, request, strlen(request), PATIENCE));
    while (xtc_stream_read_until(stream, "\r\n", line, sizeof line, &n, PATIENCE) == 0 && n > 2) {
        printf("%.*s\n", (int)n - 2, line);
    }
    check(xtc_stream_close(stream));
    return xtc_server_stop(server, PATIENCE);
}

int main(void) {
    return xtc_main(scrape, NULL, NULL);
}
