/*
 * Steps that do I/O, on one connection and one file that all actors share. They check that no byte
 * is lost, and that no waiter misses data or a close.
 */
#include <errno.h>
#include <fcntl.h>
#include <xtc_aio.h>
#include <xtc_net.h>

#include "xtc/sim/explore/program.h"

enum { CHUNK_MAX = 4 };

static struct io {
    bool is_open;
    int in, out, file;
    bool is_closed; /* whether `in` has been closed */
    size_t n_attempted, n_written, n_read;
} io;

void io_open(void) {
    int listener = -1;
    int port = 0;

    io = (struct io){.is_open = true};
    INSIST(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    INSIST(xtc_net_local_port(listener, &port));
    INSIST(xtc_net_connect("127.0.0.1", port, NULL, XTC_FOREVER, &io.out));
    INSIST(xtc_net_accept_wait(listener, &io.in, XTC_FOREVER));
    xtc_net_close(listener);
    INSIST(xtc_aio_open("file", O_RDWR | O_CREAT, 0600, &io.file));
}

static void close_input(void) {
    if (!io.is_closed) {
        io.is_closed = true;
        xtc_net_close(io.in);
    }
}

/*
 * The errors that a call may give once `in` is closed. Nothing is opened during the run, so a late
 * call cannot reach a new descriptor with the same number.
 */
static unsigned errors_of_close(void) {
    return io.is_closed ? MAY(XTC_E_IO) | MAY(XTC_E_INVAL) : 0;
}

void step_write(struct actor *self) {
    size_t size = 1 + roll(&self->dice, CHUNK_MAX);
    size_t n = 0;
    int rc;

    step_pause(self);
    if (one_in(&self->dice, 8)) {
        close_input();
        return;
    }
    io.n_attempted += size;
    rc = xtc_net_write(io.out, "four", size, &n, XTC_FOREVER);
    io.n_written += n;
    (void)ALLOW(rc, errors_of_close() | (self->unwinds ? MAY(XTC_E_ABORTED) : 0));
}

void step_read(struct actor *self) {
    size_t cap = 1 + roll(&self->dice, CHUNK_MAX);
    char bytes[CHUNK_MAX];
    size_t n = 0;
    int rc;

    if (one_in(&self->dice, 3)) {
        rc = xtc_proc_wait_fd(io.in, XTC_IO_READABLE, wait_begin(self, WAIT_FD_OR_MAIL), NULL);
    } else {
        rc = xtc_net_read(io.in, bytes, cap, &n, wait_begin(self, WAIT_READ));
    }
    io.n_read += n;
    REQUIRE(io.n_read <= io.n_attempted, "more was read than was written");
    tally_if(wait_end(self, rc, errors_of_close()) == XTC_E_IO, SAW_CLOSED_UNDER_A_WAITER);
}

bool io_input_is_due(void) {
    return io.is_closed || io.n_read < io.n_written;
}

/*
 * wait_end() for the file calls, which return a count or a negative errno. Returns true on success.
 */
static bool file_wait_end(struct actor *self, int result) {
    int rc = result == sizeof(uint64_t) ? XTC_OK
             : result == -ECANCELED     ? XTC_E_ABORTED
             : result == -ENOMEM        ? XTC_E_NOMEM
                                        : XTC_E_IO;

    return wait_end(self, rc, 0) == XTC_OK;
}

void step_file(struct actor *self) {
    int64_t offset = self->index * (int64_t)sizeof(uint64_t);
    uint64_t written = self->dice;
    uint64_t read = 0;

    wait_begin_for(self, WAIT_FILE, XTC_FOREVER);
    if (file_wait_end(self, xtc_aio_pwrite(io.file, &written, sizeof written, offset))) {
        wait_begin_for(self, WAIT_FILE, XTC_FOREVER);
        if (file_wait_end(self, xtc_aio_pread(io.file, &read, sizeof read, offset))) {
            REQUIRE(read == written, "a file has lost a write");
        }
    }
}

/* The file is left open, since it may still be in use. The simulation closes it as it ends. */
void io_close(void) {
    if (io.is_open) {
        close_input();
        xtc_net_close(io.out);
        io.is_open = false;
    }
}
