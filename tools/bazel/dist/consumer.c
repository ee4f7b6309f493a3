/* What the dist test builds against the unpacked archive: a process that mails itself. */
#include <stdio.h>
#include <string.h>

#include <xtc.h>

static void echo_version(void *arg) {
    int *status = arg;
    const char *version = xtc_version_string();
    void *msg;
    size_t size;

    if (xtc_send(xtc_self(), version, strlen(version) + 1) != XTC_OK ||
        xtc_recv(&msg, &size, 0) != XTC_OK)
        return;
    puts(msg);
    xtc_free(msg);
    *status = 0;
}

int main(void) {
    int status = 1;
    xtc_loop_t *loop;
    xtc_pid_t pid;

    if (xtc_loop_init(&loop) != XTC_OK ||
        xtc_proc_spawn(loop, echo_version, &status, NULL, &pid) != XTC_OK ||
        xtc_loop_run(loop) != XTC_OK || xtc_loop_fini(loop) != XTC_OK) {
        fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    return status;
}
