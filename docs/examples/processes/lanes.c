/* lanes.c: a server keeps most of its loop, however many compactors there are. */
#include <stdio.h>
#include <xtc.h>

static void compact(void *unused) {
    (void)unused;
    for (;;) {
        xtc_yield(); /* after each piece of work */
    }
}

static void serve(void *n_served) {
    for (; *(int *)n_served < 1000; ++*(int *)n_served) {
        xtc_yield();
    }
}

int main(void) {
    xtc_proc_opts_t compactor = {.name = "compactor", .daemon = 1};
    int n_served = 0;
    xtc_loop_t *loop;
    /* The default lane has 100 shares, and this one 25. */
    int rc = xtc_loop_init(&loop) || xtc_exec_class_create(loop, 25, 0, &compactor.sched_class);

    for (int i = 0; rc == XTC_OK && i < 100; i++) {
        rc = xtc_proc_spawn(loop, compact, NULL, &compactor, NULL);
    }
    if (rc || xtc_proc_spawn(loop, serve, &n_served, NULL, NULL) || xtc_loop_run(loop)) {
        fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    printf("served %d\n", n_served);
    return xtc_loop_fini(loop);
}
