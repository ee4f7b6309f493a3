/*
 * A process takes a pthread mutex that a library's own thread holds for 30 ms at a time.
 *
 * kind: blocking
 * culprit: geocoder
 * after: 3
 */
#include <pthread.h>
#include <unistd.h>

#include "tools/exam/service.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void *refresh_table(void *arg) {
    for (;;) {
        pthread_mutex_lock(&table_lock);
        usleep(30 * 1000);
        pthread_mutex_unlock(&table_lock);
        usleep(70 * 1000);
    }
    return arg;
}

static void geocoder(void *arg) {
    (void)arg;
    for (;;) {
        pthread_mutex_lock(&table_lock);
        burn(20 * XTC_US);
        pthread_mutex_unlock(&table_lock);
        nap(5 * XTC_MS);
    }
}

static void start(void) {
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, refresh_table, NULL) == 0);
    spawn(1, "geocoder", geocoder, NULL);
}

int main(void) {
    return run_in_service(start);
}
