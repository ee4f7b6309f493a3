/*
 * A cache grows to 32 MB in four seconds. From then on each new entry replaces an old one.
 *
 * after: 9
 */
#include <stdlib.h>
#include <string.h>

#include "tools/exam/service.h"

enum { ENTRY_BYTES = 80 << 10, N_ENTRIES = 400 };

static void cache(void *arg) {
    static char *volatile entries[N_ENTRIES];

    (void)arg;
    for (int i = 0;; i = (i + 1) % N_ENTRIES) {
        free(entries[i]);
        entries[i] = malloc(ENTRY_BYTES);
        REQUIRE(entries[i] != NULL);
        memset(entries[i], 'x', ENTRY_BYTES);
        nap(10 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "cache", cache, NULL);
}

int main(void) {
    return run_in_service(start);
}
