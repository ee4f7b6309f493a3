/*
 * Prints what the profiler costs pingpong, and how fast the writer is. Each cost is the median
 * ratio of a run with the profiler to one just beside it. Confine it to one CPU, as with taskset,
 * to count the work of the profiler's own thread as well.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xtc.h>

enum { N_PAIRS = 101, N_ROUND_TRIPS = 1000000, N_WRITES = 7, N_SAMPLES = 3000000, N_FRAMES = 16 };

static char path[64];

static void require(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%s; %s\n", xtc_strerror(result), xtc_last_error());
        exit(1);
    }
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static void play(void *peer) {
    for (int64_t i = 0; i < N_ROUND_TRIPS; i++) {
        void *message = NULL;

        require(xtc_send(*(xtc_pid_t *)peer, &i, sizeof i));
        require(xtc_recv(&message, NULL, XTC_FOREVER));
        xtc_free(message);
    }
}

static void answer(void *peer) {
    for (int64_t i = 0; i < N_ROUND_TRIPS; i++) {
        void *message = NULL;

        require(xtc_recv(&message, NULL, XTC_FOREVER));
        xtc_free(message);
        require(xtc_send(*(xtc_pid_t *)peer, &i, sizeof i));
    }
}

/* `opts` is NULL for a run with no profiler. */
static double time_pingpong(const xtc_prof_opts_t *opts) {
    xtc_loop_t *loop = NULL;
    xtc_pid_t pids[2];
    int64_t elapsed_ns;

    require(xtc_loop_init(&loop));
    require(xtc_proc_spawn(loop, play, &pids[1], NULL, &pids[0]));
    require(xtc_proc_spawn(loop, answer, &pids[0], NULL, &pids[1]));
    require(opts != NULL ? xtc_prof_start(opts) : XTC_OK);
    elapsed_ns = -xtc_clock_mono();
    require(xtc_loop_run(loop));
    elapsed_ns += xtc_clock_mono();
    require(opts != NULL ? xtc_prof_stop() : XTC_OK);
    require(xtc_loop_fini(loop));
    (void)unlink(path);
    return (double)elapsed_ns;
}

static void print_cost(const char *name, const xtc_prof_opts_t *opts) {
    double ratios[N_PAIRS];

    for (int i = 0; i < N_PAIRS; i++) {
        double first = time_pingpong(i % 2 == 0 ? opts : NULL);
        double second = time_pingpong(i % 2 == 0 ? NULL : opts);

        ratios[i] = i % 2 == 0 ? first / second : second / first;
    }
    printf("%-20s %+.1f%%\n", name, 100 * (median(ratios, N_PAIRS) - 1));
}

static long peak_kib(void) {
    struct rusage usage;

    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_maxrss : -1;
}

static double samples_per_second(void) {
    uint64_t chain[N_FRAMES] = {0};
    xtc_perfdata_sample_t sample = {.period = 1, .user_ips = chain, .n_user_ips = N_FRAMES};
    xtc_perfdata_t *writer = NULL;
    int64_t elapsed_ns = -xtc_clock_mono();

    require(xtc_perfdata_open(path, &(xtc_perfdata_event_t){.type = 1}, NULL, &writer));
    for (; sample.time < N_SAMPLES; sample.time++) {
        sample.ip = chain[sample.time % N_FRAMES] = sample.time;
        xtc_perfdata_add_sample(writer, &sample);
    }
    require(xtc_perfdata_close(writer));
    elapsed_ns += xtc_clock_mono();
    (void)unlink(path);
    return N_SAMPLES * 1e9 / (double)elapsed_ns;
}

int main(void) {
    char folder[] = "/tmp/xtc-bench-XXXXXX";
    double rates[N_WRITES];
    long before_kib = peak_kib();

    if (mkdtemp(folder) == NULL) {
        perror(folder);
        return 1;
    }
    (void)snprintf(path, sizeof path, "%s/perf.data", folder);
    for (int i = 0; i < N_WRITES; i++) {
        rates[i] = samples_per_second();
    }
    printf("%-20s %.1f million samples a second; memory grew by %ld KiB\n", "the writer",
           median(rates, N_WRITES) / 1e6, peak_kib() - before_kib);
    print_cost("cpu at 99 Hz", &(xtc_prof_opts_t){.path = path, .mode = XTC_PROF_CPU});
    print_cost("parked at 99 Hz", &(xtc_prof_opts_t){.path = path, .mode = XTC_PROF_PARKED});
    print_cost("noise (off and off)", NULL);
    return rmdir(folder);
}
