/*
 * A process blocked its loop once, for 300 ms, four seconds before anyone looked.
 *
 * kind: blocking
 * culprit: certificates
 * after: 5
 */
#include <poll.h>

#include "tools/exam/service.h"

static void certificates(void *arg) {
    (void)arg;
    REQUIRE(poll(NULL, 0, 300) == 0 || errno == EINTR);
    for (;;) {
        nap(XTC_SEC);
    }
}

static void start(void) {
    spawn(1, "certificates", certificates, NULL);
}

int main(void) {
    return run_in_service(start);
}
