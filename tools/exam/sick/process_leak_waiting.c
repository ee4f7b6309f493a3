/*
 * Each request leaves behind a process that waits for a message that nobody sends.
 *
 * kind: process_leak
 * culprit: receipt-waiter
 * after: 8
 */
#include "tools/exam/service.h"

static void await_receipt(void *arg) {
    (void)arg;
    take_message();
}

static void dispatcher(void *arg) {
    (void)arg;
    for (int i = 0;; i++) {
        spawn(i % N_LOOPS, "receipt-waiter", await_receipt, NULL);
        nap(20 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "dispatcher", dispatcher, NULL);
}

int main(void) {
    return run_in_service(start);
}
