/*
 * Small programs for the scripts to find fault with. Usage: scenes SCENE [healthy]
 *
 * A scene prints "ready" when it has set up and "played" when it is over, and after each it waits
 * for a line or the end of the input. It exits with no clean-up, as a hung program would.
 *
 * The main thread turns the loop by hand, so the order of events owes nothing to timing.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xtc.h>

#define STALL_NS (70 * XTC_MS)
#define HOUR_NS (3600 * XTC_SEC)
#define CHECK(call) check((call), #call)

enum { N_CROWD = 5000, N_GROUP = 100, N_BUSY = 8 };

static bool healthy;
static xtc_loop_t *loop;
static xtc_amutex_t *mutex;
static xtc_arwlock_t *rwlock;

static void check(int result, const char *call) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", call, xtc_last_error());
        abort();
    }
}

static void cue(const char *word) {
    int c;

    puts(word);
    do {
        c = getchar();
    } while (c != '\n' && c != EOF);
}

static void stall(void) {
    struct timespec left = {0, STALL_NS};

    while (nanosleep(&left, &left) != 0) {
    }
}

static bool is_parked(xtc_pid_t pid) {
    xtc_proc_info_t info;

    return xtc_proc_info(pid, &info) == XTC_OK && info.run_state == XTC_PROC_PARKED;
}

static bool is_alive(xtc_pid_t pid) {
    xtc_proc_info_t info;

    return xtc_proc_info(pid, &info) == XTC_OK;
}

static void turn_loop(void) {
    int rc = xtc_self() != XTC_PID_NONE ? xtc_proc_sleep(XTC_US) : xtc_loop_run_once(loop, XTC_MS);

    CHECK(rc == XTC_E_AGAIN ? XTC_OK : rc);
}

static int64_t now_us(void) {
    struct timespec now;

    CHECK(clock_gettime(CLOCK_MONOTONIC, &now));
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* No script may charge the healthy part of a scene with more time than it took in all. */
static void print_bound(int64_t since_us) {
    printf("bound_us=%" PRId64 "\n", now_us() - since_us + 1);
}

/* Runs a new process until it parks or ends. */
static xtc_pid_t start(const char *name, xtc_proc_fn fn, void *arg) {
    xtc_pid_t pid;

    CHECK(xtc_proc_spawn(loop, fn, arg, NULL, &pid));
    while (is_alive(pid) && !is_parked(pid)) {
        turn_loop();
    }
    if (name != NULL) {
        printf("%s=%" PRIu64 "\n", name, pid);
    }
    return pid;
}

static void finish(xtc_pid_t pid) {
    while (is_alive(pid)) {
        turn_loop();
    }
}

static void poke(xtc_pid_t pid) {
    CHECK(xtc_send(pid, "", 1));
}

static void receive_within(int64_t timeout_ns) {
    char byte;
    size_t size;

    CHECK(xtc_recv_into(&byte, 1, &size, timeout_ns));
}

static void receive(void *unused) {
    (void)unused;
    receive_within(XTC_FOREVER);
}

static void receive_for_an_hour(void *unused) {
    (void)unused;
    receive_within(HOUR_NS);
}

static void nap(void *unused) {
    (void)unused;
    CHECK(xtc_proc_sleep(XTC_MS));
}

/* Not inlined, and with no tail call, so that a stack shows them. */
__attribute__((noinline)) static void update_account(void *unused) {
    (void)unused;
    CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
    CHECK(xtc_amutex_unlock(mutex));
}

__attribute__((noinline)) static void read_index(void *unused) {
    (void)unused;
    CHECK(xtc_arwlock_rdlock(rwlock, XTC_FOREVER));
    CHECK(xtc_arwlock_unlock(rwlock));
}

/* A mailbox wait is short, and then its loop stalls. A lock wait is long, and then it runs. */
static void scene_park(void) {
    xtc_pid_t early = start("early", receive, NULL);
    xtc_pid_t pid;
    int64_t since_us;

    cue("ready");
    poke(early);
    finish(early);

    pid = start("starved", receive, NULL);
    poke(pid);
    stall();
    CHECK(xtc_exit_pid(pid, 0)); /* a second wake, which is latched */
    finish(pid);

    CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
    pid = start("patient", update_account, NULL);
    stall();
    since_us = now_us();
    CHECK(xtc_amutex_unlock(mutex));
    finish(pid);
    print_bound(since_us);
}

