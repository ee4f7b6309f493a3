/*
 * Each batch maps forty blocks and unmaps thirty of them. Memory rises and falls every two seconds,
 * and each trough is 10 MiB above the last.
 *
 * kind: memory_leak
 * after: 14
 */
#include "tools/exam/service.h"

#include <string.h>
#include <sys/mman.h>

enum { BLOCK_SIZE = 1 << 20, N_BLOCKS = 40 };

static void thumbnailer(void *arg) {
    (void)arg;
    for (void *blocks[N_BLOCKS];;) {
        for (int i = 0; i < N_BLOCKS; i++) {
            blocks[i] =
                mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            REQUIRE(blocks[i] != MAP_FAILED);
            memset(blocks[i], 1, BLOCK_SIZE);
            nap(45 * XTC_MS);
        }
        for (int i = 0; i < N_BLOCKS; i++) {
            if (i % 4 != 0) {
                REQUIRE(munmap(blocks[i], BLOCK_SIZE) == 0);
                nap(5 * XTC_MS);
            }
        }
    }
}

static void start(void) {
    spawn(1, "thumbnailer", thumbnailer, NULL);
}

int main(void) {
    return run_in_service(start);
}
