/*
 * Six processes share a mutex that is free most of the time. Now and then one waits a millisecond.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_amutex_t *totals;

static void accountant(void *arg) {
    (void)arg;
    for (int round = 0;; round++) {
        CHECK(xtc_amutex_lock(totals, XTC_FOREVER));
        nap(500 * XTC_US);
        CHECK(xtc_amutex_unlock(totals));
        nap((30 + round % 7) * XTC_MS);
    }
}

static void start(void) {
    CHECK(xtc_amutex_create(&totals));
    spawn_many(6, "accountant", accountant);
}

int main(void) {
    return run_in_service(start);
}
