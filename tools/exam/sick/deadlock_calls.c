/*
 * Three servers call one another in a ring, and customers queue behind them.
 *
 * kind: deadlock
 * culprit: pricing
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_pid_t orders, pricing, discounts;

static int call_next(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    xtc_pid_t self = xtc_self();
    xtc_pid_t next = self == orders ? pricing : self == pricing ? discounts : orders;

    (void)state;
    CHECK(xtc_svr_call(next, request, size, NULL, NULL, XTC_FOREVER));
    return xtc_svr_reply(call, NULL, 0);
}

static void customer(void *arg) {
    (void)arg;
    CHECK(xtc_svr_call(orders, "buy", 3, NULL, NULL, XTC_FOREVER));
}

static void start(void) {
    orders = spawn_server(0, "orders", call_next);
    pricing = spawn_server(1, "pricing", call_next);
    discounts = spawn_server(0, "discounts", call_next);
    spawn_many(5, "customer", customer);
}

int main(void) {
    return run_in_service(start);
}
