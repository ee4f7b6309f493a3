/* cleanup.c: a killed process still releases what it holds. */
#include "check.h"

static void release(void *buffer) {
    xtc_free(buffer);
    puts("buffer released");
}

static void worker(void *unused) {
    (void)unused;
    check(xtc_defer_push(release, xtc_malloc(4096)));
    check(xtc_mask_enter());
    xtc_yield(); /* without the mask, the kill would land here */
    puts("update finished");
    xtc_mask_leave(); /* it lands here */
    puts("not reached");
    check(xtc_defer_pop(1));
}

static void boss(void *loop) {
    xtc_pid_t pid;

    check(xtc_proc_spawn(loop, worker, NULL, NULL, &pid));
    check(xtc_exit_pid(pid, 1));
}

int main(void) {
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, boss, loop, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
}
