/* tree.c: a pool of jobs, under a root that also has the process that fills it. */
#include "check.h"

static xtc_supervisor_t *root;

static void job(void *file) {
    printf("working on %s\n", (char *)file);
    check(xtc_proc_sleep(XTC_FOREVER));
}

static void dispatcher(void *pool) {
    static char files[2][8] = {"a.txt", "b.txt"};

    for (int i = 0; i < 2; i++) {
        xtc_child_spec_t spec = {.arg = files[i]}; /* the rest is the template's */

        check(xtc_sup_add_child(pool, &spec, NULL));
    }
    printf("the pool has %d children\n", xtc_sup_n_children(pool));
    check(xtc_sup_stop(root));
}

static int supervise(void *unused) {
    xtc_sup_opts_t pool_opts = {.strategy = XTC_SUP_SIMPLE_OFO};
    xtc_child_spec_t job_template = {.name = "job", .fn = job, .policy = XTC_RESTART_TRANSIENT};
    xtc_supervisor_t *pool;

    (void)unused;
    check(xtc_sup_create(&pool_opts, &job_template, 1, &pool));
    xtc_child_spec_t children[] = {
        {.name = "pool", .fn = xtc_sup_main, .arg = pool},
        {.name = "dispatcher", .fn = dispatcher, .arg = pool},
    };
    check(xtc_sup_start(xtc_loop_current(), NULL, children, 2, &root));
    check(xtc_sup_join(root, XTC_FOREVER));
    printf("the pool has %d children\n", xtc_sup_n_children(pool));
    check(xtc_sup_release(pool));
    return 0;
}

int main(void) {
    return xtc_main(supervise, NULL, NULL);
}
