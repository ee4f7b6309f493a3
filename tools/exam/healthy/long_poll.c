/*
 * Watchers call a server, which by design keeps each call open until the settings change. That is
 * every eight seconds. It answers other calls at once.
 *
 * after: 14
 */
#include "tools/exam/service.h"

enum { N_WATCHERS = 12 };

static xtc_pid_t settings;
static xtc_svr_call_t *watches[N_WATCHERS];
static int n_watches;

/* 'w' watches, 's' sets and 'g' gets. */
static int handle_call(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    char verb = *(const char *)request;

    (void)state;
    if (verb == 'w') {
        REQUIRE(n_watches < N_WATCHERS);
        watches[n_watches++] = xtc_svr_call_save(call);
        return XTC_SVR_NOREPLY;
    }
    while (verb == 's' && n_watches > 0) {
        CHECK(xtc_svr_reply(watches[--n_watches], request, size));
    }
    CHECK(xtc_svr_reply(call, request, size));
    return XTC_SVR_CONTINUE;
}

static void ask(char verb) {
    void *reply;
    size_t size;

    CHECK(xtc_svr_call(settings, &verb, 1, &reply, &size, 30 * XTC_SEC));
    xtc_free(reply);
}

static void watcher(void *arg) {
    (void)arg;
    for (;;) {
        ask('w');
    }
}

static void start(void) {
    settings = spawn_server(1, "settings", handle_call);
    spawn_many(N_WATCHERS, "watcher", watcher);
    for (int i = 1;; i++) {
        nap(100 * XTC_MS);
        ask(i % 80 == 0 ? 's' : 'g');
    }
}

int main(void) {
    return run_in_service(start);
}
