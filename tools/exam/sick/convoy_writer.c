/*
 * One writer holds a lock for 200 ms in every 220, and twelve quick readers queue behind it.
 *
 * kind: convoy
 * culprit: compactor
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_arwlock_t *catalogue;

static void compactor(void *arg) {
    (void)arg;
    for (;;) {
        CHECK(xtc_arwlock_wrlock(catalogue, XTC_FOREVER));
        nap(200 * XTC_MS);
        CHECK(xtc_arwlock_unlock(catalogue));
        nap(20 * XTC_MS);
    }
}

static void browser(void *arg) {
    (void)arg;
    for (;;) {
        CHECK(xtc_arwlock_rdlock(catalogue, XTC_FOREVER));
        CHECK(xtc_arwlock_unlock(catalogue));
        nap(10 * XTC_MS);
    }
}

static void start(void) {
    CHECK(xtc_arwlock_create(&catalogue));
    spawn(0, "compactor", compactor, NULL);
    spawn_many(12, "browser", browser);
}

int main(void) {
    return run_in_service(start);
}
