/*
 * Clients call a server that calls another, and groups wait for them. Someone always waits, but
 * never in a cycle.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_pid_t orders, stock;

static int count_stock(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    nap(2 * XTC_MS);
    return xtc_svr_reply(call, request, size);
}

static int take_order(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    CHECK(xtc_svr_call(stock, request, size, NULL, NULL, XTC_FOREVER));
    return xtc_svr_reply(call, NULL, 0);
}

static int order_item(void *arg) {
    (void)arg;
    return xtc_svr_call(orders, "buy", 3, NULL, NULL, XTC_FOREVER);
}

static void start(void) {
    stock = spawn_server(0, "stock", count_stock);
    orders = spawn_server(1, "orders", take_order);
    for (xtc_group_t *group;;) {
        CHECK(xtc_group_create(&(xtc_group_opts_t){.name = "order-item"}, &group));
        for (int i = 0; i < 3; i++) {
            CHECK(xtc_group_spawn(group, order_item, NULL));
        }
        CHECK(xtc_group_join(group));
    }
}

int main(void) {
    return run_in_service(start);
}
