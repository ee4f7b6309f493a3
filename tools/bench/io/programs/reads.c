#include "reads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "support.h"

#define USAGE "reads FILE cached|direct OPS"

/* The same seed in every program, so that all read the same blocks. */
static uint64_t random_state = 1;
static uint64_t n_blocks;
static int64_t n_to_start;
static int64_t n_checked;

/* The first reads warm up, and the clocks start when they are done. */
static int64_t n_warm_up;
static int64_t start_ns, start_cpu_ns;

bool reads_next(struct read_slot *slot) {
    if (n_to_start == 0) {
        return false;
    }
    n_to_start--;
    random_state = random_state * UINT64_C(6364136223846793005) + 1;
    slot->offset = (int64_t)((random_state >> 32) % n_blocks) * READS_BLOCK_BYTES;
    return true;
}

void reads_check(const struct read_slot *slot, int result) {
    int64_t number;

    if (result != READS_BLOCK_BYTES) {
        fail("read", result < 0 ? strerror(-result) : "less than a block");
    }
    memcpy(&number, slot->buffer, sizeof number);
    if (number != slot->offset / READS_BLOCK_BYTES) {
        fail("read", "the wrong block");
    }
    if (++n_checked == n_warm_up) {
        start_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        start_ns = read_clock_ns(CLOCK_MONOTONIC);
    }
}

static int open_blocks(const char *path, bool is_direct) {
    struct stat status;
    int fd = open(path, O_RDONLY | (is_direct ? O_DIRECT : 0));

    require(fd >= 0, is_direct ? "open with O_DIRECT" : "open");
    require(fstat(fd, &status) == 0, "fstat");
    n_blocks = (uint64_t)status.st_size / READS_BLOCK_BYTES;
    if (n_blocks == 0) {
        fail(path, "less than a block");
    }
    return fd;
}

int main(int argc, char **argv) {
    static _Alignas(READS_BLOCK_BYTES) char buffers[READS_DEPTH][READS_BLOCK_BYTES];
    struct read_slot slots[READS_DEPTH];

    if (argc != 4 || (strcmp(argv[2], "cached") != 0 && strcmp(argv[2], "direct") != 0)) {
        fail("usage", USAGE);
    }
    int64_t ops = parse_count(argv[3], INT32_MAX, USAGE);
    int fd = open_blocks(argv[1], strcmp(argv[2], "direct") == 0);

    for (int i = 0; i < READS_DEPTH; i++) {
        slots[i] = (struct read_slot){.buffer = buffers[i]};
    }
    n_warm_up = ops / 10 + 1;
    n_to_start = n_warm_up + ops;
    reads_run(fd, slots);
    printf("ops=%" PRId64 " elapsed_ns=%" PRId64 " cpu_ns=%" PRId64 "\n", n_checked - n_warm_up,
           read_clock_ns(CLOCK_MONOTONIC) - start_ns,
           read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns);
    return 0;
}
