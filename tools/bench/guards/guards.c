/*
 * What a resume costs among a million parked processes, with guard regions and with the guards that
 * a kernel before 6.13 needs. A token goes round a ring of some of the processes. Each kind of
 * guard is measured in a child program of its own, and the two take turns.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xtc.h>

/* The library's hook for tests (xtc/mem/guard_set.h), which a static link reaches. */
void xtc__guards_force_mprotect(size_t max_map_count);

enum {
    PROCESSES = 1000000,
    DEFAULT_MAX_MAP_COUNT = 65530,
    HOPS = 1000000, /* a multiple of each ring's size */
    ROUNDS = 3,
};

static const int ring_sizes[] = {2, 1000, 10000, 20000, 100000, PROCESSES};

static xtc_pid_t pids[PROCESSES];
static int ring_size;

static void check(int result) {
    if (result < 0) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

/* The ring is the last processes to be spawned, since the first ones have guards that never move.
 */
static void pass_on(void *own_pid) {
    const xtc_pid_t *own = own_pid;

    for (;;) {
        int hops_left;

        check(xtc_recv_into(&hops_left, sizeof hops_left, NULL, XTC_FOREVER));
        if (--hops_left == 0) {
            xtc_loop_stop(xtc_loop_current());
        } else {
            check(xtc_send(own + 1 < pids + PROCESSES ? own[1] : own[1 - ring_size], &hops_left,
                           sizeof hops_left));
        }
    }
}

static double ns_per_hop(xtc_loop_t *loop) {
    int64_t start_ns = xtc_clock_mono();
    int hops = HOPS;

    check(xtc_send(pids[PROCESSES - ring_size], &hops, sizeof hops));
    check(xtc_loop_run(loop));
    return (double)(xtc_clock_mono() - start_ns) / HOPS;
}

static void measure(const char *label) {
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    for (int i = 0; i < PROCESSES; i++) {
        check(xtc_proc_spawn(loop, pass_on, &pids[i], NULL, &pids[i]));
    }
    printf("%-16s", label);
    for (size_t i = 0; i < sizeof ring_sizes / sizeof *ring_sizes; i++) {
        ring_size = ring_sizes[i];
        (void)ns_per_hop(loop); /* to warm up */
        printf(" %8.0f", ns_per_hop(loop));
    }
    printf("\n");
}

int main(void) {
    printf("%-16s", "ns a hop, among");
    for (size_t i = 0; i < sizeof ring_sizes / sizeof *ring_sizes; i++) {
        printf(" %8d", ring_sizes[i]);
    }
    printf("\n");
    for (int run = 0; run < 2 * ROUNDS; run++) {
        int status;
        pid_t child;

        (void)fflush(stdout);
        child = fork();
        if (child == 0) {
            if (run % 2 != 0) {
                xtc__guards_force_mprotect(DEFAULT_MAX_MAP_COUNT);
            }
            measure(run % 2 != 0 ? "mprotect" : "this kernel's");
            exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
            return 1;
        }
    }
    return 0;
}
