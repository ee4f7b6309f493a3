/* Uses the amalgamation as a program would. It prints the probe mode. */
#include <stdio.h>
#include <stdlib.h>

#include "xtc.h"

static void require(int holds) {
    if (!holds) {
        fprintf(stderr, "failed; the last error is \"%s\"\n", xtc_last_error());
        exit(1);
    }
}

/* Answers from a new thread each time that the two pinned askers take turns. */
static void wanderer(void *n_moves) {
    xtc_pid_t self = xtc_self();
    int last_loop = xtc_exec_loop_id();
    xtc_msg_t msg;

    while (xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK) {
        int loop = xtc_exec_loop_id();

        require(xtc_self() == self);
        *(int *)n_moves += loop != last_loop;
        last_loop = loop;
        require(xtc_send(msg.from, &loop, sizeof loop) == XTC_OK);
        xtc_free(msg.data);
    }
}

static void asker(void *server) {
    for (int i = 0; i < 200; i++) {
        int loop = -1;

        require(xtc_send(*(xtc_pid_t *)server, "", 1) == XTC_OK);
        require(xtc_recv_into(&loop, sizeof loop, NULL, XTC_FOREVER) == XTC_OK && loop >= 0);
        require(xtc_proc_sleep(100 * XTC_US) == XTC_OK);
    }
}

int main(void) {
    xtc_proc_opts_t opts = {.migratable = 1, .daemon = 1};
    xtc_exec_t *exec = NULL;
    xtc_pid_t server = XTC_PID_NONE;
    int n_moves = 0;

    require(xtc_exec_init(&exec, 2) == XTC_OK);
    require(xtc_proc_spawn(xtc_exec_loop(exec, 0), wanderer, &n_moves, &opts, &server) == XTC_OK);
    for (int i = 0; i < 2; i++) {
        require(xtc_proc_spawn(xtc_exec_loop(exec, i), asker, &server, NULL, NULL) == XTC_OK);
    }
    require(xtc_exec_run(exec) == XTC_OK && n_moves > 0);
    require(xtc_exec_fini(exec) == XTC_OK);
    puts(xtc_probes_mode());
    return 0;
}
