/* The programs that program_test.py watches from outside. Usage: fixture SCENE [COUNT] */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

static long count;

static void say_ready(void) {
    puts("ready");
    (void)fflush(stdout);
}

static int log_lines(void *unused) {
    (void)unused;
    for (long i = 0; i < count; i++) {
        xtc_log(XTC_LOG_INFO, "line %ld says \"%s\"", i, "a\nb\xff");
    }
    return 0;
}

static int flood(void *unused) {
    xtc_group_t *group;

    if (xtc_group_create(NULL, &group) || xtc_group_spawn(group, log_lines, unused) ||
        xtc_group_spawn(group, log_lines, unused) || xtc_group_join(group)) {
        return 1;
    }
    printf("%llu\n", (unsigned long long)xtc_log_dropped());
    return fflush(stdout);
}

static int crash(void *unused) {
    log_lines(unused);
    abort();
}

static int levels(void *unused) {
    (void)unused;
    for (int level = XTC_LOG_DEBUG; level <= XTC_LOG_ERROR; level++) {
        xtc_log((xtc_log_level_t)level, "x");
    }
    return xtc_stream_close(0); /* for a report */
}

/* It holds the only loop for ever. */
static int hog(void *unused) {
    say_ready();
    puts("buffered");
    while (xtc_clock_mono() != 0) {
    }
    return unused != NULL;
}

static int idle(void *unused) {
    (void)unused;
    say_ready();
    return xtc_proc_sleep(XTC_FOREVER) == XTC_E_ABORTED ? 0 : 1;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*fn)(void *);
    } scenes[] = {
        {"flood", flood}, {"crash", crash}, {"levels", levels}, {"hog", hog}, {"idle", idle}};

    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof scenes[0]; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            bool hogs = scenes[i].fn == hog;

            return xtc_main(
                scenes[i].fn, NULL,
                &(xtc_main_opts_t){.n_loops = hogs ? 1 : 2, .grace_ns = hogs ? count * XTC_MS : 0});
        }
    }
    return 2;
}
