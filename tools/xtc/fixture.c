/*
 * A test program with metrics, awkward names and work to record. It prints "ready" and its pid, and
 * exits at the end of its input. With an argument, it leaves only the library's threads running.
 * Environment variables make it do what servers do after making a loop; see settle_down().
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc.h>

static const char awkward[] = "a \"b\"\\\n\x1b[31m\xff é";

__attribute__((noinline)) static void grind_away(void) {
    for (volatile int i = 0; i < 300000; i++) {
    }
}

static uint64_t (*plugin_work)(uint64_t rounds);

static void grind(void *unused) {
    (void)unused;
    for (char byte = 0; xtc_proc_sleep(XTC_MS / 4) == XTC_OK;) {
        grind_away();
        if (plugin_work != NULL) {
            (void)plugin_work(1000000);
        }
        (void)xtc_send(xtc_self(), &byte, 1);
        (void)xtc_recv_into(&byte, 1, NULL, 0);
    }
}

static void hoard(void *unused) {
    (void)xtc_send(xtc_self(), &unused, sizeof unused);
    (void)xtc_proc_sleep(XTC_FOREVER);
}

static void await_end_of_input(void *unused) {
    (void)unused;
    printf("ready %d\n", (int)getpid());
    (void)fflush(stdout);
    (void)xtc_proc_wait_fd(STDIN_FILENO, XTC_IO_READABLE, XTC_FOREVER, NULL);
}

static bool has_step(const char *step) {
    const char *steps = getenv("STEPS");

    return steps != NULL && strstr(steps, step) != NULL;
}

/* Takes the steps that the environment asks for, such as daemon(). Returns false if one fails. */
static bool settle_down(xtc_loop_t **loop) {
    enum { NOBODY = 65534 };
    const char *jail = getenv("JAIL");

    if (getenv("OWN_SOCKET") != NULL) {
        (void)xtc_admin_start(getenv("OWN_SOCKET"));
    }
    if (getenv("OWN_DUMP") != NULL) {
        (void)xtc_tail_enable(XTC_TAIL_ALL);
        (void)xtc_tail_dump_at_crash(getenv("OWN_DUMP"));
    }
    if (getenv("PLUGIN") != NULL) {
        *(void **)&plugin_work = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "burn_in_library");
    }
    return (!has_step("daemon") || (daemon(0, 1) == 0 && xtc_loop_init(loop) == XTC_OK)) &&
           (jail == NULL || (chroot(jail) == 0 && chdir("/") == 0)) &&
           (!has_step("setuid") || setuid(NOBODY) == 0) &&
           (!has_step("seteuid") || seteuid(NOBODY) == 0);
}

static xtc_counter_t *counter;
static xtc_gauge_t *gauge;
static xtc_hist_t *hist;

int main(int argc, char **argv) {
    xtc_metric_opts_t opts = {
        .help = awkward, .labels = &(xtc_metric_label_t){"9 lives", awkward}, .n_labels = 1};
    xtc_loop_t *loop;

    (void)argv;
    if (xtc_loop_init(&loop) || xtc_counter_create_ex("app.requests", &opts, &counter) ||
        xtc_gauge_create("app \"queue\"\n\x1b\xff depth", &gauge) ||
        xtc_hist_create_ex("app.wait_ns", &opts, &hist)) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    if (!settle_down(&loop)) {
        perror("fixture");
        return 1;
    }
    if (argc > 1) {
        (void)xtc_inspect_watch_begin();
        (void)xtc_preempt_set_hog_threshold(XTC_SEC);
        pthread_exit(NULL);
    }
    xtc_counter_add(counter, 3);
    xtc_gauge_set(gauge, -4);
    xtc_hist_record(hist, 1500 * XTC_MS);
    (void)xtc_proc_spawn(loop, grind, NULL, &(xtc_proc_opts_t){.name = "grinder", .daemon = 1},
                         NULL);
    (void)xtc_proc_spawn(loop, hoard, NULL, &(xtc_proc_opts_t){.name = awkward, .daemon = 1}, NULL);
    (void)xtc_proc_spawn(loop, await_end_of_input, NULL, NULL, NULL);
    if (xtc_loop_run(loop) != XTC_OK || has_step("abort")) {
        abort();
    }
    return xtc_loop_fini(loop);
}
