/*
 * The whole program is paused for 100 ms in every 250, as a CPU quota would pause it. No process is
 * to blame.
 *
 * kind: throttled
 * after: 4
 */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tools/exam/service.h"

static _Noreturn void throttle(pid_t parent) {
    REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    usleep(700 * 1000);
    while (getppid() == parent) {
        REQUIRE(kill(parent, SIGSTOP) == 0);
        usleep(100 * 1000);
        REQUIRE(kill(parent, SIGCONT) == 0);
        usleep(150 * 1000);
    }
    _exit(0);
}

int main(void) {
    pid_t parent = getpid(), child = fork();

    REQUIRE(child >= 0);
    if (child == 0) {
        throttle(parent);
    }
    return run_bare(service_start);
}
