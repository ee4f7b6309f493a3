/*
 * A process holds a write lock while it calls a server that needs to read under that lock.
 *
 * kind: deadlock
 * culprit: reloader
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_arwlock_t *settings;
static xtc_pid_t validator;

static int validate(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    CHECK(xtc_arwlock_rdlock(settings, XTC_FOREVER));
    CHECK(xtc_arwlock_unlock(settings));
    return xtc_svr_reply(call, request, size);
}

static void reloader(void *arg) {
    (void)arg;
    CHECK(xtc_arwlock_wrlock(settings, XTC_FOREVER));
    CHECK(xtc_svr_call(validator, "new", 3, NULL, NULL, XTC_FOREVER));
    CHECK(xtc_arwlock_unlock(settings));
}

static void start(void) {
    CHECK(xtc_arwlock_create(&settings));
    validator = spawn_server(1, "validator", validate);
    spawn(0, "reloader", reloader, NULL);
}

int main(void) {
    return run_in_service(start);
}
