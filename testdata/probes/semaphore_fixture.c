/*
 * For each line of its input, sends itself as many messages as the line says, and then prints
 * whether msg__send and msg__recv are enabled.
 */
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

#include "probes/probes.h"

static void check(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "libxtc returned %d\n", result);
        abort();
    }
}

static void send_to_self(void *count) {
    for (long i = 0; i < *(const long *)count; i++) {
        long received;

        check(xtc_send(xtc_self(), &i, sizeof i));
        check(xtc_recv_into(&received, sizeof received, NULL, XTC_FOREVER));
    }
}

int main(void) {
    char line[32];

    while (fgets(line, sizeof line, stdin) != NULL) {
        long count = strtol(line, NULL, 10);
        xtc_loop_t *loop;
        xtc_pid_t pid;

        check(xtc_loop_init(&loop));
        check(xtc_proc_spawn(loop, send_to_self, &count, NULL, &pid));
        check(xtc_loop_run(loop));
        check(xtc_loop_fini(loop));
        printf("send=%d recv=%d\n", XTC_PROBE_ENABLED(MSG_SEND) != 0,
               XTC_PROBE_ENABLED(MSG_RECV) != 0);
        fflush(stdout);
    }
    return 0;
}
