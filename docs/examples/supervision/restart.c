/* restart.c: a parser crashes, and the writer that depends on it restarts too. */
#include "check.h"

static xtc_supervisor_t *sup;

static void say_stopped(void *name) {
    printf("%s stops\n", (char *)name);
}

static void service(void *name) {
    int reason;

    printf("%s starts\n", (char *)name);
    check(xtc_proc_at_exit(say_stopped, name));
    check(xtc_recv_into(&reason, sizeof reason, NULL, XTC_FOREVER));
    xtc_exit_self(reason);
}

/* On its first run it makes the parser crash. On its second it ends the program. */
static void writer(void *name) {
    static int n_runs;
    int reason = 42;
    xtc_pid_t parser;

    check(xtc_sup_find_child(sup, "parser", &parser));
    check(n_runs++ == 0 ? xtc_send(parser, &reason, sizeof reason) : xtc_sup_stop(sup));
    service(name);
}

static int supervise(void *unused) {
    xtc_sup_opts_t opts = {.name = "pipeline", .strategy = XTC_SUP_REST_FOR_ONE};
    xtc_child_spec_t children[] = {
        {.name = "reader", .fn = service, .arg = (char[]){"reader"}},
        {.name = "parser", .fn = service, .arg = (char[]){"parser"}},
        {.name = "writer", .fn = writer, .arg = (char[]){"writer"}},
    };

    (void)unused;
    check(xtc_sup_start(xtc_loop_current(), &opts, children, 3, &sup));
    check(xtc_sup_join(sup, XTC_FOREVER));
    return 0;
}

int main(void) {
    return xtc_main(supervise, NULL, NULL);
}
