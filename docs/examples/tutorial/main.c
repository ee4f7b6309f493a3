/* main.c: runs the office until Ctrl-C. Usage: office [PORT] */
#include <stdlib.h>

#include "office.h"

static int run(void *port) {
    struct office office = {0};
    int rc = office_open(&office, *(int *)port);

    if (rc != XTC_OK) {
        return rc; /* xtc_main prints the error */
    }
    xtc_log(XTC_LOG_INFO, "listening on port %d", xtc_server_port(office.server));
    xtc_proc_sleep(XTC_FOREVER); /* Ctrl-C or SIGTERM ends this wait */
    return xtc_server_stop(office.server, XTC_SEC);
}

int main(int argc, char **argv) {
    return xtc_main(run, &(int){argc > 1 ? atoi(argv[1]) : 7000}, NULL);
}
