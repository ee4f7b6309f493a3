/* A process for each slot. The loop is not freed, since the clocks run until this returns. */
#include "check_libxtc.h"
#include "reads.h"

static xtc_loop_t *loop;
static int file;

static void read_blocks(void *arg) {
    struct read_slot *slot = arg;

    while (reads_next(slot)) {
        reads_check(slot, xtc_aio_pread(file, slot->buffer, READS_BLOCK_BYTES, slot->offset));
    }
}

void reads_run(int fd, struct read_slot slots[READS_DEPTH]) {
    file = fd;
    check(xtc_loop_init(&loop));
    for (int i = 0; i < READS_DEPTH; i++) {
        check(xtc_proc_spawn(loop, read_blocks, &slots[i], NULL, NULL));
    }
    check(xtc_loop_run(loop));
}
