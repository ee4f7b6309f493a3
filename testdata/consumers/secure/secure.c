/* A TLS service in C, and one client of it. Usage: secure PEM_FILE */
#include <stdio.h>
#include <xtc.h>
#include <xtc_tls.h>

static void greet(xtc_stream_t client, void *unused) {
    (void)unused;
    xtc_stream_write(client, "hello", 5, XTC_FOREVER);
}

static int run(void *pem) {
    xtc_tls_t *ours, *trust;
    xtc_server_t *server;
    xtc_stream_t stream;
    char text[6] = "";

    if (xtc_tls_server_create(&(xtc_tls_opts_t){.cert_file = pem}, &ours) ||
        xtc_tls_client_create(&(xtc_tls_opts_t){.ca_file = pem}, &trust) ||
        xtc_serve(&(xtc_serve_opts_t){.tls = ours}, greet, NULL, &server) ||
        xtc_stream_connect("127.0.0.1", xtc_server_port(server), NULL, XTC_FOREVER, &stream) ||
        xtc_tls_start(stream, trust, "localhost", XTC_FOREVER) ||
        xtc_stream_read_exact(stream, text, 5, XTC_FOREVER)) {
        return xtc_last_code();
    }
    printf("C %s\n", text);
    xtc_tls_destroy(trust);
    xtc_tls_destroy(ours);
    return 0;
}

int main(int argc, char **argv) {
    return argc == 2 ? xtc_main(run, argv[1], NULL) : 2;
}
