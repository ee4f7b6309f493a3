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

static int transaction(void *rows) {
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
    return xtc_lockmgr_id_free(manager, locker);
}

static int run(void *unused) {
    xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;
    char forward[] = "ab", backward[] = "ba";
    xtc_group_t *both;

    (void)unused;
    opts.detect_mode = XTC_LOCK_DETECT_ON_BLOCK;
    check(xtc_lockmgr_create(&opts, &manager));
    check(xtc_group_create(&(xtc_group_opts_t){.same_loop = 1}, &both));
    check(xtc_group_spawn(both, transaction, forward));
    check(xtc_group_spawn(both, transaction, backward));
    check(xtc_group_join(both));
    xtc_lockmgr_destroy(manager);
    printf("%d commits, %d retry\n", n_commits, n_retries);
    return 0;
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
