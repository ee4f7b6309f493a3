/*
 * A test program. Two processes exchange messages in spans, and then the program dumps its timeline
 * to stdout, crashes or exits, as its argument says.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc.h>

enum { ROUNDS = 5, EXIT_HANDLED = 42 };

static xtc_exec_t *exec;
static const char *how;

static void echo(void *unused) {
    (void)unused;
    for (xtc_msg_t msg; xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK;) {
        (void)xtc_send(msg.from, msg.data, msg.size);
        xtc_free(msg.data);
    }
}

static void do_nothing(void *unused) {
    (void)unused;
}

static int recurse(volatile char *above, size_t levels) {
    volatile char frame[512];

    frame[0] = *above;
    return levels != 0 ? recurse(frame, levels - 1) + frame[0] : 0;
}

static void ask(void *unused) {
    xtc_proc_opts_t opts = {.name = "a \"b\"\\\n\x1b[31m\xff é", .daemon = 1};
    xtc_pid_t peer = XTC_PID_NONE;
    char byte = 0;

    (void)xtc_proc_spawn(xtc_exec_loop(exec, 1), echo, unused, &opts, &peer);
    (void)xtc_proc_spawn(xtc_loop_current(), do_nothing, unused, &(xtc_proc_opts_t){.name = "gone"},
                         NULL);
    xtc_yield();
    for (int round = 0; round < ROUNDS; round++) {
        (void)xtc_span_begin(opts.name, 0);
        (void)xtc_send(peer, &byte, 1);
        (void)xtc_recv_into(&byte, 1, NULL, XTC_FOREVER);
        (void)xtc_span_end();
    }
    (void)!chdir("/");
    if (strcmp(how, "dump") == 0) {
        (void)xtc_tail_dump(STDOUT_FILENO);
    } else if (strcmp(how, "overflow") == 0) {
        (void)recurse(&byte, (size_t)getpid() << 20);
    } else if (strcmp(how, "exit") != 0) {
        abort();
    }
}

static void on_abort(int signo) {
    _exit(signo == SIGABRT ? EXIT_HANDLED : EXIT_FAILURE);
}

int main(int argc, char **argv) {
    how = argc > 1 ? argv[1] : "dump";
    if (strcmp(how, "handled") == 0) {
        (void)signal(SIGABRT, on_abort);
    }
    if (xtc_exec_init(&exec, 2) != XTC_OK) {
        return EXIT_FAILURE;
    }
    (void)xtc_proc_spawn(xtc_exec_loop(exec, 0), ask, NULL, &(xtc_proc_opts_t){.name = "asker"},
                         NULL);
    return xtc_exec_run(exec) == XTC_OK && xtc_exec_fini(exec) == XTC_OK ? 0 : EXIT_FAILURE;
}
