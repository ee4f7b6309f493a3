/*
 * These examples are copied exactly from the libxtc 1.x manual, to check that programs like them
 * still work.
 */
#include "inspect/manual_examples.h"

#include <stdio.h>
#include <xtc.h>
#include <xtc_inspect.h>
#include <xtc_runtime.h>

#define log_warn(format, ...) printf("warning: " format "\n", __VA_ARGS__)

/* clang-format off */
static int
on_proc(const xtc_proc_info_t *p, void *user)
{
        (void)user;
        if (p->mbox_len > 0)
                printf("pid=%llu mbox=%zu peak=%zu state=%d\n",
                    (unsigned long long)p->pid,
                    p->mbox_len, p->mbox_peak, p->run_state);
        return (0);                 /* 0 = keep going */
}

void example_show_processes(void) {
int n = xtc_inspect_procs(on_proc, NULL);
printf("%d live procs\n", n);
}

void example_check_mailbox(xtc_pid_t pid) {
xtc_proc_info_t info;
if (xtc_proc_info(pid, &info) == XTC_OK && info.mbox_len > info.mbox_cap / 2)
        log_warn("proc %llu mailbox half full", (unsigned long long)pid);
}
/* clang-format on */
