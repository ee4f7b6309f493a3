/* greeter.c: a server, and three clients at once under one deadline. */
#include <stdio.h>
#include <xtc.h>

static void greet(xtc_stream_t client, void *unused) {
    (void)unused;
    xtc_stream_write(client, "hello\n", 6, XTC_FOREVER);
}

static int visit(void *server) {
    xtc_stream_t stream; /* it is closed when this process ends */
    char line[7] = "";
    int rc = xtc_stream_connect("127.0.0.1", xtc_server_port(server), NULL, XTC_FOREVER, &stream);

    rc = rc != XTC_OK ? rc : xtc_stream_read_exact(stream, line, 6, XTC_FOREVER);
    fputs(line, stdout);
    return rc; /* an error cancels the other two */
}

static int run(void *unused) {
    xtc_server_t *server;
    xtc_group_t *clients;

    if (xtc_serve(NULL, greet, unused, &server) || xtc_deadline_push(5 * XTC_SEC) ||
        xtc_group_create(NULL, &clients)) {
        xtc_log(XTC_LOG_ERROR, "%s", xtc_last_error());
        return 1;
    }
    for (int i = 0; i < 3; i++) {
        xtc_group_spawn(clients, visit, server);
    }
    return xtc_group_join(clients);
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
