/*
 * A tour of libxtc: a pipeline of four named processes on two loops.
 *
 *     loop 0: source -> double -> increment
 *     loop 1:                               -> store
 *
 * The store is slow. Its mailbox fills, and that holds back each stage before it in turn.
 * The profiler watches it. After that, a supervisor restarts a worker that crashes.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { N_NUMBERS = 400, N_PROCESSES = 4, N_CRASHES = 2 };

static atomic_int n_messages;

/* ---- The process table ---- */

struct table {
    xtc_proc_info_t rows[N_PROCESSES];
    int n_rows;
};

static int add_row(const xtc_proc_info_t *info, void *user) {
    struct table *table = user;

    table->rows[table->n_rows++] = *info;
    return table->n_rows == N_PROCESSES; /* not 0 stops the walk */
}

static int deepest_first(const void *a, const void *b) {
    const xtc_proc_info_t *first = a, *second = b;

    return (first->mbox_len < second->mbox_len) - (first->mbox_len > second->mbox_len);
}

static void print_table(void) {
    static const char *const states[] = {"scheduled", "running", "parked", "done"};
    struct table table = {0};

    check(xtc_inspect_procs(add_row, &table));
    qsort(table.rows, table.n_rows, sizeof table.rows[0], deepest_first);
    printf("%-10s %-15s %-9s %7s %5s %8s\n", "NAME", "PID", "STATE", "MAILBOX", "PEAK", "CAPACITY");
    for (const xtc_proc_info_t *row = table.rows; row < table.rows + table.n_rows; row++) {
        char name[XTC_PROC_NAME_MAX + 1];

        if (xtc_proc_name(row->pid, name, sizeof name) == XTC_OK) { /* it may have ended since */
            printf("%-10s %-15" PRIu64 " %-9s %7zu %5zu %8zu\n", name, row->pid,
                   states[row->run_state], row->mbox_len, row->mbox_peak, row->mbox_cap);
        }
    }
}

/* ---- The pipeline. Each stage's argument points to the pid of the next. ---- */

static void pass_on(const xtc_pid_t *next, int number) {
    check(xtc_send_wait(*next, &number, sizeof number, XTC_FOREVER)); /* waits for room */
    n_messages++;
}

static int take(void) {
    int number;

    check(xtc_recv_into(&number, sizeof number, NULL, XTC_FOREVER));
    return number;
}

static void source_stage(void *next) {
    for (int i = 0; i < N_NUMBERS; i++) {
        pass_on(next, i);
    }
    printf("The source has sent its last number, and the store is behind:\n\n");
    print_table();
}

static void double_stage(void *next) {
    for (int i = 0; i < N_NUMBERS; i++) {
        pass_on(next, take() * 2);
    }
}

static void increment_stage(void *next) {
    for (int i = 0; i < N_NUMBERS; i++) {
        pass_on(next, take() + 1);
    }
}

static void store_stage(void *sum) {
    for (int i = 0; i < N_NUMBERS; i++) {
        *(int *)sum += take();
        check(xtc_proc_sleep(XTC_MS));
    }
}

static xtc_pid_t spawn(xtc_loop_t *loop, const char *name, size_t capacity, xtc_proc_fn stage,
                       void *arg) {
    xtc_proc_opts_t opts = {.name = name, .mailbox_cap = capacity};
    xtc_pid_t pid;

    check(xtc_proc_spawn(loop, stage, arg, &opts, &pid));
    return pid;
}

/* ---- Supervision ---- */

static xtc_supervisor_t *supervisor;

static void flaky_worker(void *n_runs) {
    n_messages++; /* the DOWN that tells the supervisor of this run's end */
    if (++*(int *)n_runs <= N_CRASHES) {
        xtc_exit_self(42);
    }
    printf("The worker's run number %d succeeds.\n", *(int *)n_runs);
    check(xtc_sup_stop(supervisor));
}

static void print_report(const char *line, void *unused) {
    (void)unused;
    printf("%s\n", line);
}

static void supervise(xtc_exec_t *exec) {
    int n_runs = 0;
    xtc_child_spec_t worker = {.name = "worker", .fn = flaky_worker, .arg = &n_runs};

    printf("\nA supervisor restarts a worker that crashes:\n\n");
    xtc_set_report_fn(print_report, NULL); /* reports go to stderr otherwise */
    check(xtc_sup_start(xtc_exec_loop(exec, 0), NULL, &worker, 1, &supervisor));
    check(xtc_exec_run(exec));
    check(xtc_sup_join(supervisor, XTC_FOREVER));
}

/* ---- Profiling ---- */

static char profile_path[4096];

static void run_profiled(xtc_exec_t *exec) {
    xtc_prof_opts_t opts = {.path = profile_path, .hz = 999, .mode = XTC_PROF_WALL};
    const char *scratch = getenv("TMPDIR");
    int length = snprintf(profile_path, sizeof profile_path, "%.4000s/xtc-tour-XXXXXX",
                          scratch != NULL ? scratch : "/tmp");

    if (mkdtemp(profile_path) == NULL) {
        perror(profile_path);
        exit(1);
    }
    memcpy(profile_path + length, "/perf.data", sizeof "/perf.data");
    check(xtc_prof_start(&opts));
    check(xtc_exec_run(exec)); /* until every process has ended */
    check(xtc_prof_stop());
}

/* ---- Tracing ---- */

static void print_how_to_trace(void) {
    char *self = realpath("/proc/self/exe", NULL);

    if (strcmp(xtc_probes_mode(), "none") == 0) {
        printf("This build has no probes. To get them, and a bpftrace command to try:\n\n"
               "tools/bazelw run //docs/examples:tour --define probes=sdt\n");
    } else if (self == NULL) {
        perror("cannot find this program's path for bpftrace");
    } else {
        printf("Paste this to run the tour again and have bpftrace count them:\n\n"
               "%sbpftrace -c '%s' \\\n"
               "  -e 'usdt:\"%s\":xtc:msg__send /pid == cpid/ { @messages = count(); }'\n",
               geteuid() == 0 ? "" : "sudo ", self, self);
    }
    free(self);
}

int main(void) {
    xtc_exec_t *exec;
    xtc_pid_t store, increment, doubler;
    int sum = 0;

    check(xtc_exec_init(&exec, 2));
    store = spawn(xtc_exec_loop(exec, 1), "store", 300, store_stage, &sum);
    increment = spawn(xtc_exec_loop(exec, 0), "increment", 16, increment_stage, &store);
    doubler = spawn(xtc_exec_loop(exec, 0), "double", 8, double_stage, &increment);
    spawn(xtc_exec_loop(exec, 0), "source", 1, source_stage, &doubler);
    run_profiled(exec);
    printf("\nThe pipeline has been profiled. To see where each process spent its time:\n\n"
           "perf report -i '%s' --stdio --no-children -g none --sort comm,sym\n",
           profile_path);
    supervise(exec);
    check(xtc_exec_fini(exec));

    printf("\nThe store's sum is %d. The processes sent %d messages.\n", sum, n_messages);
    print_how_to_trace();
    return 0;
}
