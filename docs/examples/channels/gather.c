/* gather.c: makes three calls at once, and gives up on the first error or after 200 ms. */
#include "check.h"

struct call {
    int64_t takes_ns;
    int result;
};

static int make_call(void *arg) {
    const struct call *call = arg;
    int result = xtc_proc_sleep(call->takes_ns); /* stands for any wait */

    return result != XTC_OK ? result : call->result;
}

static int gather(struct call calls[3]) {
    xtc_group_t *group;
    int result;

    check(xtc_deadline_push(200 * XTC_MS));
    check(xtc_group_create(NULL, &group));
    for (int i = 0; i < 3; i++) {
        check(xtc_group_spawn(group, make_call, &calls[i]));
    }
    result = xtc_group_join(group); /* no child is left after this */
    check(xtc_deadline_pop());
    return result;
}

static int client(void *unused) {
    struct call one_fails[3] = {{XTC_MS, 0}, {XTC_MS, 503}, {XTC_FOREVER, 0}};
    struct call one_hangs[3] = {{XTC_MS, 0}, {XTC_MS, 0}, {XTC_FOREVER, 0}};

    (void)unused;
    printf("one fails: %d\n", gather(one_fails));
    printf("one hangs: %s\n", gather(one_hangs) == XTC_E_DEADLINE ? "too late" : "in time");
    return 0;
}

int main(void) {
    return xtc_main(client, NULL, NULL);
}
