/* echo.c: sends each client's bytes back, until SIGTERM. Usage: echo [PORT] */
#include <stdlib.h>
#include <xtc.h>

static void echo(xtc_stream_t client, void *unused) {
    char bytes[1024];
    size_t n;

    (void)unused;
    while (xtc_stream_read(client, bytes, sizeof bytes, &n, 60 * XTC_SEC) == XTC_OK && n > 0 &&
           xtc_stream_write(client, bytes, n, 60 * XTC_SEC) == XTC_OK) {
    }
}

static int run(void *opts) {
    xtc_server_t *server;
    int rc = xtc_serve(opts, echo, NULL, &server);

    if (rc != XTC_OK) {
        return rc; /* xtc_main reports it */
    }
    xtc_log(XTC_LOG_INFO, "listening on port %d", xtc_server_port(server));
    xtc_proc_sleep(XTC_FOREVER); /* until SIGINT or SIGTERM */
    return xtc_server_stop(server, 2 * XTC_SEC);
}

int main(int argc, char **argv) {
    return xtc_main(run, &(xtc_serve_opts_t){.port = argc > 1 ? atoi(argv[1]) : 0}, NULL);
}
