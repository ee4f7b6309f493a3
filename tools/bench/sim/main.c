/* Prints how fast the simulator gets through seeds and virtual time, and how its schedules vary. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

enum { N_LOOPS = 4, N_SENDERS = 4, N_EACH = 5, N_MESSAGES = N_SENDERS * N_EACH };
enum { N_TIMED_SEEDS = 20000, N_COMPARED_SEEDS = 1000 };

/* Senders race to one receiver. The order of arrival is the schedule, as a program sees it. */
struct race {
    xtc_pid_t receiver;
    char order[N_MESSAGES];
    struct sender {
        const struct race *race;
        char name;
    } senders[N_SENDERS];
};

static void require(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

static void send_all(void *arg) {
    const struct sender *sender = arg;

    for (int i = 0; i < N_EACH; i++) {
        require(xtc_send(sender->race->receiver, &sender->name, 1));
        xtc_yield();
    }
}

static void receive_all(void *arg) {
    struct race *race = arg;

    for (int i = 0; i < N_MESSAGES; i++) {
        require(xtc_recv_into(&race->order[i], 1, NULL, XTC_FOREVER));
    }
}

static void run_race(uint64_t seed, struct race *race) {
    xtc_exec_t *exec;

    require(xtc_sim_exec_init(&exec, N_LOOPS, seed));
    require(xtc_proc_spawn(xtc_exec_loop(exec, 0), receive_all, race, NULL, &race->receiver));
    for (int i = 0; i < N_SENDERS; i++) {
        race->senders[i] = (struct sender){race, (char)('a' + i)};
        require(xtc_proc_spawn(xtc_exec_loop(exec, i % N_LOOPS), send_all, &race->senders[i], NULL,
                               NULL));
    }
    require(xtc_sim_exec_run(exec, seed, 0));
    require(xtc_exec_fini(exec));
}

static double seconds_since(int64_t start_ns) {
    return (double)(xtc_clock_mono() - start_ns) / XTC_SEC;
}

static void measure_seeds(void) {
    int64_t start_ns = xtc_clock_mono();
    struct race race;

    for (uint64_t seed = 1; seed <= N_TIMED_SEEDS; seed++) {
        run_race(seed, &race);
    }
    printf("seeds a second: %.0f\n", N_TIMED_SEEDS / seconds_since(start_ns));
}

static void measure_schedules(void) {
    static struct race races[N_COMPARED_SEEDS];
    int n_different = 0;

    for (int i = 0; i < N_COMPARED_SEEDS; i++) {
        int earlier = 0;

        run_race((uint64_t)i + 1, &races[i]);
        while (memcmp(races[earlier].order, races[i].order, N_MESSAGES) != 0) {
            earlier++;
        }
        n_different += earlier == i;
    }
    printf("different orders of arrival in %d seeds: %d\n", N_COMPARED_SEEDS, n_different);
}

static void sleep_for_an_hour(void *nap_ns) {
    for (int64_t slept_ns = 0; slept_ns < 3600 * XTC_SEC; slept_ns += *(int64_t *)nap_ns) {
        require(xtc_proc_sleep(*(int64_t *)nap_ns));
    }
}

static void measure_an_hour(int64_t nap_ns) {
    int64_t start_ns = xtc_clock_mono();
    xtc_exec_t *exec;

    require(xtc_sim_exec_init(&exec, N_LOOPS, 1));
    require(xtc_proc_spawn(xtc_exec_loop(exec, 1), sleep_for_an_hour, &nap_ns, NULL, NULL));
    require(xtc_sim_exec_run(exec, 1, 0));
    require(xtc_exec_fini(exec));
    printf("an hour in sleeps of %g ms: %.4f s\n", (double)nap_ns / XTC_MS,
           seconds_since(start_ns));
}

int main(void) {
    measure_seeds();
    measure_schedules();
    measure_an_hour(XTC_SEC);
    measure_an_hour(10 * XTC_MS);
    measure_an_hour(XTC_MS);
    return 0;
}
