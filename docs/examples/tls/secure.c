/* secure.c: a TLS server, and a client that verifies it. */
#include <xtc_tls.h>

#include "check.h"

static void greet(xtc_stream_t client, void *unused) {
    (void)unused;
    xtc_stream_write(client, "hello\n", 6, XTC_SEC); /* the handshake is done */
}

static int run(void *pem) {
    xtc_tls_t *ours, *trust;
    xtc_server_t *server;
    xtc_stream_t stream;
    xtc_tls_info_t info;
    char line[7] = "";

    check(xtc_tls_server_create(&(xtc_tls_opts_t){.cert_file = pem}, &ours));
    check(xtc_serve(&(xtc_serve_opts_t){.tls = ours}, greet, NULL, &server));

    /* With NULL options, a client trusts the system's authorities. */
    check(xtc_tls_client_create(&(xtc_tls_opts_t){.ca_file = pem}, &trust));
    check(xtc_stream_connect("localhost", xtc_server_port(server), NULL, 5 * XTC_SEC, &stream));
    check(xtc_tls_start(stream, trust, "localhost", 5 * XTC_SEC));
    check(xtc_stream_read_exact(stream, line, 6, 5 * XTC_SEC));
    check(xtc_tls_info(stream, &info));
    printf("%s: %s", info.version, line);

    xtc_stream_close(stream);
    xtc_tls_destroy(trust);
    xtc_tls_destroy(ours);
    return xtc_server_stop(server, XTC_SEC);
}

int main(int argc, char **argv) {
    return xtc_main(run, argc > 1 ? argv[1] : (void *)"localhost.pem", NULL);
}
