/* What a span costs, and what it adds to each wait in it, with the admin socket closed and open. */
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { ROUNDS = 101, REPEATS = 50000 };

static void check(int rc) {
    if (rc < 0) {
        (void)fprintf(stderr, "spans: %s\n", xtc_last_error());
        exit(1);
    }
}

static void pong(void *unused) {
    (void)unused;
    for (xtc_msg_t msg; xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK; xtc_free(msg.data)) {
        check(xtc_send(msg.from, msg.data, msg.size));
    }
}

static double time_spans(void) {
    int64_t start_ns = xtc_clock_mono();

    for (int i = 0; i < REPEATS; i++) {
        check(xtc_span_begin("empty", 0));
        check(xtc_span_end());
    }
    return (double)(xtc_clock_mono() - start_ns) / REPEATS;
}

/* The caller waits once in each round trip. */
static double time_trips(xtc_pid_t peer) {
    int64_t start_ns = xtc_clock_mono();

    for (int i = 0; i < REPEATS; i++) {
        check(xtc_send(peer, &i, sizeof i));
        check(xtc_recv_into(&i, sizeof i, NULL, XTC_FOREVER));
    }
    return (double)(xtc_clock_mono() - start_ns) / REPEATS;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

static void measure(void *unused) {
    double closed[ROUNDS], open[ROUNDS], per_trip[ROUNDS], per_other_trip[ROUNDS];
    xtc_pid_t peer = XTC_PID_NONE;

    check(xtc_proc_spawn(xtc_loop_current(), pong, unused, &(xtc_proc_opts_t){.daemon = 1}, &peer));
    for (int round = 0; round < ROUNDS; round++) {
        double plain_ns = time_trips(peer);

        closed[round] = time_spans();
        check(xtc_admin_start(NULL));
        open[round] = time_spans();
        per_other_trip[round] = time_trips(peer) - plain_ns;
        check(xtc_span_begin("trips", 0));
        per_trip[round] = time_trips(peer) - plain_ns;
        check(xtc_span_end());
        check(xtc_admin_stop());
    }
    printf("a span: %.0f ns with the socket closed, %.0f ns with it open\n", median(closed),
           median(open));
    printf("a round trip, which has two waits: %+.0f ns with one of them in a span, %+.0f ns with "
           "neither\n",
           median(per_trip), median(per_other_trip));
}

int main(void) {
    xtc_loop_t *loop = NULL;

    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, measure, NULL, NULL, NULL));
    check(xtc_loop_run(loop));
    return 0;
}
