/* replicas.c: asks two replicas, and takes the first answer. */
#include "check.h"

static void stuck(void *promise) {
    check(xtc_promise_set_owner(promise, xtc_self())); /* its end fails the future */
    check(xtc_proc_sleep(XTC_FOREVER));
}

static void healthy(void *promise) {
    check(xtc_promise_set(promise, 42, XTC_OK));
}

static int client(void *unused) {
    const xtc_proc_fn replicas[2] = {stuck, healthy};
    const xtc_proc_opts_t opts = {.daemon = 1};
    xtc_future_t *answers[2];
    xtc_future_t *first;
    intptr_t value;

    (void)unused;
    for (int i = 0; i < 2; i++) {
        xtc_promise_t *promise;

        check(xtc_future_new_pair(&promise, &answers[i]));
        check(xtc_proc_spawn(xtc_loop_current(), replicas[i], promise, &opts, NULL));
    }
    check(xtc_future_when_any(answers, 2, &first));
    check(xtc_future_await(first, &value));
    printf("the first answer is %d\n", (int)value);
    return 0;
}

int main(void) {
    return xtc_main(client, NULL, NULL);
}
