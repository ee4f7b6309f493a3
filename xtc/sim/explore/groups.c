/*
 * Tests nested groups, deadlines and select, by simulating one random tree of processes for each of
 * many seeds. It runs a quick sweep, or the seeds of XTC_SIM_SEEDS=A-B or XTC_SIM_SEED=N.
 *
 * Every process is under a deadline, so a lost wake or a lost cancel shows as a wait that ends
 * late. The books of the channels must balance, and no child may outlive its join.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { QUICK_SEEDS = 3000, CHANNELS = 3, DEPTH_MAX = 3, PROCESSES_MAX = 40, ITEMS_MAX = 1024 };

/* How late a wait may end, in virtual time. It covers the turns of everyone else. */
#define LATENESS_NS (20 * XTC_MS)
#define ROOT_DEADLINE_NS (200 * XTC_MS)
#define CHILD_FAILURE 77

#define REQUIRE(condition) require((condition), #condition, __LINE__)

enum item_state { ITEM_UNSENT, ITEM_SENT = 1, ITEM_ARRIVED = 2 };

/* A simulation has one real thread, so nothing here is atomic. */
static struct {
    xtc_chan_t *chans[CHANNELS];
    xtc_pid_t pids[PROCESSES_MAX];
    int n_pids, n_spawned, n_alive;
    unsigned char items[ITEMS_MAX]; /* item_state bits */
    int64_t n_items;
} run;

/* How often each result came up over the sweep, by its negated code: of a wait, and of a join. */
static long n_results[2][16];

/* What an owner shares with the children of one group, on its stack. */
struct family {
    xtc_group_t *group;
    int depth;
    int n_running, n_owed; /* children that have started, and that have yet to return */
    size_t limit;
    bool has_failed;
};

static void require(bool holds, const char *text, int line) {
    if (!holds) {
        (void)fprintf(stderr, "groups.c:%d: %s is false; last error: %s\n", line, text,
                      xtc_last_error());
        abort();
    }
}

static int64_t some_time(void) {
    return (int64_t)xtc_sim_rand(UINT64_C(1) << (10 + xtc_sim_rand(8)));
}

static void note_arrival(void *item) {
    int64_t number = *(int64_t *)item;

    REQUIRE(number >= 0 && number < run.n_items && (run.items[number] & ITEM_ARRIVED) == 0);
    run.items[number] |= ITEM_ARRIVED;
}

/* Checks the result of a wait that should have ended by `end_ns`. */
static void check_wait(int rc, int64_t end_ns) {
    REQUIRE(rc == XTC_OK || rc == XTC_E_AGAIN || rc == XTC_E_CLOSED ||
            (rc == XTC_E_DEADLINE && xtc_deadline_left() == 0) ||
            (rc == XTC_E_ABORTED && xtc_proc_killed(NULL)));
    REQUIRE(xtc_clock_mono() <= end_ns + LATENESS_NS);
    n_results[0][-rc]++;
}

static int use_channels(void) {
    size_t n = 1 + xtc_sim_rand(3), which = 0;
    int64_t timeout_ns = xtc_sim_rand(3) == 0 ? XTC_FOREVER : some_time();
    int64_t left_ns = xtc_deadline_left();
    int64_t end_ns =
        xtc_clock_mono() + (timeout_ns >= 0 && timeout_ns < left_ns ? timeout_ns : left_ns);
    int64_t out = run.n_items++, in = -1;
    xtc_case_t cases[3];
    xtc_chan_t *chan = NULL;
    bool sends[3] = {false};
    int rc;

    REQUIRE(out < ITEMS_MAX && left_ns >= 0);
    for (size_t i = 0; i < n; i++) {
        chan = run.chans[xtc_sim_rand(CHANNELS)];
        sends[i] = xtc_sim_rand(2) == 0;
        cases[i] = sends[i] ? xtc_case_send(chan, &out) : xtc_case_recv(chan, &in);
    }
    rc = n > 1      ? xtc_select(cases, n, &which, timeout_ns)
         : sends[0] ? xtc_chan_send(chan, &out, timeout_ns)
                    : xtc_chan_recv(chan, &in, timeout_ns);
    if (rc == XTC_OK && sends[which]) {
        run.items[out] |= ITEM_SENT;
    }
    REQUIRE((in != -1) == (rc == XTC_OK && !sends[which]) && in != out);
    if (in != -1) {
        note_arrival(&in);
    }
    check_wait(rc, end_ns);
    return rc;
}

static void act(int depth, struct family *family);

static int child_main(void *arg) {
    struct family *family = arg;
    int loop = xtc_exec_loop_id();
    bool fails = xtc_sim_rand(8) == 0;

    run.n_alive++;
    family->n_running++;
    REQUIRE(family->limit == 0 || (size_t)family->n_running <= family->limit);
    act(family->depth + 1, family);
    REQUIRE(xtc_exec_loop_id() == loop);
    family->has_failed |= fails;
    family->n_running--;
    family->n_owed--;
    run.n_alive--;
    return fails ? CHILD_FAILURE : 0;
}

static void spawn_into(struct family *family) {
    int rc;

    if (run.n_spawned == PROCESSES_MAX - 1) {
        return;
    }
    run.n_spawned++;
    family->n_owed++;
    rc = xtc_group_spawn(family->group, child_main, family);
    REQUIRE(rc == XTC_OK || rc == XTC_E_ABORTED || rc == XTC_E_DEADLINE || rc == XTC_E_DEADLK);
    family->n_owed -= rc != XTC_OK;
}

