#include "tools/bench/libxtc/speed.h"

#include "tools/bench/libxtc/harness.h"

enum { YIELDERS = 2, RING_SIZE = 1000, SENDERS = 8, PACKET_WORDS = 8, SPAWN_BATCH = 1000 };

/* Divides the numbers from 1 to `ops` among `n` new processes. */
static void spawn_shares(xtc_proc_fn fn, bench_job_t *jobs, uint64_t n, uint64_t ops) {
    uint64_t share = ops / n;
    for (uint64_t i = 0; i < n; i++) {
        jobs[i] = (bench_job_t){.to = xtc_self(), .first = i * share + 1, .last = (i + 1) * share};
        bench_spawn(fn, &jobs[i]);
    }
}

/* ---- yield ---- */

/* On one thread, these show that the yields hand over: a sum alone would pass without them. */
static const void *last_to_run;
static uint64_t handovers;

static void yielder(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    const int one_thread = bench_threads() == 1;
    uint64_t sum = 0;
    for (uint64_t i = job.first; i <= job.last; i++) {
        if (one_thread && last_to_run != arg) {
            last_to_run = arg;
            handovers++;
        }
        sum += i;
        xtc_yield();
    }
    bench_send(job.to, sum);
}

int64_t bench_time_yield(uint64_t ops) {
    bench_job_t jobs[YIELDERS];
    uint64_t sum = 0;
    last_to_run = NULL;
    handovers = 0;
    int64_t start_ns = xtc_clock_mono();
    spawn_shares(yielder, jobs, YIELDERS, ops);
    for (int i = 0; i < YIELDERS; i++) {
        sum += bench_recv(XTC_FOREVER);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    if (bench_threads() == 1) {
        bench_expect("the number of handovers", handovers, ops);
    }
    return elapsed_ns;
}

/* ---- pingpong and timeout ---- */

typedef struct echo_job {
    xtc_pid_t client;
    uint64_t ops;
    int64_t timeout_ns;
} echo_job_t;

static void echo(void *arg) {
    const echo_job_t job = *(const echo_job_t *)arg;
    for (uint64_t i = 0; i < job.ops; i++) {
        bench_send(job.client, bench_recv(job.timeout_ns));
    }
}

static int64_t time_round_trips(xtc_pid_t server, const echo_job_t *job) {
    const uint64_t ops = job->ops;
    const int64_t timeout_ns = job->timeout_ns;
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 1; i <= ops; i++) {
        bench_send(server, i);
        sum += bench_recv(timeout_ns);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

int64_t bench_time_pingpong(uint64_t ops) {
    echo_job_t job = {.client = xtc_self(), .ops = ops, .timeout_ns = XTC_FOREVER};
    return time_round_trips(bench_spawn(echo, &job), &job);
}

int64_t bench_time_timeout(uint64_t ops) {
    echo_job_t job = {.client = xtc_self(), .ops = ops, .timeout_ns = XTC_SEC};
    return time_round_trips(bench_spawn(echo, &job), &job);
}

/* ---- crossing ---- */

static void crossing_client(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    echo_job_t servers_job = {.client = xtc_self(), .ops = job.last, .timeout_ns = XTC_FOREVER};
    bench_send(job.to, (uint64_t)time_round_trips(bench_spawn_on(1, echo, &servers_job, NULL),
                                                  &servers_job));
}

int64_t bench_time_crossing(uint64_t ops) {
    bench_job_t job = {.to = xtc_self(), .last = ops};
    bench_spawn_on(0, crossing_client, &job, NULL);
    return (int64_t)bench_recv(XTC_FOREVER);
}

/* ---- ring ---- */

static void relay(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    for (uint64_t lap = job.first; lap <= job.last; lap++) {
        bench_send(job.to, bench_recv(XTC_FOREVER) + 1);
    }
}

/* Returns the token, which counts its hops. */
static uint64_t go_round(xtc_pid_t next, uint64_t laps) {
    uint64_t token = 0;
    for (uint64_t lap = 0; lap < laps; lap++) {
        bench_send(next, token + 1);
        token = bench_recv(XTC_FOREVER);
    }
    return token;
}

int64_t bench_time_ring(uint64_t ops) {
    static bench_job_t jobs[RING_SIZE - 1];
    uint64_t laps = ops / RING_SIZE;
    xtc_pid_t next = xtc_self();
    for (int i = 0; i < RING_SIZE - 1; i++) {
        /* The relays start in one untimed lap and end in another. */
        jobs[i] = (bench_job_t){.to = next, .first = 1, .last = laps + 2};
        next = bench_spawn(relay, &jobs[i]);
    }
    go_round(next, 1);
    int64_t start_ns = xtc_clock_mono();
    uint64_t hops = go_round(next, laps);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    go_round(next, 1);
    bench_expect("the number of hops", hops, ops);
    return elapsed_ns;
}

/* ---- fanin ---- */

typedef struct packet {
    uint64_t words[PACKET_WORDS];
} packet_t;

_Static_assert(XTC_MAILBOX_DEFAULT_CAP == 4096, "the peers' channels hold 4,096 packets");

static void yielding_sender(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    packet_t packet = {{0}};
    for (uint64_t i = job.first; i <= job.last; i++) {
        packet.words[PACKET_WORDS - 1] = i;
        int rc = XTC_OK;
        while ((rc = xtc_send(job.to, &packet, sizeof packet)) == XTC_E_AGAIN) {
            xtc_yield();
        }
        bench_check(rc);
    }
}

static void waiting_sender(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    packet_t packet = {{0}};
    for (uint64_t i = job.first; i <= job.last; i++) {
        packet.words[PACKET_WORDS - 1] = i;
        bench_check(xtc_send_wait(job.to, &packet, sizeof packet, XTC_FOREVER));
    }
}

static int64_t time_fanin(uint64_t ops, xtc_proc_fn sender) {
    bench_job_t jobs[SENDERS];
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    spawn_shares(sender, jobs, SENDERS, ops);
    for (uint64_t i = 0; i < ops; i++) {
        packet_t *packet = bench_recv_sized(sizeof *packet, XTC_FOREVER);
        sum += packet->words[PACKET_WORDS - 1];
        xtc_free(packet);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

int64_t bench_time_fanin(uint64_t ops) {
    return time_fanin(ops, yielding_sender);
}

int64_t bench_time_fanin_wait(uint64_t ops) {
    return time_fanin(ops, waiting_sender);
}

/* ---- spawn ---- */

static void send_once(void *arg) {
    const bench_job_t *job = arg;
    bench_send(job->to, job->first);
}

int64_t bench_time_spawn(uint64_t ops) {
    static bench_job_t jobs[SPAWN_BATCH];
    xtc_pid_t self = xtc_self();
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t done = 0; done < ops; done += SPAWN_BATCH) {
        for (uint64_t i = 0; i < SPAWN_BATCH; i++) {
            jobs[i] = (bench_job_t){.to = self, .first = done + i + 1};
            bench_spawn(send_once, &jobs[i]);
        }
        for (int i = 0; i < SPAWN_BATCH; i++) {
            sum += bench_recv(XTC_FOREVER);
        }
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- call ---- */

static int echo_call(void *state, const void *req, size_t size, xtc_svr_call_t *call) {
    (void)state;
    bench_check(xtc_svr_reply(call, req, size));
    return XTC_SVR_CONTINUE;
}

int64_t bench_time_call(uint64_t ops) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = echo_call};
    xtc_svr_spec_t spec = {.callbacks = &callbacks};
    xtc_pid_t server = bench_spawn(xtc_svr_main, &spec);
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 1; i <= ops; i++) {
        void *reply = NULL;
        size_t size = 0;
        bench_check(xtc_svr_call(server, &i, sizeof i, &reply, &size, XTC_FOREVER));
        if (size != sizeof i) {
            bench_fail("xtc_svr_call", "a reply has the wrong size");
        }
        sum += *(uint64_t *)reply;
        xtc_free(reply);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_check(xtc_exit_pid(server, 0));
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- mutex ---- */

enum { LOCKERS = 64, HOLDS_PER_YIELD = 16 };

static xtc_amutex_t *mutex;
static uint64_t guarded_sum;

/* The sum is read before the yield and written after it, so it is wrong without exclusion. */
static void locker(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    uint64_t holds = 0;
    for (uint64_t i = job.first; i <= job.last; i += LOCKERS) {
        bench_check(xtc_amutex_lock(mutex, XTC_FOREVER));
        uint64_t sum = guarded_sum;
        if (++holds % HOLDS_PER_YIELD == 0) {
            xtc_yield();
        }
        guarded_sum = sum + i;
        bench_check(xtc_amutex_unlock(mutex));
    }
    bench_send(job.to, holds);
}

int64_t bench_time_mutex(uint64_t ops) {
    bench_job_t jobs[LOCKERS];
    uint64_t holds = 0;
    guarded_sum = 0;
    bench_check(xtc_amutex_create(&mutex));
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < LOCKERS; i++) {
        jobs[i] = (bench_job_t){.to = xtc_self(), .first = i + 1, .last = ops};
        bench_spawn(locker, &jobs[i]);
    }
    for (int i = 0; i < LOCKERS; i++) {
        holds += bench_recv(XTC_FOREVER);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_amutex_destroy(mutex);
    bench_expect("the number of holds", holds, ops);
    bench_expect_sum(guarded_sum, ops);
    return elapsed_ns;
}