/* Three wait for the mutex; nobody waits for the other lock once the scene is ready. */
static void scene_lock(void) {
    xtc_pid_t pids[3];
    xtc_pid_t early;

    CHECK(xtc_arwlock_wrlock(rwlock, XTC_FOREVER));
    early = start("early", read_index, NULL);
    cue("ready");
    CHECK(xtc_arwlock_unlock(rwlock));
    finish(early);

    printf("mutex=%p\n", (void *)mutex);
    CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
    for (int i = 0; i < 3; i++) {
        pids[i] = start("waiter", update_account, NULL);
        finish(start(NULL, read_index, NULL));
    }
    stall();
    CHECK(xtc_amutex_unlock(mutex));
    for (int i = 0; i < 3; i++) {
        finish(pids[i]);
    }
}

static void do_nothing(void *unused) {
    (void)unused;
}

static void hog_briefly(void *unused) {
    (void)unused;
    stall();
}

/* One timer is cancelled, one fires on an idle loop, and one is due while a hog has the loop. */
static void scene_timer(void) {
    xtc_pid_t pid;
    int64_t since_us;

    CHECK(xtc_timer_set(loop, 0, do_nothing, NULL, NULL));
    cue("ready");
    CHECK(xtc_timer_set(loop, 0, do_nothing, NULL, NULL));
    pid = start("answered", receive_for_an_hour, NULL);
    poke(pid);
    finish(pid);

    since_us = now_us();
    finish(start("punctual", nap, NULL));
    print_bound(since_us);

    CHECK(xtc_proc_spawn(loop, nap, NULL, NULL, &pid));
    printf("late=%" PRIu64 "\n", pid);
    (void)start(NULL, hog_briefly, NULL);
    finish(pid);
}

static int slow_job(void *may_start) {
    while (!__atomic_load_n((bool *)may_start, __ATOMIC_ACQUIRE)) {
        (void)usleep(100);
    }
    stall();
    return 0;
}

static int quick_job(void *unused) {
    (void)unused;
    return 0;
}

static void run_slow_job(void *may_start) {
    CHECK(xtc_blocking_run(slow_job, may_start, NULL));
}

static void run_quick_job(void *unused) {
    CHECK(xtc_blocking_run(quick_job, unused, NULL));
}

static void read_byte(void *fd) {
    char byte;

    CHECK(xtc_aio_pread(*(int *)fd, &byte, 1, 0));
}

static void write_and_sync(void *unused) {
    FILE *file = tmpfile();
    int ends[2];

    (void)unused;
    CHECK(file != NULL ? 0 : -1);
    CHECK(xtc_aio_pwrite(fileno(file), "x", 1, 0));
    CHECK(pipe(ends));
    CHECK(xtc_aio_fsync(ends[1]) < 0 ? 0 : -1); /* a pipe cannot be synced */
    CHECK(fclose(file));
}

/* A quick job queues behind a slow one, in a pool of one thread. */
static void scene_pool(void) {
    bool may_start = false;
    xtc_pid_t slow, quick;

    cue("ready");
    CHECK(xtc_blocking_pool_size(1));
    slow = start("slow", run_slow_job, &may_start);
    quick = start("quick", run_quick_job, NULL);
    __atomic_store_n(&may_start, true, __ATOMIC_RELEASE);
    finish(slow);
    finish(quick);
}

/* A pipe stands for a slow disk, which only a ring reads at an offset. */
static void direct_ring(void *unused) {
    int fds[2];
    xtc_pid_t pid;
    int64_t since_us;

    (void)unused;
    CHECK(pipe(fds));
    pid = start("early", read_byte, &fds[0]);
    cue("ready");
    CHECK((int)write(fds[1], "x", 1));
    finish(pid);

    pid = start("reader", read_byte, &fds[0]);
    stall();
    CHECK((int)write(fds[1], "x", 1));
    finish(pid);

    since_us = now_us();
    finish(start("writer", write_and_sync, NULL));
    print_bound(since_us);
}

