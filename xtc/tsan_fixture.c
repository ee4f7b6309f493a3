/*
 * Usage: tsan_fixture orderly|racy [ADMIN_SOCKET]
 *
 * Tasks on two loops change plain memory. "orderly" orders their changes with each of the library's
 * means in turn, and with nothing else. "racy" does not order them.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

enum { N_ROUNDS = 200, N_WORKERS = 4 };

static xtc_exec_t *exec;
static long shared;

static xtc_amutex_t *mutex;
static xtc_arwlock_t *rwlock;
static xtc_sem_t *semaphore;
static xtc_chan_t *baton;
static xtc_pool_t *pool;
static xtc_svr_t *server;

static void require(int rc) {
    if (rc != XTC_OK) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        abort();
    }
}

/* ---- Several workers take turns ---- */

static void step_with_mutex(void) {
    require(xtc_amutex_lock(mutex, XTC_FOREVER));
    shared++;
    xtc_yield();
    require(xtc_amutex_unlock(mutex));
}

static void step_with_rwlock(void) {
    require(xtc_arwlock_wrlock(rwlock, XTC_FOREVER));
    shared++;
    require(xtc_arwlock_unlock(rwlock));
}

static void step_with_semaphore(void) {
    require(xtc_sem_acquire(semaphore, 1, XTC_FOREVER));
    shared++;
    require(xtc_sem_post(semaphore, 1));
}

static void step_with_channel(void) {
    require(xtc_chan_recv(baton, NULL, XTC_FOREVER));
    shared++;
    require(xtc_chan_send(baton, NULL, XTC_FOREVER));
}

static int open_item(void *user, void **item) {
    *item = user;
    return XTC_OK;
}

static void step_with_pool(void) {
    void *item;

    require(xtc_pool_get(pool, &item, XTC_FOREVER));
    ++*(long *)item;
    require(xtc_pool_put(pool, item));
}

/* The server changes memory that is the caller's before the call and after it. */
static int handle_call(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state, (void)size;
    ++**(long *const *)request;
    shared++;
    return xtc_svr_reply(call, "", 0);
}

static void step_with_call(void) {
    long own = 0, *address = &own;

    require(xtc_svr_call(xtc_svr_pid(server), &address, sizeof address, NULL, NULL, XTC_FOREVER));
    require((int)own - 1);
}

static void (*step)(void);

static void work(void *unused) {
    (void)unused;
    for (int round = 0; round < N_ROUNDS; round++) {
        require(xtc_span_begin("round", 0));
        step();
        require(xtc_span_end());
    }
}

/* Runs `count` processes, spread over the loops, and waits for their ends. */
static void run_all(xtc_proc_fn fn, int count) {
    for (int i = 0; i < count; i++) {
        xtc_proc_opts_t opts = {.migratable = i >= 2};
        xtc_pid_t pid;
        uint64_t ref;

        require(xtc_proc_spawn_monitor(xtc_exec_loop(exec, i % 2), fn, NULL, &opts, &pid, &ref));
    }
    for (int i = 0; i < count; i++) {
        void *down;

        require(xtc_recv(&down, NULL, XTC_FOREVER));
        xtc_free(down);
    }
}

static void take_turns(void (*chosen)(void)) {
    step = chosen;
    shared = 0;
    run_all(work, N_WORKERS);
    require(shared == N_WORKERS * N_ROUNDS ? XTC_OK : XTC_E_INVAL);
}

/* ---- One hands over to another ---- */

static void answer_mail(void *unused) {
    (void)unused;
    for (int round = 0; round < N_ROUNDS; round++) {
        xtc_pid_t asker;

        require(xtc_recv_into(&asker, sizeof asker, NULL, XTC_FOREVER));
        shared++;
        require(xtc_send(asker, "", 0));
    }
}

static void keep_promise(void *promise) {
    shared++;
    require(xtc_promise_set(promise, 0, XTC_OK));
}

static int add_one(void *number) {
    ++*(long *)number;
    return 0;
}

static void hand_over(void) {
    xtc_pid_t self = xtc_self(), peer;

    require(xtc_proc_spawn(xtc_exec_loop(exec, 1), answer_mail, NULL, NULL, &peer));
    for (int round = 0; round < N_ROUNDS; round++) {
        long parts[N_WORKERS] = {0};
        xtc_promise_t *promise;
        xtc_future_t *future;
        xtc_group_t *group;
        char nothing;

        shared++;
        require(xtc_send(peer, &self, sizeof self));
        require(xtc_recv_into(&nothing, sizeof nothing, NULL, XTC_FOREVER));
        shared++;
        require(xtc_future_new_pair(&promise, &future));
        require(xtc_proc_spawn(xtc_exec_loop(exec, 1), keep_promise, promise, NULL, NULL));
        require(xtc_future_await(future, NULL));
        require(xtc_blocking_run(add_one, &shared, NULL));
        require(xtc_group_create(NULL, &group));
        for (int i = 0; i < N_WORKERS; i++) {
            require(xtc_group_spawn(group, add_one, &parts[i]));
        }
        require(xtc_group_join(group));
        for (int i = 0; i < N_WORKERS; i++) {
            shared += parts[i];
        }
    }
}

static void be_orderly(void *unused) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = handle_call};

    (void)unused;
    require(xtc_amutex_create(&mutex));
    require(xtc_arwlock_create(&rwlock));
    require(xtc_sem_create(1, &semaphore));
    require(xtc_chan_create(0, 1, NULL, &baton));
    require(xtc_chan_send(baton, NULL, 0));
    require(
        xtc_pool_create(&(xtc_pool_opts_t){.max = 1, .open = open_item, .user = &shared}, &pool));
    require(xtc_svr_start(xtc_exec_loop(exec, 1), &callbacks, NULL, NULL, &server));
    take_turns(step_with_mutex);
    take_turns(step_with_rwlock);
    take_turns(step_with_semaphore);
    take_turns(step_with_channel);
    take_turns(step_with_pool);
    take_turns(step_with_call);
    hand_over();
    require(xtc_svr_stop(server));
    require(xtc_svr_join(server, XTC_FOREVER));
    xtc_pool_destroy(pool);
    xtc_chan_destroy(baton);
    xtc_sem_destroy(semaphore);
    xtc_arwlock_destroy(rwlock);
    xtc_amutex_destroy(mutex);
}

/* ---- A race ---- */

/* Relaxed operations make the two write one after the other, and order nothing for TSan. */
static void race(void *unused) {
    static atomic_int n_started, n_done;
    int place = atomic_fetch_add_explicit(&n_started, 1, memory_order_relaxed);

    (void)unused;
    while (atomic_load_explicit(&n_started, memory_order_relaxed) < 2 ||
           atomic_load_explicit(&n_done, memory_order_relaxed) < place) {
    }
    shared++;
    atomic_fetch_add_explicit(&n_done, 1, memory_order_relaxed);
}

static void be_racy(void *unused) {
    (void)unused;
    run_all(race, 2);
}

int main(int argc, char **argv) {
    xtc_proc_fn first = argc > 1 && strcmp(argv[1], "racy") == 0 ? be_racy : be_orderly;

    require(argc > 2 ? xtc_admin_start(argv[2]) : XTC_OK);
    require(xtc_exec_init(&exec, 2));
    require(xtc_proc_spawn(xtc_exec_loop(exec, 0), first, NULL, NULL, NULL));
    require(xtc_exec_run(exec));
    require(xtc_exec_fini(exec));
    return shared > 0 ? 0 : 1;
}
