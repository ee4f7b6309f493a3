#include "tools/bench/libxtc/channels.h"

#include "tools/bench/libxtc/harness.h"

enum { SIDES = 4, MPMC_CAPACITY = 128, CHILDREN = 4, CHILD_WORK_NS = 15000 };

/* What a helper does: it sends the numbers of `job`, or receives as many. */
typedef struct chan_job {
    xtc_chan_t *chan;
    bench_job_t job;
} chan_job_t;

static xtc_chan_t *make_chan(size_t cap) {
    xtc_chan_t *chan = NULL;
    bench_check(xtc_chan_create(sizeof(uint64_t), cap, NULL, &chan));
    return chan;
}

static chan_job_t share_of(xtc_chan_t *chan, uint64_t index, uint64_t ops) {
    uint64_t share = ops / SIDES;
    return (chan_job_t){chan, {xtc_self(), index * share + 1, (index + 1) * share}};
}

static void send_share(void *arg) {
    const chan_job_t own = *(const chan_job_t *)arg;
    for (uint64_t i = own.job.first; i <= own.job.last; i++) {
        bench_check(xtc_chan_send(own.chan, &i, XTC_FOREVER));
    }
}

/* ---- rendezvous ---- */

static void echo_until_closed(void *arg) {
    xtc_chan_t *ping = ((xtc_chan_t **)arg)[0];
    xtc_chan_t *pong = ((xtc_chan_t **)arg)[1];
    uint64_t word = 0;
    while (xtc_chan_recv(ping, &word, XTC_FOREVER) == XTC_OK) {
        bench_check(xtc_chan_send(pong, &word, XTC_FOREVER));
    }
}

int64_t bench_time_rendezvous(uint64_t ops) {
    xtc_chan_t *chans[2] = {make_chan(0), make_chan(0)};
    uint64_t sum = 0;
    bench_spawn(echo_until_closed, chans);
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 1; i <= ops; i++) {
        uint64_t word = 0;
        bench_check(xtc_chan_send(chans[0], &i, XTC_FOREVER));
        bench_check(xtc_chan_recv(chans[1], &word, XTC_FOREVER));
        sum += word;
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_chan_destroy(chans[0]);
    xtc_chan_destroy(chans[1]);
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- mpmc ---- */

static void receive_share(void *arg) {
    const chan_job_t own = *(const chan_job_t *)arg;
    uint64_t sum = 0;
    for (uint64_t i = own.job.first; i <= own.job.last; i++) {
        uint64_t word = 0;
        bench_check(xtc_chan_recv(own.chan, &word, XTC_FOREVER));
        sum += word;
    }
    bench_send(own.job.to, sum);
}

int64_t bench_time_mpmc(uint64_t ops) {
    xtc_chan_t *chan = make_chan(MPMC_CAPACITY);
    chan_job_t jobs[SIDES];
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < SIDES; i++) {
        jobs[i] = share_of(chan, i, ops);
        bench_spawn(send_share, &jobs[i]);
    }
    for (uint64_t i = 0; i < SIDES; i++) {
        bench_spawn(receive_share, &jobs[i]);
    }
    for (uint64_t i = 0; i < SIDES; i++) {
        sum += bench_recv(XTC_FOREVER);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_chan_destroy(chan);
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- select ---- */

int64_t bench_time_select(uint64_t ops) {
    chan_job_t jobs[SIDES];
    xtc_case_t cases[SIDES];
    uint64_t word = 0;
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < SIDES; i++) {
        jobs[i] = share_of(make_chan(1), i, ops);
        cases[i] = xtc_case_recv(jobs[i].chan, &word);
        bench_spawn(send_share, &jobs[i]);
    }
    for (uint64_t i = 0; i < ops; i++) {
        size_t which = 0;
        bench_check(xtc_select(cases, SIDES, &which, XTC_SEC));
        sum += word;
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    for (uint64_t i = 0; i < SIDES; i++) {
        xtc_chan_destroy(jobs[i].chan);
    }
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- group and forkjoin ---- */

static int add_one(void *number) {
    ++*(uint64_t *)number;
    return 0;
}

static int work_then_add_one(void *number) {
    for (int64_t end_ns = xtc_clock_mono() + CHILD_WORK_NS; xtc_clock_mono() < end_ns;) {
    }
    return add_one(number);
}

static int64_t time_groups(uint64_t ops, int (*child)(void *)) {
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < ops; i++) {
        uint64_t numbers[CHILDREN];
        xtc_group_t *group = NULL;
        bench_check(xtc_deadline_push(XTC_SEC));
        bench_check(xtc_group_create(NULL, &group));
        for (uint64_t j = 0; j < CHILDREN; j++) {
            numbers[j] = i * CHILDREN + j;
            bench_check(xtc_group_spawn(group, child, &numbers[j]));
        }
        bench_check(xtc_group_join(group));
        bench_check(xtc_deadline_pop());
        for (uint64_t j = 0; j < CHILDREN; j++) {
            sum += numbers[j];
        }
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops * CHILDREN);
    return elapsed_ns;
}

int64_t bench_time_group(uint64_t ops) {
    return time_groups(ops, add_one);
}

int64_t bench_time_forkjoin(uint64_t ops) {
    return time_groups(ops, work_then_add_one);
}
