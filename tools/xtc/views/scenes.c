/* `scenes SCENE [COUNT]` is a test program that has the one problem that SCENE names. */
/* It prints "ready", and exits at the end of its input. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xtc.h>

static xtc_loop_t *loop;
static xtc_amutex_t *locks[2];
static xtc_pid_t peers[2];
static int count;

static xtc_pid_t start(const char *name, xtc_proc_fn fn, intptr_t arg) {
    xtc_pid_t pid = XTC_PID_NONE;

    (void)xtc_proc_spawn(loop, fn, (void *)arg,
                         &(xtc_proc_opts_t){.name = name, .mailbox_cap = 1 << 20},
                         &pid); /* the spawn site */
    return pid;
}

__attribute__((always_inline)) static inline void nap(int64_t ns) {
    (void)xtc_proc_sleep(ns); /* the nap */
    __asm__ volatile("");
}

static void idle(void *unused) {
    (void)unused;
    nap(3600 * XTC_SEC); /* the idle line */
}

static void take_both(void *first) {
    (void)xtc_amutex_lock(locks[(intptr_t)first], XTC_FOREVER);
    xtc_yield();
    while (xtc_amutex_lock(locks[1 - (intptr_t)first], count != 0 ? count * XTC_MS : XTC_FOREVER) !=
           XTC_OK) {
    }
    idle(NULL);
}

static void take_and_idle(void *which) {
    (void)xtc_amutex_lock(locks[(intptr_t)which], XTC_FOREVER);
    idle(NULL);
}

/* COUNT is a timeout, in milliseconds. */
static void deadlock(void) {
    start("deposit", take_both, 0);
    start("withdraw", take_both, 1);
    start("audit", take_and_idle, 0);
}

static void held(void) {
    start("dozer", take_and_idle, 0);
    start("patient", take_and_idle, 0);
}

static int call_peer(void *which, const void *msg, size_t size) {
    return xtc_svr_call(peers[1 - (intptr_t)which], msg, size, NULL, NULL, XTC_FOREVER);
}

static void calls(void) {
    static xtc_svr_t *servers[2];

    for (intptr_t i = 0; i < 2; i++) {
        (void)xtc_svr_start(loop, &(xtc_svr_callbacks_t){.handle_cast = call_peer}, (void *)i,
                            &(xtc_svr_opts_t){.name = i == 0 ? "orders" : "stock"}, &servers[i]);
        peers[i] = xtc_svr_pid(servers[i]);
        (void)xtc_svr_cast(peers[i], "", 0);
    }
}

/* Each process waits for room in the mailbox of the next, in a cycle. */
static void stuff(void *next) {
    xtc_yield();
    while (xtc_send_wait(*(xtc_pid_t *)next, "", 1, XTC_FOREVER) == XTC_OK) {
    }
}

static void mailbox_cycle(void) {
    static xtc_pid_t *pids;

    pids = calloc((size_t)count, sizeof *pids);
    for (int i = 0; pids != NULL && i < count; i++) {
        (void)xtc_proc_spawn(loop, stuff, &pids[(i + 1) % count],
                             &(xtc_proc_opts_t){.name = "link", .mailbox_cap = 1}, &pids[i]);
    }
}

__attribute__((noinline)) static void crunch(void *turn_ms) {
    for (;; xtc_yield()) {
        for (int64_t end_ns = xtc_clock_mono() + (intptr_t)turn_ms * XTC_MS;
             xtc_clock_mono() < end_ns;) {
            for (volatile int i = 0; i < 100000; i++) {
            }
        }
    }
}

static void hog(void) {
    start("cruncher", crunch, count);
    start("bystander", idle, 0);
}

static void hogs(void) {
    for (int i = 0; i < 4; i++) {
        start("cruncher", crunch, count);
    }
}

static void unattended(void) {
    xtc_loop_t *running = loop;

    (void)xtc_loop_init(&loop);
    start("forgotten", idle, 0);
    loop = running;
    start("bystander", idle, 0);
}

static void block_in_pause(void *unused) {
    (void)unused;
    (void)pause();
    abort(); /* reached only if inspection has interrupted pause() */
}

static void callback(void) {
    (void)xtc_timer_set(loop, 0, block_in_pause, NULL, NULL);
}

static void consume_slowly(void *unused) {
    (void)unused;
    for (char byte; xtc_recv_into(&byte, 1, NULL, XTC_FOREVER) == XTC_OK;) {
        nap(20 * XTC_MS);
    }
}

static void produce(void *unused) {
    (void)unused;
    while (xtc_send_wait(peers[0], "", 1, XTC_FOREVER) == XTC_OK) {
        nap(XTC_MS);
    }
}

/* COUNT is the mailbox's capacity. */
static void slow(void) {
    (void)xtc_proc_spawn(loop, consume_slowly, NULL,
                         &(xtc_proc_opts_t){.name = "indexer", .mailbox_cap = (size_t)count},
                         &peers[0]);
    start("crawler", produce, 0);
}

static int sleep_long(void *unused) {
    return (int)sleep(3600) + (unused != NULL);
}

static void use_pool(void *unused) {
    (void)xtc_blocking_run(sleep_long, unused, NULL);
    idle(NULL);
}

