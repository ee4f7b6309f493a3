/*
 * A semaphore of one unit serves as a lock, and is held across a slow call. Each request is a new
 * process, and spends about 95% of its life in the queue.
 *
 * kind: convoy
 * culprit: checkout
 * after: 4
 */
#include "tools/exam/service.h"

static xtc_sem_t *token_lock;
static xtc_pid_t issuer;

static int issue(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state;
    nap(15 * XTC_MS);
    CHECK(xtc_svr_reply(call, request, size));
    return XTC_SVR_CONTINUE;
}

static void checkout(void *arg) {
    void *token;
    size_t size;

    CHECK(xtc_sem_acquire(token_lock, 1, XTC_FOREVER));
    CHECK(xtc_svr_call(issuer, "t", 1, &token, &size, XTC_FOREVER));
    CHECK(xtc_sem_post(token_lock, 1));
    xtc_free(token);
    CHECK(xtc_sem_post(arg, 1));
}

static void start(void) {
    xtc_sem_t *admitted;

    CHECK(xtc_sem_create(1, &token_lock));
    CHECK(xtc_sem_create(24, &admitted));
    issuer = spawn_server(1, "issuer", issue);
    for (int i = 0;; i++) {
        CHECK(xtc_sem_acquire(admitted, 1, XTC_FOREVER));
        spawn(i % N_LOOPS, "checkout", checkout, admitted);
    }
}

int main(void) {
    return run_in_service(start);
}
