/* Random reads of a file whose every block begins with its own number, as 8 native bytes. */
#ifndef BENCH_IO_READS_H
#define BENCH_IO_READS_H

#include <stdbool.h>
#include <stdint.h>

enum { READS_DEPTH = 64, READS_BLOCK_BYTES = 4096 };

/* One of the reads in flight. */
struct read_slot {
    void *buffer;
    int64_t offset;
};

/* Chooses the slot's next offset, or returns false if there are no more. */
bool reads_next(struct read_slot *slot);

/* Fails unless the read, which returned `result`, brought the right block. */
void reads_check(const struct read_slot *slot, int result);

/* Each program supplies this. It keeps all the slots busy until reads_next() runs out. */
void reads_run(int fd, struct read_slot slots[READS_DEPTH]);

#endif
