/* hello.c: two processes and a round trip. */
#include "check.h"

static void squarer(void *unused) {
    xtc_msg_t request;
    int answer;

    (void)unused;
    check(xtc_recv_ex(&request, XTC_FOREVER));
    answer = *(int *)request.data * *(int *)request.data;
    xtc_free(request.data);
    check(xtc_send(request.from, &answer, sizeof answer));
}

static int client(void *unused) {
    xtc_pid_t server;
    int number = 12;

    (void)unused;
    check(xtc_proc_spawn(xtc_loop_current(), squarer, NULL, NULL, &server));
    check(xtc_send(server, &number, sizeof number));
    check(xtc_recv_into(&number, sizeof number, NULL, 5 * XTC_SEC));
    printf("12 squared is %d\n", number);
    return 0;
}

int main(void) {
    return xtc_main(client, NULL, NULL);
}
