/*
 * Ten processes share four connections. All four are sometimes out, but a wait is rare and short.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_pool_t *database;

static void query(void *arg) {
    (void)arg;
    for (int round = 0;; round++) {
        void *connection;

        CHECK(xtc_pool_get(database, &connection, XTC_FOREVER));
        nap(2 * XTC_MS);
        CHECK(xtc_pool_put(database, connection));
        nap((40 + round % 11) * XTC_MS);
    }
}

static void start(void) {
    database = new_pool("orders-db", 4);
    for (int i = 0; i < 10; i++) {
        spawn(i % N_LOOPS, "query", query, NULL);
        nap(i % 5 == 4 ? 20 * XTC_MS : 0);
    }
}

int main(void) {
    return run_in_service(start);
}
