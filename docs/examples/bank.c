/* bank.c: finds a rare deadlock, by simulating two cores from one seed after another. */
#include <xtc.h>

static xtc_amutex_t *accounts[2];

static void transfer(void *from) {
    xtc_amutex_t *to = accounts[from == accounts[0]];

    xtc_proc_sleep((int64_t)xtc_sim_rand(10 * XTC_SEC));
    xtc_amutex_lock(from, XTC_FOREVER);
    xtc_proc_sleep(XTC_MS);
    xtc_amutex_lock(to, XTC_FOREVER);
    xtc_amutex_unlock(to);
    xtc_amutex_unlock(from);
}

static int trial(uint64_t seed, void *unused) {
    xtc_exec_t *exec;
    xtc_proc_opts_t rent = {.name = "rent"}, refund = {.name = "refund"};
    int failed = xtc_sim_exec_init(&exec, 2, seed) ||
                 xtc_proc_spawn(xtc_exec_loop(exec, 0), transfer, accounts[0], &rent, NULL) ||
                 xtc_proc_spawn(xtc_exec_loop(exec, 1), transfer, accounts[1], &refund, NULL) ||
                 xtc_sim_exec_run(exec, seed, 0);

    (void)unused;
    return xtc_exec_fini(exec) || failed;
}

int main(void) {
    return xtc_amutex_create(&accounts[0]) || xtc_amutex_create(&accounts[1]) ||
           xtc_sim_sweep(1, 100000, trial, NULL, NULL);
}
