/* Prints how the run time of two busy lanes with shares of 3:1 divides, for several turn lengths.
 */
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

struct worker {
    int64_t turn_ns;
    int64_t end_ns;
    int64_t ran_ns;
};

static void require(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

static void work(void *arg) {
    struct worker *worker = arg;

    for (int64_t start_ns; (start_ns = xtc_clock_mono()) < worker->end_ns; xtc_yield()) {
        int64_t now_ns;

        while ((now_ns = xtc_clock_mono()) - start_ns < worker->turn_ns) {
        }
        worker->ran_ns += now_ns - start_ns;
    }
}

static void compare(int64_t heavy_turn_us, int64_t light_turn_us) {
    int64_t end_ns = xtc_clock_mono() + XTC_SEC;
    struct worker workers[] = {{heavy_turn_us * XTC_US, end_ns, 0},
                               {light_turn_us * XTC_US, end_ns, 0}};
    xtc_loop_t *loop = NULL;

    require(xtc_loop_init(&loop));
    for (int i = 0; i < 2; i++) {
        xtc_proc_opts_t opts = {0};

        require(xtc_exec_class_create(loop, i == 0 ? 300 : 100, 0, &opts.sched_class));
        require(xtc_proc_spawn(loop, work, &workers[i], &opts, NULL));
    }
    require(xtc_loop_run(loop));
    require(xtc_loop_fini(loop));
    printf("turns of %4d and %4d us: %.3f:1\n", (int)heavy_turn_us, (int)light_turn_us,
           (double)workers[0].ran_ns / (double)workers[1].ran_ns);
}

int main(void) {
    compare(10, 10);
    compare(10, 1000);
    compare(1000, 10);
    return 0;
}
