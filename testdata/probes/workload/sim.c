/* The simulator's own probes, its clock, and the ends of waits inside it. */
#include <fcntl.h>

#include "testdata/probes/workload/stage.h"

/* The strings are on the stack, as a tracer cannot read a page that was never touched. */
static void visit_sites(void *unused) {
    char lit[] = "lit", dark[] = "dark", what[] = "the moon";
    int fd;

    (void)unused;
    for (int i = 0; i < 3; i++) {
        REQUIRE(XTC_SIM_BUGGIFY(lit) && !XTC_SIM_BUGGIFY(dark));
    }
    xtc_sim_nondeterminism(what);
    /* The report of the first trip touches the library's own string. */
    for (int i = 0; i < 2; i++) {
        REQUIRE(xtc_aio_open("/dev/urandom", O_RDONLY, 0, &fd) != XTC_OK);
    }
}

static void play_sites(const char *name) {
    xtc_exec_t *exec = NULL;

    scene("sim_sites %s", name);
    REQUIRE(!XTC_SIM_BUGGIFY("outside"));
    xtc_sim_nondeterminism("outside");
    OK(xtc_sim_exec_init(&exec, 2, 1));
    xtc_sim_strict(0);
    OK(xtc_sim_buggify_force("lit", 1));
    OK(xtc_sim_buggify_force("dark", 0));
    spawn("visitor", xtc_exec_loop(exec, 1), visit_sites, NULL, NULL);
    OK(xtc_sim_exec_run(exec, 1, 0));
    OK(xtc_exec_fini(exec));
}

static void sleep_an_hour(void *unused) {
    (void)unused;
    KNOW("earliest", xtc_clock_mono() + HOUR);
    OK(xtc_proc_sleep(HOUR));
    KNOW("woke", xtc_clock_mono());
}

static void play_virtual_time(void) {
    xtc_exec_t *exec = NULL;

    scene("virtual_time");
    OK(xtc_sim_exec_init(&exec, 2, 1));
    spawn("sleeper", xtc_exec_loop(exec, 1), sleep_an_hour, NULL, NULL);
    OK(xtc_sim_exec_run(exec, 1, 0));
    OK(xtc_exec_fini(exec));
}

static xtc_amutex_t *mutex;

static void wait_for_mutex(void *unused) {
    (void)unused;
    REQUIRE(xtc_amutex_lock(mutex, HOUR) == XTC_E_AGAIN);
}

/* Virtual time moves only when all is idle, so after each sleep the waiter has parked or ended. */
static void end_three_waits(void *arg) {
    xtc_exec_t *exec = arg;
    xtc_loop_t *other = xtc_exec_loop(exec, 1);
    xtc_pid_t killed = spawn("killed", other, wait_for_mutex, NULL, NULL);

    OK(xtc_proc_sleep(XTC_SEC));
    OK(xtc_exit_pid(killed, 9));
    OK(xtc_proc_sleep(XTC_SEC));
    spawn("timed_out", other, wait_for_mutex, NULL, NULL);
    OK(xtc_proc_sleep(2 * HOUR));
    spawn("left", other, wait_for_mutex, NULL, NULL);
    OK(xtc_proc_sleep(XTC_SEC));
    OK(xtc_exec_stop(exec));
}

static void play_endings(void) {
    xtc_exec_t *exec = NULL;

    scene("sim_endings");
    OK(xtc_sim_exec_init(&exec, 2, 1));
    OK(xtc_amutex_create(&mutex));
    OK(xtc_amutex_lock(mutex, 0));
    KNOW("mutex", mutex);
    spawn("director", xtc_exec_loop(exec, 0), end_three_waits, exec, NULL);
    OK(xtc_sim_exec_run(exec, 1, 0));
    OK(xtc_exec_fini(exec));
    OK(xtc_amutex_unlock(mutex));
    xtc_amutex_destroy(mutex);
}

void play_sim(void) {
    play_sites("first_run");
    play_sites("second_run");
    play_virtual_time();
    play_endings();
}
