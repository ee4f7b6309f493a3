/* shop.c: a service with two causes of slow requests, for docs/debugging.md. It runs until Ctrl-C.
 */
#include <unistd.h>

#include "check.h"

enum { CLIENTS = 8 };

static xtc_svr_t *stock;

/* It stands for a query. One order in 5,000 misses the index. */
static int reserve(void *unused, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)unused, (void)size;
    if (*(const uint64_t *)request % 5000 == 0) {
        check(xtc_proc_sleep(40 * XTC_MS));
    }
    return xtc_svr_reply(call, "", 0);
}

static int ask_stock(void *order) {
    return xtc_svr_call(xtc_svr_pid(stock), order, sizeof(uint64_t), NULL, NULL, XTC_FOREVER);
}

static int ask_bank(void *unused) {
    (void)unused;
    return xtc_proc_sleep(2 * XTC_MS);
}

static int check_out(uint64_t order) {
    xtc_group_t *calls;
    int rc;

    check(xtc_span_begin("checkout", order));
    check(xtc_group_create(&(xtc_group_opts_t){.name = "calls"}, &calls));
    (void)xtc_group_spawn(calls, ask_stock, &order);
    (void)xtc_group_spawn(calls, ask_bank, NULL);
    rc = xtc_group_join(calls);
    check(xtc_span_end());
    return rc;
}

static void serve(void *number) {
    for (uint64_t order = (uintptr_t)number; check_out(order) == XTC_OK; order += CLIENTS) {
    }
}

/* It stands for a library that writes and flushes a file, and blocks meanwhile. */
static void keep_audit_trail(void *unused) {
    (void)unused;
    while (xtc_proc_sleep(100 * XTC_MS) == XTC_OK) {
        (void)usleep(15000);
    }
}

static int run(void *unused) {
    xtc_loop_t *loop = xtc_loop_current();

    check(xtc_svr_start(loop, &(xtc_svr_callbacks_t){.handle_call = reserve}, unused,
                        &(xtc_svr_opts_t){.name = "stock"}, &stock));
    check(xtc_proc_spawn(loop, keep_audit_trail, NULL, &(xtc_proc_opts_t){.name = "audit"}, NULL));
    for (uintptr_t i = 1; i <= CLIENTS; i++) {
        check(xtc_proc_spawn(loop, serve, (void *)i, &(xtc_proc_opts_t){.name = "client"}, NULL));
    }
    return xtc_proc_sleep(XTC_FOREVER);
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
