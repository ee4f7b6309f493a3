/* What each consumer builds as C: a request and its answer between two loops. */
#include <stdio.h>
#include <xtc.h>

static void doubler(void *unused) {
    xtc_msg_t request;

    (void)unused;
    if (xtc_recv_ex(&request, XTC_FOREVER) == XTC_OK) {
        int answer = 2 * *(int *)request.data;

        xtc_send(request.from, &answer, sizeof answer);
        xtc_free(request.data);
    }
}

static void asker(void *server) {
    int number = 21;

    if (xtc_send(*(xtc_pid_t *)server, &number, sizeof number) == XTC_OK &&
        xtc_recv_into(&number, sizeof number, NULL, XTC_FOREVER) == XTC_OK) {
        printf("C %d %s %s\n", number, xtc_version_string(), xtc_probes_mode());
    }
}

int main(void) {
    xtc_exec_t *exec;
    xtc_pid_t server;

    if (xtc_exec_init(&exec, 2) ||
        xtc_proc_spawn(xtc_exec_loop(exec, 1), doubler, NULL, NULL, &server) ||
        xtc_proc_spawn(xtc_exec_loop(exec, 0), asker, &server, NULL, NULL) || xtc_exec_run(exec)) {
        fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    return xtc_exec_fini(exec);
}
