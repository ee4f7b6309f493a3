/* hibernate.c: a process that holds no stack between messages. */
#include "check.h"

static void session(void *state) {
    int *total = state;
    int amount;

    check(xtc_recv_into(&amount, sizeof amount, NULL, XTC_FOREVER));
    *total += amount;
    printf("the total is %d\n", *total);
    if (*total < 6) {
        check(xtc_proc_hibernate(session, total)); /* the next message starts session() afresh */
    }
}

int main(void) {
    xtc_loop_t *loop;
    xtc_pid_t pid;
    int total = 0;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, session, &total, NULL, &pid));
    for (int amount = 1; amount <= 3; amount++) {
        check(xtc_send_after(pid, &amount, sizeof amount, amount * XTC_MS, NULL));
    }
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
}
