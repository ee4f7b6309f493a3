/*
 * Hundreds of processes start each second, each with a descriptor and a buffer. All end and clean
 * up.
 *
 * after: 8
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tools/exam/service.h"

enum { BUFFER_BYTES = 16 << 10 };

static void visit(void *arg) {
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    char *buffer = xtc_malloc(BUFFER_BYTES);

    (void)arg;
    REQUIRE(fd >= 0 && buffer != NULL);
    memset(buffer, 'x', BUFFER_BYTES);
    nap(200 * XTC_MS);
    REQUIRE(write(fd, buffer, BUFFER_BYTES) == BUFFER_BYTES && close(fd) == 0);
    xtc_free(buffer);
}

static void start(void) {
    for (;;) {
        spawn_many(4, "visit", visit);
        nap(10 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
