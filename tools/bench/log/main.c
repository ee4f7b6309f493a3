/* Times a call of xtc_log() in a process, with stderr on a file, beside fprintf() to the same. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xtc.h>

enum { ROUNDS = 21, BURST = 20000 };

#define MESSAGE "GET %s answered with %d", "/orders/recent", 200

enum measure { TEXT, JSON, LEFT_OUT, ALONE, FPRINTF, N_MEASURES };

static double time_calls(enum measure measure) {
    int count = measure == ALONE ? 1 : BURST;
    int64_t start_ns;

    (void)xtc_log_set_format(measure == JSON ? XTC_LOG_JSON : XTC_LOG_TEXT);
    (void)xtc_proc_sleep(25 * XTC_MS); /* the last burst has been written, and is over */
    start_ns = xtc_clock_mono();
    for (int i = 0; i < count; i++) {
        if (measure == FPRINTF) {
            (void)fprintf(stderr, MESSAGE);
        } else {
            xtc_log(measure == LEFT_OUT ? XTC_LOG_DEBUG : XTC_LOG_INFO, MESSAGE);
        }
    }
    return (double)(xtc_clock_mono() - start_ns) / count;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int run(void *unused) {
    static const char *const names[] = {"text, in a burst", "JSON, in a burst", "below the level",
                                        "text, alone", "fprintf(stderr)"};
    double ns[N_MEASURES][ROUNDS];

    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        for (int measure = 0; measure < N_MEASURES; measure++) {
            ns[measure][round] = time_calls((enum measure)measure);
        }
    }
    for (int measure = 0; measure < N_MEASURES; measure++) {
        qsort(ns[measure], ROUNDS, sizeof ns[0][0], compare);
        printf("%-18s %8.0f ns\n", names[measure], ns[measure][ROUNDS / 2]);
    }
    printf("%llu lines were dropped\n", (unsigned long long)xtc_log_dropped());
    return 0;
}

int main(void) {
    FILE *file = tmpfile();

    if (file == NULL || dup2(fileno(file), STDERR_FILENO) < 0) {
        perror("log");
        return EXIT_FAILURE;
    }
    return xtc_main(run, NULL, &(xtc_main_opts_t){.n_loops = 1});
}
