/*
 * Usage: bulk libxtc|openssl CERTIFICATE WRITE_BYTES TOTAL_BYTES
 *
 * Sends data over TLS on loopback from one thread to another, through streams or through OpenSSL on
 * blocking sockets. It prints the nanoseconds from the end of the handshake to the last byte.
 */
#include <fcntl.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <xtc.h>
#include <xtc_tls.h>

static const char *certificate;
static size_t write_bytes, total_bytes;

struct side {
    int fd;
    bool is_sender; /* which is the server */
    char *buf;
    int64_t elapsed_ns;
};

static void require(bool has_succeeded, const char *what) {
    if (!has_succeeded) {
        (void)fprintf(stderr, "bulk: %s failed. %s\n", what, xtc_last_error());
        _Exit(1);
    }
}

static void move_with_streams(void *arg) {
    struct side *side = arg;
    xtc_tls_opts_t server = {.cert_file = certificate}, client = {.ca_file = certificate};
    xtc_stream_t stream = 0;
    xtc_tls_t *tls = NULL;
    int64_t start_ns;

    require((side->is_sender ? xtc_tls_server_create(&server, &tls)
                             : xtc_tls_client_create(&client, &tls)) == XTC_OK &&
                xtc_stream_from_fd(side->fd, &stream) == XTC_OK &&
                xtc_tls_start(stream, tls, side->is_sender ? NULL : "localhost", XTC_FOREVER) ==
                    XTC_OK,
            "the handshake");
    start_ns = xtc_clock_mono();
    for (size_t done = 0, n = write_bytes; done < total_bytes; done += n) {
        require((side->is_sender ? xtc_stream_write(stream, side->buf, n, XTC_FOREVER)
                                 : xtc_stream_read(stream, side->buf, write_bytes, &n,
                                                   XTC_FOREVER)) == XTC_OK &&
                    n != 0,
                "a transfer");
    }
    side->elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_tls_destroy(tls);
}

static void *run_libxtc(void *side) {
    xtc_loop_t *loop = NULL;

    require(xtc_loop_init(&loop) == XTC_OK &&
                xtc_proc_spawn(loop, move_with_streams, side, NULL, NULL) == XTC_OK &&
                xtc_loop_run(loop) == XTC_OK && xtc_loop_fini(loop) == XTC_OK,
            "the loop");
    return NULL;
}

static void *run_openssl(void *arg) {
    struct side *side = arg;
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    int64_t start_ns;
    SSL *ssl;

    require(context != NULL && SSL_CTX_use_certificate_chain_file(context, certificate) == 1 &&
                SSL_CTX_use_PrivateKey_file(context, certificate, SSL_FILETYPE_PEM) == 1 &&
                fcntl(side->fd, F_SETFL, 0) == 0,
            "the set-up");
    ssl = SSL_new(context);
    require(SSL_set_fd(ssl, side->fd) == 1 &&
                (side->is_sender ? SSL_accept : SSL_connect)(ssl) == 1,
            "the handshake");
    start_ns = xtc_clock_mono();
    for (size_t done = 0, n = 0; done < total_bytes; done += n) {
        require((side->is_sender ? SSL_write_ex(ssl, side->buf, write_bytes, &n)
                                 : SSL_read_ex(ssl, side->buf, write_bytes, &n)) == 1,
                "a transfer");
    }
    side->elapsed_ns = xtc_clock_mono() - start_ns;
    SSL_free(ssl);
    SSL_CTX_free(context);
    return NULL;
}

int main(int argc, char **argv) {
    static struct side sender = {.is_sender = true}, receiver;
    void *(*run)(void *);
    int listener = -1, port = 0;
    pthread_t thread;

    require(argc == 5, "reading the arguments");
    run = strcmp(argv[1], "libxtc") == 0 ? run_libxtc : run_openssl;
    certificate = argv[2];
    write_bytes = strtoull(argv[3], NULL, 10);
    total_bytes = strtoull(argv[4], NULL, 10);
    sender.buf = malloc(write_bytes);
    receiver.buf = malloc(write_bytes);
    require(sender.buf != NULL && receiver.buf != NULL, "malloc");
    memset(sender.buf, 'x', write_bytes);
    require(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener) == XTC_OK &&
                xtc_net_local_port(listener, &port) == XTC_OK &&
                xtc_net_connect("127.0.0.1", port, NULL, XTC_FOREVER, &receiver.fd) == XTC_OK &&
                xtc_net_accept_wait(listener, &sender.fd, XTC_FOREVER) == XTC_OK,
            "the connection");
    require(pthread_create(&thread, NULL, run, &sender) == 0, "the sender's thread");
    run(&receiver);
    (void)pthread_join(thread, NULL);
    (void)printf("%lld\n", (long long)receiver.elapsed_ns);
    return 0;
}
