/* backlog.c: finding the processes that have fallen behind. */
#include "check.h"

static void stuck(void *unused) {
    (void)unused;
    xtc_proc_sleep(XTC_FOREVER);
}

static int show(const xtc_proc_info_t *info, void *unused) {
    char name[XTC_PROC_NAME_MAX + 1];

    (void)unused;
    if (info->mbox_len > 0 && xtc_proc_name(info->pid, name, sizeof name) == XTC_OK) {
        printf("%s: %zu of %zu unread\n", name, info->mbox_len, info->mbox_cap);
    }
    return 0; /* go on */
}

int main(void) {
    xtc_proc_opts_t opts = {.name = "indexer", .mailbox_cap = 3};
    xtc_loop_t *loop;
    xtc_pid_t pid;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, stuck, NULL, &opts, &pid));
    while (xtc_send(pid, "job", 3) == XTC_OK) {
    }
    check(xtc_inspect_procs(show, NULL));
    check(xtc_loop_fini(loop));
}
