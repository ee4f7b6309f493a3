/* overdraft.c: two customers draw on one account, at nearly the same time. */
#include <fcntl.h>

#include "check.h"

struct account {
    int balance;
    int journal;
    int64_t journal_size;
};

static void withdraw(void *arg) {
    struct account *account = arg;

    check(xtc_proc_sleep((int64_t)xtc_sim_rand(5 * XTC_MS)));
    if (account->balance >= 80) {
        account->journal_size += 4;
        check(xtc_aio_pwrite(account->journal, "-80\n", 4, account->journal_size - 4));
        account->balance -= 80;
        xtc_sim_note("paid", 80);
    }
}

static int test(uint64_t seed, void *unused) {
    struct account account = {.balance = 100};
    xtc_exec_t *exec;

    (void)unused;
    check(xtc_sim_exec_init(&exec, 1, seed));
    check(xtc_aio_open("journal", O_WRONLY | O_CREAT, 0600, &account.journal));
    for (int i = 0; i < 2; i++) {
        xtc_proc_opts_t opts = {.name = i == 0 ? "shop" : "cash"};

        check(xtc_proc_spawn(xtc_exec_loop(exec, 0), withdraw, &account, &opts, NULL));
    }
    check(xtc_sim_exec_run(exec, seed, 0));
    check(xtc_exec_fini(exec));
    return account.balance < 0;
}

int main(void) {
    return xtc_sim_sweep(1, 10000, test, NULL, NULL) != XTC_OK;
}