/* In a whole run, because single steps send file operations to the pool. */
static void scene_ring(void) {
    CHECK(xtc_proc_spawn(loop, direct_ring, NULL, NULL, NULL));
    CHECK(xtc_loop_run(loop));
}

/* Wakes two processes, and then keeps their loop for good. */
static void hog(void *victims) {
    poke(((xtc_pid_t *)victims)[0]);
    poke(((xtc_pid_t *)victims)[1]);
    if (!healthy) {
        cue("played");
        _exit(0);
    }
}

static void scene_wake(void) {
    xtc_pid_t victims[2] = {start("early_victim", receive, NULL)};
    xtc_pid_t unseen = start("unseen", receive, NULL);
    xtc_pid_t forgotten;

    cue("ready");
    (void)start("timed", receive_for_an_hour, NULL);
    printf("mutex=%p\n", (void *)mutex);
    CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
    forgotten = start("forgotten", update_account, NULL);
    if (healthy) {
        CHECK(xtc_amutex_unlock(mutex));
        finish(forgotten);
        poke(unseen);
        finish(unseen);
    }
    victims[1] = start("victim", receive, NULL);
    (void)start(NULL, hog, victims);
    finish(victims[0]);
    finish(victims[1]);
}

static void lock_within_an_hour(void *unused) {
    (void)unused;
    CHECK(xtc_amutex_lock(mutex, HOUR_NS));
}

/* More receivers than bpftrace's maps hold by default, and a group in each other kind of wait. */
static void scene_crowd(void) {
    static bool never;

    cue("ready");
    CHECK(xtc_blocking_pool_size(1));
    CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
    for (int i = 0; i < N_GROUP; i++) {
        (void)start(NULL, lock_within_an_hour, NULL);
        (void)start(NULL, run_slow_job, &never);
    }
    for (int i = 0; i < N_CROWD; i++) {
        (void)start(NULL, receive, NULL);
    }
}

static void take_turns(void *stop) {
    while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
        CHECK(xtc_amutex_lock(mutex, XTC_FOREVER));
        CHECK(xtc_proc_sleep(XTC_MS / 10));
        CHECK(xtc_amutex_unlock(mutex));
    }
}

static void *run_executor(void *exec) {
    CHECK(xtc_exec_run(exec));
    return NULL;
}

/* Migratable processes on two loops, at work from before "ready" until the line after it. */
static void scene_busy(void) {
    const xtc_proc_opts_t opts = {.migratable = 1};
    bool stop = false;
    xtc_exec_t *exec;
    pthread_t thread;

    CHECK(xtc_exec_init(&exec, 2));
    for (int i = 0; i < N_BUSY; i++) {
        CHECK(xtc_proc_spawn(xtc_exec_loop(exec, i % 2), take_turns, &stop, &opts, NULL));
    }
    CHECK(-pthread_create(&thread, NULL, run_executor, exec));
    cue("ready");
    stall();
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    CHECK(-pthread_join(thread, NULL));
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"park", scene_park}, {"lock", scene_lock}, {"timer", scene_timer}, {"pool", scene_pool},
    {"ring", scene_ring}, {"wake", scene_wake}, {"crowd", scene_crowd}, {"busy", scene_busy},
};

int main(int argc, char **argv) {
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    healthy = argc == 3 && strcmp(argv[2], "healthy") == 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0) {
            continue;
        }
        if (xtc_loop_init(&loop) != XTC_OK) {
            printf("refused: %s\nready\n", xtc_last_error());
            return 1;
        }
        CHECK(xtc_amutex_create(&mutex));
        CHECK(xtc_arwlock_create(&rwlock));
        scenes[i].play();
        cue("played");
        _exit(0);
    }
    fputs("usage: scenes park|lock|timer|pool|ring|wake|crowd|busy [healthy]\n", stderr);
    return 2;
}
