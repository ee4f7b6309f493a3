/*
 * Twenty processes share two connections, and wait ten times as long as they use one.
 *
 * kind: starved_pool
 * culprit: orders-db
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_pool_t *database;

static void query(void *arg) {
    (void)arg;
    for (void *connection;;) {
        CHECK(xtc_pool_get(database, &connection, XTC_FOREVER));
        nap(30 * XTC_MS);
        CHECK(xtc_pool_put(database, connection));
        nap(5 * XTC_MS);
    }
}

static void start(void) {
    database = new_pool("orders-db", 2);
    spawn_many(20, "query", query);
}

int main(void) {
    return run_in_service(start);
}
