/*
 * What looking costs a program.
 *
 *   observe           the recorder and a watch on pingpong, then listings of a million processes
 *   observe serve N   pingpong beside N parked processes, for XTC_ADMIN=1. It answers each line of
 *                     its input with its round trips so far, and its clock. top_cost.py drives it.
 *   observe spawn N   the same, but it spawns without end. It answers with its longest pause since
 *                     the last line. why_cost.py drives it.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

enum { ROUNDS = 101, TRIPS = 200000, CROWD = 1000000, LISTINGS = 5 };

static _Atomic uint64_t n_trips;
static _Atomic int64_t longest_gap_ns;
static atomic_bool is_over;

static void check(int rc) {
    if (rc < 0) {
        (void)fprintf(stderr, "observe: %s\n", xtc_last_error());
        exit(1);
    }
}

static void pong(void *unused) {
    (void)unused;
    for (xtc_msg_t msg; xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK; xtc_free(msg.data)) {
        check(xtc_send(msg.from, msg.data, msg.size));
    }
}

static xtc_pid_t start_pong(void) {
    xtc_pid_t peer = XTC_PID_NONE;

    check(xtc_proc_spawn(xtc_loop_current(), pong, NULL,
                         &(xtc_proc_opts_t){.name = "pong", .daemon = 1}, &peer));
    return peer;
}

static double time_trips(xtc_pid_t peer, int count) {
    int64_t start_ns = xtc_clock_mono();

    for (int i = 0; i < count; i++) {
        check(xtc_send(peer, &i, sizeof i));
        check(xtc_recv_into(&i, sizeof i, NULL, XTC_FOREVER));
    }
    return (double)(xtc_clock_mono() - start_ns);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static void measure_hot_path(void *unused) {
    double per_event[ROUNDS], watched[ROUNDS];
    xtc_pid_t peer = start_pong();

    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        double plain_ns = time_trips(peer, TRIPS);
        double recorded_ns;

        check(xtc_inspect_watch_begin());
        watched[round] = time_trips(peer, TRIPS) / plain_ns;
        check(xtc_inspect_watch_end());
        check(xtc_tail_reset());
        (void)xtc_tail_enable(XTC_TAIL_ALL);
        recorded_ns = time_trips(peer, TRIPS);
        check(xtc_tail_disable());
        per_event[round] =
            (recorded_ns - plain_ns) / (double)(xtc_tail_count() + xtc_tail_dropped());
    }
    printf("recorder: %.1f ns an event, %" PRId64 " events a round trip\n",
           median(per_event, ROUNDS), (xtc_tail_count() + xtc_tail_dropped()) / TRIPS);
    printf("watch: %+.1f%% on pingpong\n", 100 * (median(watched, ROUNDS) - 1));
}

static void do_nothing(void *unused) {
    (void)unused;
}

static void hibernate(void *unused) {
    check(xtc_proc_hibernate(do_nothing, unused));
}

static void park(void *unused) {
    (void)unused;
    check(xtc_proc_sleep(XTC_FOREVER));
}

static void gather_crowd(xtc_loop_t *loop, long count, xtc_proc_fn fn) {
    for (long i = 0; i < count; i++) {
        char name[32];

        (void)snprintf(name, sizeof name, "member %ld", i);
        check(xtc_proc_spawn(loop, fn, NULL, &(xtc_proc_opts_t){.name = name, .daemon = 1}, NULL));
        (void)xtc_loop_run_once(loop, 0);
    }
}

/* It spawns at each turn, which is what a listing can hold up. */
static void spawn_and_time(void *unused) {
    for (int64_t last_ns = xtc_clock_mono(); !is_over; xtc_yield()) {
        int64_t now_ns = xtc_clock_mono();

        check(xtc_proc_spawn(xtc_loop_current(), do_nothing, unused, NULL, NULL));
        if (now_ns - last_ns > longest_gap_ns) {
            longest_gap_ns = now_ns - last_ns;
        }
        last_ns = now_ns;
    }
}

static int skip_info(const xtc_proc_info_t *info, void *user) {
    return info == user;
}

static int skip_detail(const xtc_proc_detail_t *detail, void *user) {
    return detail == user;
}

static void *measure_listings(void *unused) {
    static const char *const names[] = {"no listing", "xtc_inspect_procs",
                                        "xtc_inspect_proc_details"};

    for (int kind = 0; kind < 3; kind++) {
        double took_ms[LISTINGS], paused_ms[LISTINGS];

        for (int i = 0; i < LISTINGS; i++) {
            int64_t start_ns = xtc_clock_mono();

            longest_gap_ns = 0;
            check(kind == 0   ? xtc_proc_sleep(100 * XTC_MS)
                  : kind == 1 ? xtc_inspect_procs(skip_info, NULL)
                              : xtc_inspect_proc_details(skip_detail, NULL));
            took_ms[i] = (double)(xtc_clock_mono() - start_ns) / XTC_MS;
            check(xtc_proc_sleep(XTC_MS));
            paused_ms[i] = (double)longest_gap_ns / XTC_MS;
        }
        printf("%s: %.0f ms, longest pause %.2f ms\n", names[kind], median(took_ms, LISTINGS),
               median(paused_ms, LISTINGS));
    }
    is_over = true;
    return unused;
}

static void ping_until_over(void *unused) {
    (void)unused;
    for (xtc_pid_t peer = start_pong(); !is_over; n_trips += 1000) {
        (void)time_trips(peer, 1000);
    }
}

static void *answer_input(void *unused) {
    for (char line[16]; fgets(line, sizeof line, stdin) != NULL; (void)fflush(stdout)) {
        printf("%" PRIu64 " %" PRId64 "\n", (uint64_t)n_trips, xtc_clock_mono());
    }
    is_over = true;
    return unused;
}

static void *answer_with_pauses(void *unused) {
    for (char line[16]; fgets(line, sizeof line, stdin) != NULL; (void)fflush(stdout)) {
        printf("%" PRId64 "\n", (int64_t)atomic_exchange(&longest_gap_ns, 0));
    }
    is_over = true;
    return unused;
}

int main(int argc, char **argv) {
    bool serves = argc == 3 && strcmp(argv[1], "serve") == 0;
    bool spawns = argc == 3 && strcmp(argv[1], "spawn") == 0;
    xtc_loop_t *loop = NULL;
    pthread_t thread;

    if (argc != 1 && !serves && !spawns) {
        (void)fputs("usage: observe [serve|spawn PROCESSES]\n", stderr);
        return 2;
    }
    check(xtc_loop_init(&loop));
    if (serves || spawns) {
        gather_crowd(loop, strtol(argv[2], NULL, 10), park);
    } else {
        check(xtc_proc_spawn(loop, measure_hot_path, NULL, NULL, NULL));
        check(xtc_loop_run(loop));
        gather_crowd(loop, CROWD, hibernate);
    }
    check(xtc_proc_spawn(loop, serves ? ping_until_over : spawn_and_time, NULL, NULL, NULL));
    if (pthread_create(&thread, NULL,
                       serves   ? answer_input
                       : spawns ? answer_with_pauses
                                : measure_listings,
                       NULL) != 0) {
        return 1;
    }
    check(xtc_loop_run(loop));
    return pthread_join(thread, NULL);
}
