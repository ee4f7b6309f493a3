/* A bare loop, on a ring like that of platforms/poller/poller_uring.c. */
#include <liburing.h>

#include "reads.h"
#include "support.h"

enum { RING_ENTRIES = 256 };

static struct io_uring ring;

static int make_ring(unsigned flags) {
    struct io_uring_params params = {.flags = flags | IORING_SETUP_CQSIZE,
                                     .cq_entries = 4 * RING_ENTRIES};
    return io_uring_queue_init_params(RING_ENTRIES, &ring, &params);
}

/* Returns whether there was a read left to queue. */
static bool queue_next(int fd, struct read_slot *slot) {
    if (!reads_next(slot)) {
        return false;
    }
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);
    io_uring_prep_read(sqe, fd, slot->buffer, READS_BLOCK_BYTES, (uint64_t)slot->offset);
    io_uring_sqe_set_data(sqe, slot);
    return true;
}

void reads_run(int fd, struct read_slot slots[READS_DEPTH]) {
    int n_flying = 0;
    int result = make_ring(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

    if (result == -EINVAL) {
        result = make_ring(0);
    }
    if (result < 0) {
        fail("io_uring_setup", strerror(-result));
    }
    for (int i = 0; i < READS_DEPTH; i++) {
        n_flying += queue_next(fd, &slots[i]);
    }
    while (n_flying > 0) {
        struct io_uring_cqe *cqes[READS_DEPTH];

        result = io_uring_submit_and_wait(&ring, 1);
        if (result < 0 && result != -EINTR) {
            fail("io_uring_enter", strerror(-result));
        }
        unsigned n_done = io_uring_peek_batch_cqe(&ring, cqes, READS_DEPTH);
        for (unsigned i = 0; i < n_done; i++) {
            struct read_slot *slot = io_uring_cqe_get_data(cqes[i]);
            reads_check(slot, cqes[i]->res);
            n_flying -= !queue_next(fd, slot);
        }
        io_uring_cq_advance(&ring, n_done);
    }
}
