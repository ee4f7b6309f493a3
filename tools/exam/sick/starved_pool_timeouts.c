/*
 * An error path forgets to give its connection back, until none is left. Each request then gives up
 * after 40 ms and ends, so nobody waits for long, and every request fails.
 *
 * kind: starved_pool
 * culprit: accounts-db
 * after: 5
 */
#include "tools/exam/service.h"

static xtc_pool_t *database;

static void importer(void *arg) {
    (void)arg;
    for (int row = 1;; row++) {
        void *connection;

        CHECK(xtc_pool_get(database, &connection, XTC_FOREVER));
        nap(5 * XTC_MS);
        if (row % 10 == 0) {
            nap(XTC_MS);
            if (row == 40) {
                take_message(); /* The file is done; it waits for the next. */
            }
            continue;
        }
        CHECK(xtc_pool_put(database, connection));
    }
}

static void login(void *arg) {
    void *connection;

    (void)arg;
    if (xtc_pool_get(database, &connection, 40 * XTC_MS) == XTC_OK) {
        nap(2 * XTC_MS);
        CHECK(xtc_pool_put(database, connection));
    }
}

static void start(void) {
    database = new_pool("accounts-db", 4);
    spawn(1, "importer", importer, NULL);
    for (int i = 0;; i++) {
        spawn(i % N_LOOPS, "login", login, NULL);
        nap(50 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
