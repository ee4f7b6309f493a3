/*
 * A mailbox fills with 500 messages each second, and is empty again long before the next burst.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static void indexer(void *arg) {
    (void)arg;
    for (;;) {
        for (int i = 0; i < 10; i++) {
            take_message();
        }
        nap(4 * XTC_MS);
    }
}

static void start(void) {
    xtc_pid_t pid = spawn(1, "indexer", indexer, NULL);

    for (;;) {
        for (int i = 0; i < 500; i++) {
            CHECK(xtc_send(pid, &i, sizeof i));
        }
        nap(XTC_SEC);
    }
}

int main(void) {
    return run_in_service(start);
}
