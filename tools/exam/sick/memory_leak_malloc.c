/*
 * A process keeps every page that it renders, about 3 MB a second, from malloc().
 *
 * kind: memory_leak
 * after: 9
 */
#include <stdlib.h>
#include <string.h>

#include "tools/exam/service.h"

enum { PAGE_BYTES = 64 << 10, N_PAGES = (200 << 20) / PAGE_BYTES };

static void renderer(void *arg) {
    static char *volatile pages[N_PAGES];

    (void)arg;
    for (int i = 0; i < N_PAGES; i++) {
        pages[i] = malloc(PAGE_BYTES);
        REQUIRE(pages[i] != NULL);
        memset(pages[i], 'x', PAGE_BYTES);
        nap(20 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "renderer", renderer, NULL);
}

int main(void) {
    return run_in_service(start);
}
