/* datagram.c: a UDP socket that sends to itself. */
#include "check.h"

static int run(void *unused) {
    xtc_net_addr_t own;
    char text[16];
    size_t n;
    int fd;

    (void)unused;
    check(xtc_net_udp_open(XTC_NET_INET, "127.0.0.1", 0, NULL, &fd));
    check(xtc_net_local_addr(fd, &own));
    check(xtc_net_udp_send(fd, "ping", 4, &own, XTC_SEC));
    check(xtc_net_udp_recv(fd, text, sizeof text, &n, NULL, 5 * XTC_SEC));
    printf("%.*s\n", (int)n, text);
    xtc_net_close(fd);
    return 0;
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
