/*
 * Test workloads whose profiles are known in advance. Usage: PROGRAM NAME [ARGUMENT]. The program
 * calls no function of the profiler, so only XTC_PROFILE can start that.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xtc.h>

/* FRAME keeps a function from being inlined, and KEEP_FRAME() prevents a tail call before it. */
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static xtc_exec_t *exec;
static xtc_amutex_t *mutex;
static const char *argument;

static void check(int result) {
    if (result < 0) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}

static xtc_pid_t spawn(int loop, const char *name, xtc_proc_fn fn, void *arg) {
    xtc_proc_opts_t opts = {.name = name, .stack_size = 256 << 10};
    xtc_pid_t pid;

    check(xtc_proc_spawn(xtc_exec_loop(exec, loop), fn, arg, &opts, &pid));
    return pid;
}

static int64_t cpu_ns(void) {
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * XTC_SEC + now.tv_nsec;
}

/*
 * Defines a leaf function with no stack frame, and a caller that runs it for `ms` of CPU time.
 * Each read of the CPU clock lets a busy kernel switch threads between two ticks, and a thread that
 * misses the ticks misses its samples. So the caller does a quarter of the work that it expects
 * is left before it reads the clock again.
 */
#define BURNER(name, step)                                                                         \
    FRAME static uint64_t name(uint64_t value) {                                                   \
        for (int i = 0; i < 200000; i++) {                                                         \
            __asm__ volatile("" : "+r"(value));                                                    \
            value = value * (step) + 1;                                                            \
        }                                                                                          \
        return value;                                                                              \
    }                                                                                              \
    FRAME static void name##_caller(int64_t ms) {                                                  \
        int64_t start_ns = cpu_ns(), n_calls = 0;                                                  \
                                                                                                   \
        for (int64_t used_ns = 0; used_ns < ms * XTC_MS; used_ns = cpu_ns() - start_ns) {          \
            int64_t n_left = used_ns == 0 ? 0 : (ms * XTC_MS - used_ns) * n_calls / used_ns;       \
                                                                                                   \
            for (int64_t i = 0; i <= n_left / 4; i++) {                                            \
                (void)name((uint64_t)n_calls++);                                                   \
            }                                                                                      \
        }                                                                                          \
        KEEP_FRAME();                                                                              \
    }

BURNER(burn_much, 7)
BURNER(burn_little, 11)

static void heavy_main(void *unused) {
    (void)unused;
    for (int turn = 0; turn < 5; turn++, xtc_yield()) {
        burn_much_caller(150);
    }
}

static void light_main(void *unused) {
    (void)unused;
    for (int turn = 0; turn < 5; turn++, xtc_yield()) {
        burn_little_caller(50);
    }
}

static void start_shares(void) {
    spawn(0, "heavy", heavy_main, NULL);
    spawn(0, "light", light_main, NULL);
}

static int equal_job(void *unused) {
    (void)unused;
    burn_much_caller(300);
    return 0;
}

static void equal_main(void *on_pool) {
    check(on_pool != NULL ? xtc_blocking_run(equal_job, NULL, NULL) : equal_job(NULL));
}

static void burn_in_timer(void *unused) {
    (void)equal_job(unused);
    KEEP_FRAME();
}

static void start_threads(void) {
    spawn(0, "first", equal_main, NULL);
    spawn(1, "second", equal_main, NULL);
    spawn(2, "caller", equal_main, &exec);
    check(xtc_timer_set(xtc_exec_loop(exec, 2), XTC_MS, burn_in_timer, NULL, NULL));
}

FRAME static void take_the_lock(void) {
    int64_t start_ns = xtc_clock_mono();

    check(xtc_amutex_lock(mutex, XTC_FOREVER));
    printf("%lld\n", (long long)(xtc_clock_mono() - start_ns));
    check(xtc_amutex_unlock(mutex));
}

static void waiter_main(void *unused) {
    (void)unused;
    take_the_lock();
    exit(0); /* while other fibers are still parked */
}

static void holder_main(void *unused) {
    (void)unused;
    check(xtc_amutex_lock(mutex, XTC_FOREVER));
    burn_much_caller(100);
    spawn(0, "waiter", waiter_main, NULL);
    check(xtc_proc_sleep(500 * XTC_MS));
    check(xtc_amutex_unlock(mutex));
}

static void idler_main(void *unused) {
    void *message;

    (void)unused;
    check(xtc_recv(&message, NULL, XTC_FOREVER));
}