static void pool(void) {
    (void)xtc_blocking_pool_size(2);
    for (int i = 0; i < 5; i++) {
        start("resolver", use_pool, 0);
    }
}

static void many_tasks(void) {
    xtc_pid_t hoarder;

    for (int i = 0; i < count; i++) {
        start("member", idle, 0);
    }
    start("a \"b\"\n\x1b[31m\xff é", take_and_idle, 0);
    start(NULL, take_and_idle, 1);
    hoarder = start("hoarder", idle, 0);
    for (int i = 0; i < 42; i++) {
        (void)xtc_send(hoarder, &i, sizeof i);
    }
    start("spinner", crunch, 1);
}

static xtc_chan_t *make_chan(const char *name, size_t cap) {
    xtc_chan_t *chan = NULL;

    (void)xtc_chan_create(0, cap, &(xtc_chan_opts_t){.name = name}, &chan);
    return chan;
}

static int drain(void *jobs) {
    while (xtc_chan_recv(jobs, NULL, XTC_FOREVER) == XTC_OK) {
    }
    return 0;
}

static int feed_slowly(void *jobs) {
    while (xtc_chan_send(jobs, NULL, XTC_FOREVER) == XTC_OK) {
        nap(3600 * XTC_SEC);
    }
    return 0;
}

/* It starts COUNT workers, and joins them without closing their channel. */
static void dispatch(void *has_feeder) {
    xtc_chan_t *jobs = make_chan("jobs", 64);
    xtc_group_t *group;

    (void)xtc_group_create(&(xtc_group_opts_t){.name = "workers"}, &group);
    for (int i = 0; i < count; i++) {
        (void)xtc_group_spawn(group, drain, jobs);
    }
    (void)xtc_chan_send(jobs, NULL, XTC_FOREVER);
    if (has_feeder != NULL) {
        (void)xtc_group_spawn(group, feed_slowly, jobs);
    }
    (void)xtc_group_join(group);
}

static void unclosed(void) {
    start("dispatcher", dispatch, 0);
    start("bystander", idle, 0);
}

/* This one is healthy. */
static void workers(void) {
    static xtc_supervisor_t *sup;

    (void)xtc_sup_start(loop, &(xtc_sup_opts_t){.name = "root"},
                        &(xtc_child_spec_t){.name = "dispatcher", .fn = dispatch, .arg = loop}, 1,
                        &sup);
}

static void receive_first(void *chan) {
    (void)drain(chan);
}

static void standstill(void) {
    start("left", receive_first, (intptr_t)make_chan("north", 0));
    start("right", receive_first, (intptr_t)make_chan("south", 0));
}

static void await_mail(void *unused) {
    (void)unused;
    (void)xtc_recv_into(NULL, 0, NULL, XTC_FOREVER);
}

static void awaiting_mail(void) {
    start("worker", receive_first, (intptr_t)make_chan("jobs", 0));
    start("dispatcher", await_mail, 0);
}

static void send_unheard(void *chan) {
    (void)feed_slowly(chan);
}

static void unheard(void) {
    start("producer", send_unheard, (intptr_t)make_chan("results", 0));
    start("bystander", idle, 0);
}

/* It joins a child that needs the lock which it holds. The other COUNT children are sound. */
static int take_in_child(void *is_sound) {
    return is_sound != NULL ? xtc_proc_sleep(3600 * XTC_SEC)
                            : xtc_amutex_lock(locks[0], XTC_FOREVER);
}

static void join_holding(void *unused) {
    xtc_group_t *group;

    (void)xtc_amutex_lock(locks[0], XTC_FOREVER);
    (void)xtc_group_create(&(xtc_group_opts_t){.name = "helper"}, &group);
    for (int i = count; i >= 0; i--) {
        (void)xtc_group_spawn(group, take_in_child, i != 0 ? loop : unused);
    }
    (void)xtc_group_join(group);
    (void)xtc_amutex_unlock(locks[0]);
}

static void locked_join(void) {
    start("owner", join_holding, 0);
}

static void *exit_with_input(void *unused) {
    while (getchar() != EOF) {
    }
    _exit(unused != NULL);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*set)(void);
    } scenes[] = {{"deadlock", deadlock},
                  {"held", held},
                  {"calls", calls},
                  {"ring", mailbox_cycle},
                  {"hog", hog},
                  {"hogs", hogs},
                  {"unattended", unattended},
                  {"callback", callback},
                  {"slow", slow},
                  {"pool", pool},
                  {"crowd", many_tasks},
                  {"unclosed", unclosed},
                  {"workers", workers},
                  {"standstill", standstill},
                  {"awaiting_mail", awaiting_mail},
                  {"unheard", unheard},
                  {"locked_join", locked_join}};
    pthread_t thread;

    count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (argc < 2 || xtc_loop_init(&loop) || xtc_amutex_create(&locks[0]) ||
        xtc_amutex_create(&locks[1]) || pthread_create(&thread, NULL, exit_with_input, NULL) != 0) {
        return 1;
    }
    for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; i++) {
        if (strcmp(scenes[i].name, argv[1]) == 0) {
            scenes[i].set();
        }
    }
    puts("ready");
    (void)fflush(stdout);
    return xtc_loop_run(loop);
}
