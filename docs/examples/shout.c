/* shout.c: a server that answers each line in capitals, and two clients at once. */
#include <ctype.h>
#include <string.h>

#include "check.h"

static xtc_server_t *server;

static void shout(xtc_stream_t client, void *unused) {
    char line[512];
    size_t n;

    (void)unused;
    while (xtc_stream_read_until(client, "\n", line, sizeof line, &n, 60 * XTC_SEC) == XTC_OK) {
        for (size_t i = 0; i < n; i++) {
            line[i] = (char)toupper((unsigned char)line[i]);
        }
        if (xtc_stream_write(client, line, n, 10 * XTC_SEC) != XTC_OK) {
            break;
        }
    }
}

static int ask(void *line) {
    xtc_stream_t stream;

    check(xtc_stream_connect("127.0.0.1", xtc_server_port(server), NULL, 5 * XTC_SEC, &stream));
    check(xtc_stream_write(stream, line, strlen(line), 5 * XTC_SEC));
    return xtc_stream_read_exact(stream, line, strlen(line), 5 * XTC_SEC);
}

static int run(void *unused) {
    char first[] = "hello\n", second[] = "world\n";
    xtc_group_t *clients;

    (void)unused;
    check(xtc_serve(&(xtc_serve_opts_t){.name = "shout"}, shout, NULL, &server));
    check(xtc_group_create(NULL, &clients));
    check(xtc_group_spawn(clients, ask, first));
    check(xtc_group_spawn(clients, ask, second));
    check(xtc_group_join(clients));
    printf("%s%s", first, second);
    return xtc_server_stop(server, XTC_SEC);
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
