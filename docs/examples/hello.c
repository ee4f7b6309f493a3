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

static void client(void *loop) {
    xtc_pid_t server;
    int number = 12;

    check(xtc_proc_spawn(loop, squarer, NULL, NULL, &server));
    check(xtc_send(server, &number, sizeof number));
    check(xtc_recv_into(&number, sizeof number, NULL, 5 * XTC_SEC));
    printf("12 squared is %d\n", number);
}

int main(void) {
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, client, loop, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
}
