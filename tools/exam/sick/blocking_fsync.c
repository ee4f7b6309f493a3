/*
 * A journal calls fsync() on its loop after each record. /var/tmp must be on a disk.
 *
 * kind: blocking
 * culprit: journal
 * after: 3
 * alone: yes
 */
#include <stdlib.h>
#include <unistd.h>

#include "tools/exam/service.h"

static void journal(void *arg) {
    static const char record[4096] = "paid";
    char path[] = "/var/tmp/xtc-exam-XXXXXX";
    int fd = mkstemp(path);

    (void)arg;
    REQUIRE(fd >= 0 && unlink(path) == 0);
    for (;;) {
        /* A batch is measured in time, so that a fast disk holds the loop as a slow one does. */
        int64_t end_ns = xtc_clock_mono() + 15 * XTC_MS;

        while (xtc_clock_mono() < end_ns) {
            REQUIRE(pwrite(fd, record, sizeof record, 0) > 0);
            REQUIRE(fsync(fd) == 0);
        }
        nap(35 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "journal", journal, NULL);
}

int main(void) {
    return run_in_service(start);
}
