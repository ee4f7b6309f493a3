/* details.c: says who waits for a lock, and who has it. */
#include "check.h"

static void take_and_keep(void *mutex) {
    check(xtc_amutex_lock(mutex, XTC_FOREVER));
    check(xtc_proc_sleep(XTC_SEC / 100));
    check(xtc_amutex_unlock(mutex));
}

static int show(const xtc_proc_detail_t *task, void *unused) {
    xtc_proc_detail_t holder;

    (void)unused;
    if (task->waits_for == XTC_WAITS_MUTEX && task->n_blockers == 1 &&
        xtc_proc_detail(task->blockers[0], &holder) == XTC_OK) {
        printf("%s waits for %s\n", task->name, holder.name);
    }
    return 0;
}

static void look(void *unused) {
    check(xtc_inspect_proc_details(show, unused));
}

int main(void) {
    xtc_amutex_t *mutex;
    xtc_loop_t *loop;

    check(xtc_amutex_create(&mutex));
    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, take_and_keep, mutex, &(xtc_proc_opts_t){.name = "first"}, NULL));
    check(xtc_proc_spawn(loop, take_and_keep, mutex, &(xtc_proc_opts_t){.name = "second"}, NULL));
    check(xtc_proc_spawn(loop, look, NULL, NULL, NULL));
    check(xtc_loop_run(loop));
    xtc_amutex_destroy(mutex);
    return xtc_loop_fini(loop);
}
