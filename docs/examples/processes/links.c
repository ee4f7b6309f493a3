/* links.c: a failure spreads along a link, and a monitor hears of it. */
#include "check.h"

static void helper(void *unused) {
    (void)unused;
    xtc_exit_self(42);
}

static void worker(void *loop) {
    check(xtc_proc_spawn_link(loop, helper, NULL, NULL, NULL));
    xtc_proc_sleep(XTC_FOREVER);
}

static int watcher(void *unused) {
    xtc_loop_t *loop = xtc_loop_current();
    xtc_down_info_t down;
    void *msg;
    size_t size;

    (void)unused;
    check(xtc_proc_spawn_monitor(loop, worker, loop, NULL, NULL, NULL));
    check(xtc_recv(&msg, &size, XTC_FOREVER));
    check(xtc_down_decode_ex(msg, size, &down));
    xtc_free(msg);
    printf("the worker %s with reason %d\n",
           down.kind == XTC_DOWN_KIND_KILLED ? "was killed" : "exited", down.reason);
    return 0;
}

int main(void) {
    return xtc_main(watcher, NULL, NULL);
}
