/*
 * A server fans a request out to a group, and joins it. One child calls that same server.
 *
 * kind: deadlock
 * culprit: catalog
 */
#include "tools/exam/service.h"

static xtc_pid_t catalog;

static int ask_catalog(char request) {
    void *reply;
    size_t size;

    CHECK(xtc_svr_call(catalog, &request, 1, &reply, &size, XTC_FOREVER));
    xtc_free(reply);
    return XTC_OK;
}

static int fetch_stock(void *arg) {
    (void)arg;
    return xtc_proc_sleep(5 * XTC_MS);
}

static int fetch_price(void *arg) {
    (void)arg;
    return ask_catalog('c');
}

/* 'p' asks for a page, and 'c' for the currency. */
static int handle_call(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    if (*(const char *)request == 'p') {
        xtc_group_t *group;

        CHECK(xtc_group_create(&(xtc_group_opts_t){.name = "page-part"}, &group));
        CHECK(xtc_group_spawn(group, fetch_stock, NULL));
        CHECK(xtc_group_spawn(group, fetch_price, NULL));
        CHECK(xtc_group_join(group));
    }
    CHECK(xtc_svr_reply(call, request, size));
    return XTC_SVR_CONTINUE;
}

static void shopper(void *arg) {
    (void)arg;
    CHECK(ask_catalog('p'));
}

static void start(void) {
    catalog = spawn_server(1, "catalog", handle_call);
    spawn_many(5, "shopper", shopper);
}

int main(void) {
    return run_in_service(start);
}
