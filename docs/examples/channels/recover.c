/* recover.c: the holder of a mutex is killed half way, and the next one repairs the damage. */
#include "check.h"

static xtc_amutex_t *mutex;
static int checking = 100, savings = 0; /* they add up to 100 */

static void transfer(void *unused) {
    (void)unused;
    check(xtc_amutex_lock(mutex, XTC_FOREVER));
    checking -= 30;
    check(xtc_proc_sleep(XTC_FOREVER)); /* the kill lands here */
    savings += 30;
    check(xtc_amutex_unlock(mutex));
}

static int audit(void *unused) {
    xtc_pid_t pid;
    int result;

    (void)unused;
    check(xtc_amutex_create(&mutex));
    check(xtc_proc_spawn(xtc_loop_current(), transfer, NULL, NULL, &pid));
    xtc_yield();
    check(xtc_exit_pid(pid, 1));

    result = xtc_amutex_lock(mutex, XTC_FOREVER);
    if (result == XTC_E_POISONED) {
        check(xtc_amutex_lock_to_repair(mutex, XTC_FOREVER));
        printf("the holder died, leaving %d + %d\n", checking, savings);
        checking = 100 - savings;
        check(xtc_amutex_mark_repaired(mutex));
    } else {
        check(result);
    }
    printf("now %d + %d\n", checking, savings);
    check(xtc_amutex_unlock(mutex));
    xtc_amutex_destroy(mutex);
    return 0;
}

int main(void) {
    return xtc_main(audit, NULL, NULL);
}
