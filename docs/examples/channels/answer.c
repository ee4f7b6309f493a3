/* answer.c: gets an answer although its own mailbox is full. */
#include "check.h"

static void oracle(void *unused) {
    xtc_reply_t reply;

    (void)unused;
    check(xtc_recv_into(&reply, sizeof reply, NULL, XTC_FOREVER));
    check(xtc_reply_send(reply, "yes", 4));
}

static int asker(void *unused) {
    xtc_pid_t pid;
    xtc_reply_t reply;
    void *answer;

    (void)unused;
    while (xtc_send(xtc_self(), "noise", 6) == XTC_OK) {
    }
    check(xtc_proc_spawn(xtc_loop_current(), oracle, NULL, NULL, &pid));
    check(xtc_reply_open(pid, &reply));
    check(xtc_send(pid, &reply, sizeof reply));
    check(xtc_reply_wait(reply, &answer, NULL, XTC_FOREVER));
    printf("the answer is %s\n", (char *)answer);
    xtc_free(answer);
    return 0;
}

int main(void) {
    return xtc_main(asker, NULL, NULL);
}
