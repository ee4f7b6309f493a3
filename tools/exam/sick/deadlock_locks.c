/*
 * Two processes take the same two mutexes in opposite orders.
 *
 * kind: deadlock
 * culprit: refund
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_amutex_t *customer, *merchant;

static void transfer(xtc_amutex_t *from, xtc_amutex_t *to) {
    for (;;) {
        CHECK(xtc_amutex_lock(from, XTC_FOREVER));
        nap(10 * XTC_MS);
        CHECK(xtc_amutex_lock(to, XTC_FOREVER));
        CHECK(xtc_amutex_unlock(to));
        CHECK(xtc_amutex_unlock(from));
    }
}

static void payment(void *arg) {
    (void)arg;
    transfer(customer, merchant);
}

static void refund(void *arg) {
    (void)arg;
    transfer(merchant, customer);
}

static void start(void) {
    CHECK(xtc_amutex_create(&customer));
    CHECK(xtc_amutex_create(&merchant));
    spawn(0, "payment", payment, NULL);
    spawn(1, "refund", refund, NULL);
}

int main(void) {
    return run_in_service(start);
}