static void run_group(int depth) {
    struct family family = {.depth = depth, .limit = xtc_sim_rand(3)};
    xtc_group_opts_t opts = {.limit = family.limit, .keep_going = xtc_sim_rand(4) == 0};
    int rc;

    opts.same_loop = xtc_sim_rand(4) == 0;
    REQUIRE(xtc_group_create(&opts, &family.group) == XTC_OK);
    for (uint64_t n = xtc_sim_rand(5); n != 0; n--) {
        spawn_into(&family);
    }
    if (xtc_sim_rand(3) == 0) {
        (void)use_channels();
    }
    rc = xtc_group_join(family.group);
    REQUIRE(family.n_running == 0 && family.n_owed == 0);
    REQUIRE(rc == XTC_OK || rc == XTC_E_ABORTED || (rc == CHILD_FAILURE && family.has_failed) ||
            (rc == XTC_E_DEADLINE && xtc_deadline_left() == 0));
    n_results[1][rc == CHILD_FAILURE ? 1 : -rc]++;
}

static void take_step(int depth, struct family *family) {
    uint64_t roll = xtc_sim_rand(60);

    if (roll < 16 && depth < DEPTH_MAX) {
        run_group(depth);
    } else if (roll == 16 && family != NULL) {
        REQUIRE(xtc_group_cancel(family->group) == XTC_OK);
    } else if (roll == 17) {
        (void)xtc_exit_pid(run.pids[xtc_sim_rand((uint64_t)run.n_pids)], XTC_E_ABORTED);
    } else if (roll == 18) {
        (void)xtc_chan_close(run.chans[xtc_sim_rand(CHANNELS)]);
    } else if (roll < 22 && family != NULL) {
        spawn_into(family);
    } else if (roll == 22) {
        REQUIRE(xtc_mask_enter() == XTC_OK && xtc_proc_sleep(some_time()) == XTC_OK);
        (void)xtc_mask_leave();
    } else {
        (void)use_channels();
    }
}

static void act(int depth, struct family *family) {
    run.pids[run.n_pids++] = xtc_self();
    for (uint64_t n = 1 + xtc_sim_rand(5); n != 0; n--) {
        bool pushes = xtc_sim_rand(3) == 0;

        REQUIRE(!pushes || xtc_deadline_push(some_time()) == XTC_OK);
        take_step(depth, family);
        REQUIRE(!pushes || xtc_deadline_pop() == XTC_OK);
    }
}

static void root_main(void *unused) {
    (void)unused;
    REQUIRE(xtc_proc_unwind_on_kill(1) == XTC_OK && xtc_deadline_push(ROOT_DEADLINE_NS) == XTC_OK);
    run.pids[run.n_pids++] = xtc_self();
    for (int i = 0; i < 3; i++) {
        run_group(0);
    }
    REQUIRE(run.n_alive == 0);
}

static int run_seed(uint64_t seed, void *unused) {
    int64_t used_bytes = xtc_mem_used();
    xtc_exec_t *exec;

    (void)unused;
    run = (__typeof__(run)){.n_pids = 0};
    REQUIRE(xtc_sim_exec_init(&exec, 1 + (int)(seed % 3), seed) == XTC_OK);
    REQUIRE(xtc_sim_buggify_force("xtc.spurious_resume", (int)(seed / 3 % 2)) == XTC_OK);
    for (int i = 0; i < CHANNELS; i++) {
        REQUIRE(xtc_chan_create(sizeof(int64_t), xtc_sim_rand(3),
                                &(xtc_chan_opts_t){.drop = note_arrival}, &run.chans[i]) == XTC_OK);
    }
    REQUIRE(xtc_proc_spawn(xtc_exec_loop(exec, 0), root_main, NULL,
                           &(xtc_proc_opts_t){.migratable = (int)xtc_sim_rand(2)}, NULL) == XTC_OK);
    REQUIRE(xtc_sim_exec_run(exec, seed, 1000000) == XTC_OK);
    for (int i = 0; i < CHANNELS; i++) {
        xtc_chan_destroy(run.chans[i]);
    }
    REQUIRE(xtc_exec_fini(exec) == XTC_OK && xtc_mem_used() == used_bytes);
    for (int64_t i = 0; i < run.n_items; i++) {
        REQUIRE(run.items[i] == ITEM_UNSENT || run.items[i] == (ITEM_SENT | ITEM_ARRIVED));
    }
    return 0;
}

int main(void) {
    static const int of_waits[] = {XTC_OK, XTC_E_AGAIN, XTC_E_CLOSED, XTC_E_DEADLINE,
                                   XTC_E_ABORTED};
    static const int of_joins[] = {XTC_OK, -1, XTC_E_DEADLINE, XTC_E_ABORTED};
    bool is_one_seed = getenv("XTC_SIM_SEED") != NULL;

    REQUIRE(xtc_sim_sweep(1, QUICK_SEEDS, run_seed, NULL, NULL) == XTC_OK);
    for (size_t i = 0; i < sizeof of_waits / sizeof *of_waits; i++) {
        printf("%ld waits gave %d\n", n_results[0][-of_waits[i]], of_waits[i]);
        REQUIRE(is_one_seed || n_results[0][-of_waits[i]] != 0);
    }
    for (size_t i = 0; i < sizeof of_joins / sizeof *of_joins; i++) {
        printf("%ld joins gave %d\n", n_results[1][-of_joins[i]],
               of_joins[i] == -1 ? CHILD_FAILURE : of_joins[i]);
        REQUIRE(is_one_seed || n_results[1][-of_joins[i]] != 0);
    }
    return 0;
}
