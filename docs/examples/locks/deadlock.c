/* deadlock.c: two transactions lock two rows in opposite orders, and one of them starts over. */
#include "check.h"

static xtc_lockmgr_t *manager;
static int n_commits, n_retries;

/* Each letter of `rows` names a row. */
static int lock_rows(xtc_locker_t locker, const char *rows) {
    int result = XTC_OK;

    for (; *rows != '\0' && result == XTC_OK; rows++) {
        result = xtc_lock_get(manager, locker, rows, 1, XTC_LOCK_X, XTC_FOREVER);
        xtc_yield();
    }
    return result;
}

static void transaction(void *rows) {
    xtc_locker_t locker;
    int result;

    check(xtc_lockmgr_id(manager, &locker));
    while ((result = lock_rows(locker, rows)) == XTC_E_DEADLK) {
        check(xtc_lock_release_all(manager, locker));
        n_retries++;
    }
    check(result);
    n_commits++;
    check(xtc_lock_release_all(manager, locker));
    check(xtc_lockmgr_id_free(manager, locker));
}

int main(void) {
    xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;
    char forward[] = "ab", backward[] = "ba";
    xtc_loop_t *loop;

    opts.detect_mode = XTC_LOCK_DETECT_ON_BLOCK;
    check(xtc_lockmgr_create(&opts, &manager));
    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, transaction, forward, NULL, NULL));
    check(xtc_proc_spawn(loop, transaction, backward, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    xtc_lockmgr_destroy(manager);
    printf("%d commits, %d retry\n", n_commits, n_retries);
}
