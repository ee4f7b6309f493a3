/*
 * Each of four processes holds one of a pool's four connections, and waits for a second.
 *
 * kind: deadlock
 * culprit: reconciler
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_pool_t *database;

static void reconciler(void *arg) {
    (void)arg;
    for (void *outer, *inner;;) {
        CHECK(xtc_pool_get(database, &outer, XTC_FOREVER));
        nap(50 * XTC_MS);
        CHECK(xtc_pool_get(database, &inner, XTC_FOREVER));
        CHECK(xtc_pool_put(database, inner));
        CHECK(xtc_pool_put(database, outer));
    }
}

static void start(void) {
    database = new_pool("accounts-db", 4);
    spawn_many(4, "reconciler", reconciler);
}

int main(void) {
    return run_in_service(start);
}
