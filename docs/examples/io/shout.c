/* shout.c: a server that answers in capitals, and a client that tries it. */
#include <ctype.h>
#include <signal.h>

#include "check.h"

static void close_socket(void *fd) {
    xtc_net_close((int)(intptr_t)fd);
}

static void serve(void *socket) {
    int fd = (int)(intptr_t)socket;
    char text[512];
    size_t n;

    check(xtc_defer_push(close_socket, socket));
    while (xtc_net_read(fd, text, sizeof text, &n, 60 * XTC_SEC) == XTC_OK && n > 0) {
        for (size_t i = 0; i < n; i++) {
            text[i] = (char)toupper((unsigned char)text[i]);
        }
        if (xtc_net_write(fd, text, n, NULL, 10 * XTC_SEC) != XTC_OK) {
            break;
        }
    }
}

static void take_connections(void *listener) {
    xtc_proc_opts_t opts = {.name = "connection"};
    int fd;

    while (xtc_net_accept_wait((int)(intptr_t)listener, &fd, XTC_FOREVER) == XTC_OK) {
        if (xtc_proc_spawn(xtc_loop_current(), serve, (void *)(intptr_t)fd, &opts, NULL) < 0) {
            xtc_net_close(fd);
        }
    }
}

static void client(void *port) {
    char answer[8];
    size_t n;
    int fd;

    check(xtc_net_connect("localhost", *(int *)port, NULL, 10 * XTC_SEC, &fd));
    check(xtc_net_write(fd, "hello\n", 6, NULL, XTC_FOREVER));
    check(xtc_net_shutdown(fd, XTC_IO_WRITABLE));
    do {
        check(xtc_net_read(fd, answer, sizeof answer, &n, XTC_FOREVER));
        printf("%.*s", (int)n, answer);
    } while (n > 0);
    xtc_net_close(fd);
    check(raise(SIGTERM));
}

static void run_until_told(void *unused) {
    xtc_signal_msg_t signal;
    int listener, port;

    (void)unused;
    check(xtc_signal_subscribe(SIGTERM));
    check(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    check(xtc_net_local_port(listener, &port));
    check(xtc_proc_spawn(xtc_loop_current(), take_connections, (void *)(intptr_t)listener, NULL,
                         NULL));
    check(xtc_proc_spawn(xtc_loop_current(), client, &port, NULL, NULL));

    check(xtc_recv_into(&signal, sizeof signal, NULL, XTC_FOREVER));
    printf("stopping on signal %d\n", signal.signo);
    xtc_net_close(listener);
}

int main(void) {
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, run_until_told, NULL, NULL, NULL));
    check(xtc_loop_run(loop));
    return xtc_loop_fini(loop);
}