static void hibernator_main(void *unused) {
    check(xtc_proc_hibernate(idler_main, unused));
}

static void start_lock(void) {
    check(xtc_amutex_create(&mutex));
    spawn(0, "idler", idler_main, NULL);
    spawn(0, "hiber\x1b[2Jnator", hibernator_main, NULL);
    spawn(0, "holder", holder_main, NULL);
}

/* This process is parked for about half of every 2 ms. */
static void periodic_main(void *unused) {
    int64_t start_ns = xtc_clock_mono();
    int64_t waited_ns = 0;

    (void)unused;
    for (int64_t cycle = 1; cycle <= 400; cycle++) {
        int64_t end_ns = start_ns + cycle * 2 * XTC_MS;
        int64_t now_ns;

        while ((now_ns = xtc_clock_mono()) < end_ns - XTC_MS) {
        }
        check(xtc_proc_sleep(now_ns < end_ns ? end_ns - now_ns : 0));
        waited_ns += now_ns < end_ns ? xtc_clock_mono() - now_ns : 0;
    }
    printf("%lld\n", (long long)waited_ns);
}

static void start_periodic(void) {
    spawn(0, "periodic", periodic_main, NULL);
}

static void many_main(void *unused) {
    int64_t start_ns = xtc_clock_mono();

    (void)unused;
    check(xtc_proc_sleep(600 * XTC_MS));
    printf("%lld\n", (long long)(xtc_clock_mono() - start_ns));
    exit(0);
}

static void start_many(void) {
    for (int i = 0; i < 5000; i++) {
        spawn(0, i % 2 == 0 ? "even" : "odd", idler_main, NULL);
    }
    spawn(0, "timer", many_main, NULL);
}

/* The argument is NULL for the server. For the client, it points to the server's pid. */
static void pingpong_main(void *server) {
    int64_t end_ns = xtc_clock_mono() + 500 * XTC_MS;
    xtc_msg_t message;

    for (unsigned i = 1; i % 1024 != 0 || xtc_clock_mono() < end_ns; i++) {
        if (server != NULL) {
            check(xtc_send(*(xtc_pid_t *)server, "", 1));
        }
        check(xtc_recv_ex(&message, XTC_FOREVER));
        xtc_free(message.data);
        if (server == NULL) {
            check(xtc_send(message.from, "", 1));
        }
    }
    exit(0);
}

static void start_pingpong(void) {
    static xtc_pid_t server;

    server = spawn(0, "pong", pingpong_main, NULL);
    spawn(0, "ping", pingpong_main, &server);
}

FRAME static int compare_slowly(const void *a, const void *b) {
    burn_little_caller(2);
    return *(const int *)a - *(const int *)b;
}

FRAME static void below_a_large_frame(void) {
    char large[100 << 10];

    burn_much_caller(150);
    __asm__ volatile("" : : "r"(large) : "memory");
}

static void unwinding_main(void *unused) {
    void *library = dlopen(argument, RTLD_NOW);
    uint64_t (*burn)(uint64_t) = NULL;
    int numbers[32] = {0};

    (void)unused;
    if (library == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    *(void **)&burn = dlsym(library, "burn_in_library");
    for (int64_t end = cpu_ns() + 150 * XTC_MS; cpu_ns() < end;) {
        (void)burn(200000);
    }
    check(xtc_proc_set_name("sorter"));
    qsort(numbers, 32, sizeof numbers[0], compare_slowly);
    check(xtc_proc_set_name("deep"));
    below_a_large_frame();
    KEEP_FRAME();
}

static void late_main(void *unused) {
    check(xtc_proc_sleep(60 * XTC_MS));
    spawn(0, "loader", unwinding_main, unused);
}

static void start_unwinding(void) {
    spawn(0, "late", late_main, NULL);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*start)(void);
    } workloads[] = {{"shares", start_shares},      {"threads", start_threads},
                     {"lock", start_lock},          {"crowd", start_many},
                     {"pingpong", start_pingpong},  {"periodic", start_periodic},
                     {"unwinding", start_unwinding}};

    argument = argc > 2 ? argv[2] : NULL;
    check(xtc_exec_init(&exec, 3));
    for (size_t i = 0; argc > 1 && i < sizeof workloads / sizeof workloads[0]; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            workloads[i].start();
        }
    }
    check(xtc_exec_run(exec));
    check(xtc_exec_fini(exec));
    if (argc > 1 && strcmp(argv[1], "pthread_exit") == 0) {
        pthread_exit(NULL);
    }
    return 0;
}
