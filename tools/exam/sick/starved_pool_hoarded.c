/*
 * A busy process has taken every connection and given none back, so the other gets time out.
 *
 * kind: starved_pool
 * culprit: stock-db
 * after: 3
 */
#include "tools/exam/service.h"

enum { N_CONNECTIONS = 4 };

static xtc_pool_t *database;

static void exporter(void *arg) {
    (void)arg;
    for (int i = 0;; i++) {
        void *connection;

        if (i < N_CONNECTIONS) {
            CHECK(xtc_pool_get(database, &connection, XTC_FOREVER));
        }
        nap(20 * XTC_MS);
    }
}

static void query(void *arg) {
    (void)arg;
    for (void *connection;;) {
        if (xtc_pool_get(database, &connection, 250 * XTC_MS) == XTC_OK) {
            CHECK(xtc_pool_put(database, connection));
        }
        nap(10 * XTC_MS);
    }
}

static void start(void) {
    database = new_pool("stock-db", N_CONNECTIONS);
    spawn(0, "exporter", exporter, NULL);
    spawn_many(8, "query", query);
}

int main(void) {
    return run_in_service(start);
}
