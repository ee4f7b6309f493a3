/*
 * A process joins a group while it holds the mutex that the group's children need.
 *
 * kind: deadlock
 * culprit: checkout
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_amutex_t *basket;

static int price_item(void *arg) {
    (void)arg;
    CHECK(xtc_amutex_lock(basket, XTC_FOREVER));
    return xtc_amutex_unlock(basket);
}

static void checkout(void *arg) {
    xtc_group_t *group;

    (void)arg;
    CHECK(xtc_amutex_lock(basket, XTC_FOREVER));
    CHECK(xtc_group_create(&(xtc_group_opts_t){.name = "price-item"}, &group));
    for (int i = 0; i < 3; i++) {
        CHECK(xtc_group_spawn(group, price_item, NULL));
    }
    CHECK(xtc_group_join(group));
    CHECK(xtc_amutex_unlock(basket));
}

static void start(void) {
    CHECK(xtc_amutex_create(&basket));
    spawn(0, "checkout", checkout, NULL);
}

int main(void) {
    return run_in_service(start);
}
