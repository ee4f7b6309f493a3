/* echo_libxtc.c on bare descriptors, to show what streams and xtc_serve() cost. */
#include "check_libxtc.h"

static void serve(void *arg) {
    int fd = (int)(intptr_t)arg;
    char buffer[ECHO_BUFFER_BYTES];
    size_t n = 0;

    while (xtc_net_read(fd, buffer, sizeof buffer, &n, XTC_FOREVER) == XTC_OK && n > 0 &&
           xtc_net_write(fd, buffer, n, NULL, XTC_FOREVER) == XTC_OK) {
    }
    xtc_net_close(fd);
}

static void listen_and_accept(void *loop) {
    const char *backend = xtc_io_backend_name(loop);
    int listener = -1;
    int port = 0;

    if (backend == NULL) {
        fail("no I/O backend", xtc_last_error());
    }
    check(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    check(xtc_net_local_port(listener, &port));
    printf("127.0.0.1:%d backend=%s\n", port, backend);
    (void)fflush(stdout);
    for (;;) {
        int fd = -1;
        check(xtc_net_accept_wait(listener, &fd, XTC_FOREVER));
        check(xtc_proc_spawn(loop, serve, (void *)(intptr_t)fd, NULL, NULL));
    }
}

int main(void) {
    xtc_loop_t *loop = NULL;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, listen_and_accept, loop, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    return 0;
}
