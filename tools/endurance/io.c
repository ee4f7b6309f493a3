/* The steps that use sockets, a file and the blocking pool. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "tools/endurance/actor.h"

enum { CHUNK_BYTES = 4096 };

static int listener;
static int port;
static int file;

/* Those that have been accepted, and not closed at this end. */
static atomic_int n_connections;

static void hang_up(void *socket) {
    xtc_net_close((int)(intptr_t)socket);
    atomic_fetch_sub(&n_connections, 1);
}

static void echo(void *socket) {
    int fd = (int)(intptr_t)socket;
    char buffer[CHUNK_BYTES / 2];
    size_t n;

    check(xtc_proc_at_exit(hang_up, socket));
    while (succeeds_unless(XTC_E_IO, xtc_net_read(fd, buffer, sizeof buffer, &n, XTC_FOREVER)) &&
           n > 0 && succeeds_unless(XTC_E_IO, xtc_net_write(fd, buffer, n, NULL, XTC_FOREVER))) {
    }
}

static void acceptor(void *unused) {
    uint64_t random = settings.seed;

    (void)unused;
    for (;;) {
        xtc_proc_opts_t opts = {.name = "echo"};
        xtc_loop_t *loop = any_place(&random, &opts);
        int fd;

        check(xtc_net_accept_wait(listener, &fd, XTC_FOREVER));
        atomic_fetch_add(&n_connections, 1);
        check(xtc_proc_spawn(loop, echo, (void *)(intptr_t)fd, &opts, NULL));
    }
}

void io_open(void) {
    const xtc_proc_opts_t opts = {.name = "acceptor", .migratable = 1, .daemon = 1};
    char path[RUN_PATH_BYTES];

    run_path(path, "data");
    check(xtc_aio_open(path, O_RDWR | O_CREAT, 0600, &file));
    check(xtc_aio_unlink(path));
    check(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    check(xtc_net_local_port(listener, &port));
    check(xtc_proc_spawn(xtc_exec_loop(executor, 0), acceptor, NULL, &opts, NULL));
}

void io_close(void) {
    xtc_net_close(listener);
    check(xtc_aio_close(file));
}

bool connections_have_ended(void) {
    return atomic_load(&n_connections) == 0;
}

/* A close then resets the connection, or those that linger would use up the ports. */
static void connect_to_echo(actor_t *self) {
    const struct linger at_once = {.l_onoff = 1};

    check(xtc_net_connect("127.0.0.1", port, NULL, XTC_FOREVER, &self->socket));
    EXPECT(setsockopt(self->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
}

static uint32_t fill(actor_t *self, unsigned char chunk[CHUNK_BYTES]) {
    uint32_t size = 1 + draw(&self->random, CHUNK_BYTES);

    for (uint32_t i = 0; i < size; i++) {
        chunk[i] = (unsigned char)(self->random + i);
    }
    return size;
}

void step_socket(actor_t *self) {
    unsigned char sent[CHUNK_BYTES], back[CHUNK_BYTES];
    size_t size = fill(self, sent);

    if (self->socket < 0) {
        connect_to_echo(self);
    }
    check(xtc_net_write(self->socket, sent, size, NULL, XTC_FOREVER));
    for (size_t got = 0, n = 0; got < size; got += n) {
        int rc = xtc_net_read(self->socket, back + got, size - got, &n, timeout_or_none(self));

        EXPECT(succeeds_unless(XTC_E_AGAIN, rc) == (n > 0));
    }
    EXPECT(memcmp(sent, back, size) == 0);
}

void step_file(actor_t *self) {
    unsigned char written[CHUNK_BYTES], back[CHUNK_BYTES];
    uint32_t size = fill(self, written);
    int64_t offset = (int64_t)self->index * CHUNK_BYTES;

    EXPECT(xtc_aio_pwrite(file, written, size, offset) == (int)size);
    if (draw(&self->random, 200) == 0) {
        EXPECT(xtc_aio_fdatasync(file) == 0);
    }
    EXPECT(xtc_aio_pread(file, back, size, offset) == (int)size);
    EXPECT(memcmp(written, back, size) == 0);
}

static int add_one(void *number) {
    return *(int *)number + 1;
}

void step_blocking(actor_t *self) {
    int number = (int)draw(&self->random, 1000);
    int result;

    check(xtc_blocking_run(add_one, &number, &result));
    EXPECT(result == number + 1);
}
