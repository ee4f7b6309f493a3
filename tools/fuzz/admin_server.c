/*
 * The input is what a client sends to the admin socket of a small running program. Whatever that
 * is, the answer must be whole frames, with at most one END for each request.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <xtc.h>

#include "inspect/admin/wire.h"
#include "tools/fuzz/fuzz.h"

enum { REQUESTS_MAX = 8 };

static struct sockaddr_un address = {.sun_family = AF_UNIX};

static void work(void *unused) {
    (void)unused;
    for (uint64_t id = 1; id <= 10; id++) {
        EXPECT(xtc_span_begin("request", id) == XTC_OK);
        EXPECT(xtc_proc_sleep(XTC_MS) == XTC_OK);
        (void)xtc_span_end();
    }
    (void)xtc_proc_sleep(XTC_FOREVER);
}

static void *run(void *loop) {
    EXPECT(xtc_loop_run(loop) == XTC_OK);
    return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    xtc_loop_t *loop;
    pthread_t thread;

    (void)argc, (void)argv;
    (void)snprintf(address.sun_path, sizeof address.sun_path, "admin-%d.sock", (int)getpid());
    EXPECT(xtc_tail_set_capacity(256) == XTC_OK);
    EXPECT(xtc_admin_start(address.sun_path) == XTC_OK);
    EXPECT(xtc_loop_init(&loop) == XTC_OK);
    EXPECT(xtc_proc_spawn(loop, work, NULL, &(xtc_proc_opts_t){.name = "work"}, NULL) == XTC_OK);
    EXPECT(pthread_create(&thread, NULL, run, loop) == 0);
    return 0;
}

/* Returns less than `size` only when the connection has ended. libFuzzer's timer may interrupt. */
static size_t receive(int fd, uint8_t *bytes, size_t size) {
    size_t got = 0;

    while (got < size) {
        const ssize_t n = recv(fd, bytes + got, size - got, 0);

        if (n > 0) {
            got += (size_t)n;
        } else if (n == 0 || errno != EINTR) {
            break;
        }
    }
    return got;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t body[XTC__WIRE_BODY_MAX];
    uint8_t head[XTC__WIRE_HEAD_BYTES];
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    size_t n_ends = 0;
    int type = XTC__WIRE_END;

    size = take(&(struct input){data, size}, (size_t)REQUESTS_MAX * XTC__WIRE_REQUEST_BYTES).size;
    EXPECT(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    EXPECT(send(fd, data, size, MSG_NOSIGNAL) == (ssize_t)size && shutdown(fd, SHUT_WR) == 0);
    for (size_t n; (n = receive(fd, head, sizeof head)) != 0;) {
        const size_t bytes = xtc__wire_read_head(head, &type);

        EXPECT(n == sizeof head);
        EXPECT(bytes <= sizeof body && type >= XTC__WIRE_END && type <= XTC__WIRE_SPAN_PART);
        EXPECT(receive(fd, body, bytes) == bytes);
        n_ends += type == XTC__WIRE_END;
    }
    EXPECT(type == XTC__WIRE_END && n_ends <= size / XTC__WIRE_REQUEST_BYTES);
    EXPECT((n_ends != 0) == (size >= XTC__WIRE_REQUEST_BYTES));
    EXPECT(close(fd) == 0);
    return 0;
}
