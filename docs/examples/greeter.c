/* greeter.c */
#include <stdio.h>
#include <xtc.h>

static void greeter(void *unused) {
    char name[32];
    (void)unused;
    if (xtc_recv_into(name, sizeof name, NULL, XTC_FOREVER) == XTC_OK) {
        printf("hello, %s\n", name);
    }
}

int main(void) {
    xtc_loop_t *loop;
    xtc_pid_t pid;
    if (xtc_loop_init(&loop) || xtc_proc_spawn(loop, greeter, NULL, NULL, &pid) ||
        xtc_send(pid, "world", 6) || xtc_loop_run(loop)) {
        fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    return xtc_loop_fini(loop);
}
