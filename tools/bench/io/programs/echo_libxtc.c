/* An echo server on one loop. It prints its address and its backend. */
#include "check_libxtc.h"

static void echo(xtc_stream_t client, void *unused) {
    char buffer[ECHO_BUFFER_BYTES];
    size_t n = 0;

    (void)unused;
    while (xtc_stream_read(client, buffer, sizeof buffer, &n, XTC_FOREVER) == XTC_OK && n > 0 &&
           xtc_stream_write(client, buffer, n, XTC_FOREVER) == XTC_OK) {
    }
}

static int run(void *unused) {
    const char *backend = xtc_io_backend_name(xtc_loop_current());
    xtc_server_t *server = NULL;

    if (backend == NULL) {
        fail("no I/O backend", xtc_last_error());
    }
    check(xtc_serve(&(xtc_serve_opts_t){.name = "echo"}, echo, unused, &server));
    printf("127.0.0.1:%d backend=%s\n", xtc_server_port(server), backend);
    (void)fflush(stdout);
    (void)xtc_proc_sleep(XTC_FOREVER);
    return xtc_server_stop(server, 0);
}

int main(void) {
    return xtc_main(run, NULL, &(xtc_main_opts_t){.n_loops = 1});
}
