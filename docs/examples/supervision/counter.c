/* counter.c: a named server that adds what is cast to it, and tells the total. */
#include "check.h"

static int add(void *total, const void *msg, size_t size) {
    if (size != sizeof(int)) {
        return XTC_E_INVAL; /* ends the server, with this reason */
    }
    *(int *)total += *(const int *)msg;
    return XTC_SVR_CONTINUE;
}

static int tell(void *total, const void *req, size_t size, xtc_svr_call_t *call) {
    (void)req;
    (void)size;
    return xtc_svr_reply(call, total, sizeof(int));
}

static void say_goodbye(void *total, int reason) {
    printf("ended at %d with reason %d\n", *(int *)total, reason);
}

static void client(void *names) {
    xtc_pid_t counter;
    void *reply;

    check(xtc_reg_whereis(names, "counter", &counter));
    for (int i = 1; i <= 4; i++) {
        check(xtc_svr_cast(counter, &i, sizeof i));
    }
    check(xtc_svr_call(counter, NULL, 0, &reply, NULL, XTC_FOREVER));
    printf("the total is %d\n", *(int *)reply);
    xtc_free(reply);

    check(xtc_svr_cast(counter, "?", 1));
    if (xtc_svr_call(counter, NULL, 0, NULL, NULL, XTC_FOREVER) == XTC_E_NOTFOUND) {
        printf("the call failed at once, and %d names are left\n", xtc_reg_count(names));
    }
}

int main(void) {
    xtc_svr_callbacks_t callbacks = {
        .handle_call = tell, .handle_cast = add, .terminate = say_goodbye};
    int total = 0;
    xtc_loop_t *loop;
    xtc_reg_t *names;
    xtc_svr_t *server;

    check(xtc_loop_init(&loop));
    check(xtc_reg_create(&names));
    check(xtc_svr_start(loop, &callbacks, &total, NULL, &server));
    check(xtc_reg_register(names, "counter", xtc_svr_pid(server)));
    check(xtc_proc_spawn(loop, client, names, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_svr_join(server, XTC_FOREVER));
    xtc_reg_destroy(names);
    return xtc_loop_fini(loop);
}
