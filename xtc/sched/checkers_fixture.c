/*
 * A program to run under memory and race checkers. It is correct unless its argument plants a fault
 * in a fiber: heap-overflow, stack-overrun or race.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

enum { LOOPS = 2, WORKERS = 24, ROUNDS = 3, BUFFER_SIZE = 24, KILL_REASON = 9 };

static xtc_exec_t *exec;
static volatile size_t past_the_end = BUFFER_SIZE;
static volatile int contested;
static atomic_int racers_done;

static void must(int result) {
    if (result != XTC_OK) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        abort();
    }
}

static void ignore_report(const char *line, void *user) {
    (void)line;
    (void)user;
}

static void echo_once(void *unused) {
    (void)unused;
    xtc_msg_t msg;
    must(xtc_recv_ex(&msg, XTC_FOREVER));
    must(xtc_send(msg.from, msg.data, msg.size));
    xtc_free(msg.data);
}

/* Leaves frames behind, so that the stack's next user finds whatever a checker noted about them. */
static void worker(void *unused) {
    char scratch[512];
    memset(scratch, 1, sizeof scratch);
    xtc_yield();
    must(xtc_proc_sleep(XTC_US * scratch[past_the_end]));
    echo_once(unused);
    must(xtc_proc_hibernate(echo_once, NULL));
}

static void call(xtc_pid_t pid) {
    char reply[BUFFER_SIZE];
    size_t size = 0;
    must(xtc_send(pid, "hello", sizeof "hello"));
    must(xtc_recv_into(reply, sizeof reply, &size, XTC_FOREVER));
    if (strcmp(reply, "hello") != 0) {
        abort();
    }
}

static void correct(void *unused) {
    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        xtc_pid_t pids[WORKERS];
        for (int i = 0; i < WORKERS; i++) {
            const xtc_proc_opts_t opts = {.name = "worker", .migratable = i % 3 == 0, .daemon = 1};
            must(xtc_proc_spawn(xtc_exec_loop(exec, i % LOOPS), worker, NULL, &opts, &pids[i]));
        }
        /* Each ends in its own way: killed, returning, or left hibernating for the clean-up. */
        for (int i = 0; i < WORKERS; i++) {
            if (i % 4 == 0) {
                must(xtc_exit_pid(pids[i], KILL_REASON));
                continue;
            }
            call(pids[i]);
            if (i % 4 != 1) {
                call(pids[i]);
            }
        }
    }
    (void)puts("finished");
}

static void planted_heap_overflow(void *unused) {
    (void)unused;
    char *buffer = malloc(past_the_end);
    xtc_yield();
    if (buffer != NULL) {
        ((volatile char *)buffer)[past_the_end] = 1;
    }
    free(buffer);
}

static void planted_stack_overrun(void *unused) {
    (void)unused;
    char buffer[BUFFER_SIZE];
    volatile char *volatile hidden = buffer;
    must(xtc_proc_sleep(XTC_MS));
    hidden[past_the_end] = 1;
}

/* Neither racer calls the library until both have written, so nothing orders the writes. */
static void planted_race(void *unused) {
    (void)unused;
    for (int meeting = 1; meeting <= 2; meeting++) {
        contested = meeting;
        atomic_fetch_add_explicit(&racers_done, 1, memory_order_relaxed);
        while (atomic_load_explicit(&racers_done, memory_order_relaxed) < meeting * LOOPS) {
        }
    }
}

static void start(int loop, xtc_proc_fn fn) {
    must(xtc_proc_spawn(xtc_exec_loop(exec, loop), fn, NULL, NULL, NULL));
}

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    xtc_set_report_fn(ignore_report, NULL);
    must(xtc_exec_init(&exec, LOOPS));
    if (strcmp(fault, "heap-overflow") == 0) {
        start(1, planted_heap_overflow);
    } else if (strcmp(fault, "stack-overrun") == 0) {
        start(1, planted_stack_overrun);
    } else if (strcmp(fault, "race") == 0) {
        start(0, planted_race);
        start(1, planted_race);
    } else {
        start(0, correct);
    }
    must(xtc_exec_run(exec));
    must(xtc_exec_fini(exec));
    return 0;
}
