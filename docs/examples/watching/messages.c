/* messages.c: lists each receive with its send. */
#include "check.h"

static void receive_two(void *unused) {
    char text[8];

    (void)unused;
    check(xtc_recv_into(text, sizeof text, NULL, XTC_FOREVER));
    check(xtc_recv_into(text, sizeof text, NULL, XTC_FOREVER));
}

static int show(const xtc_trace_record_t *message, void *unused) {
    (void)unused;
    printf("%zu bytes, sent %s\n", message->size,
           message->sent_ns >= 0 ? "on the record" : "before the record began");
    return 0;
}

int main(void) {
    xtc_loop_t *loop;
    xtc_pid_t pid;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, receive_two, NULL, NULL, &pid));
    check(xtc_send(pid, "early", 5));
    xtc_trace_enable(1);
    check(xtc_send(pid, "late", 4));
    check(xtc_loop_run(loop));
    check(xtc_trace_dump(show, NULL));
    return xtc_loop_fini(loop);
}
