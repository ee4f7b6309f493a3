/* sort.c: gives a child program its input, and reads its output. */
#include <sys/wait.h>

#include "check.h"

static int run(void *unused) {
    const char *const argv[] = {"sort", "-r", NULL};
    xtc_cmd_t *cmd;
    char bytes[512];
    size_t n;
    int status;

    (void)unused;
    check(xtc_cmd_start(argv, &(xtc_cmd_opts_t){.pipe_in = 1, .pipe_out = 1}, &cmd));
    check(xtc_stream_write(xtc_cmd_stream(cmd, 0), "a\nb\n", 4, XTC_FOREVER));
    check(xtc_stream_close(xtc_cmd_stream(cmd, 0)));
    do {
        check(xtc_stream_read(xtc_cmd_stream(cmd, 1), bytes, sizeof bytes, &n, XTC_FOREVER));
        printf("%.*s", (int)n, bytes);
    } while (n > 0);
    check(xtc_cmd_wait(cmd, &status, XTC_FOREVER));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
