/* scrape.c: answers one request for /metrics, which the program makes itself. */
#include <string.h>

#include "check.h"

#define PATIENCE (5 * XTC_SEC)

/* Reads up to the empty line that ends an HTTP head, and ends the text there. */
static int read_head(int fd, char *head, size_t cap) {
    for (size_t used = 0, n; used < cap - 1; used += n) {
        char *end;

        if (xtc_net_read(fd, head + used, cap - 1 - used, &n, PATIENCE) != XTC_OK || n == 0) {
            break;
        }
        head[used + n] = '\0';
        if ((end = strstr(head, "\r\n\r\n")) != NULL) {
            *end = '\0';
            return 1;
        }
    }
    return 0;
}

static void answer(void *listener) {
    static const char head[] = "HTTP/1.1 200 OK\r\n"
                               "Content-Type: " XTC_METRICS_CONTENT_TYPE "\r\n"
                               "Connection: close\r\n\r\n";
    char request[4096], *text;
    size_t size;
    int fd;

    check(xtc_net_accept_wait(*(int *)listener, &fd, XTC_FOREVER));
    if (read_head(fd, request, sizeof request) && xtc_metrics_text(&text, &size) == XTC_OK) {
        if (xtc_net_write(fd, head, strlen(head), NULL, PATIENCE) == XTC_OK) {
            (void)xtc_net_write(fd, text, size, NULL, PATIENCE);
        }
        xtc_free(text);
    }
    xtc_net_close(fd);
}

static void scrape(void *port) {
    static const char request[] = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
    char head[4096];
    int fd;

    check(xtc_net_connect("127.0.0.1", *(int *)port, NULL, PATIENCE, &fd));
    check(xtc_net_write(fd, request, strlen(request), NULL, PATIENCE));
    if (read_head(fd, head, sizeof head)) {
        for (char *line = strtok(head, "\r\n"); line != NULL; line = strtok(NULL, "\r\n")) {
            puts(line);
        }
    }
    xtc_net_close(fd);
}

int main(void) {
    xtc_loop_t *loop;
    int listener, port;

    check(xtc_loop_init(&loop));
    check(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    check(xtc_net_local_port(listener, &port));
    check(xtc_proc_spawn(loop, answer, &listener, NULL, NULL));
    check(xtc_proc_spawn(loop, scrape, &port, NULL, NULL));
    check(xtc_loop_run(loop));
    xtc_net_close(listener);
    return xtc_loop_fini(loop);
}
