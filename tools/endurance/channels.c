/* The steps that use channels, select, groups and deadlines. */
#include "tools/endurance/actor.h"

enum { N_CHANNELS = 3, CHILDREN_MAX = 4, CHILD_FAILS = 42 };

typedef struct item {
    uint64_t number, complement;
} item_t;

static xtc_chan_t *channels[N_CHANNELS];

/* The numbers that have been sent, less those that have been received or dropped. */
static atomic_ullong balance;

static item_t new_item(uint64_t *random) {
    const uint64_t number = 1 + (uint64_t)draw(random, UINT32_MAX);

    return (item_t){number, ~number};
}

static void count_item_out(void *item) {
    const item_t *taken = item;

    EXPECT(taken->complement == ~taken->number);
    atomic_fetch_sub(&balance, taken->number);
}

void channels_open(void) {
    const xtc_chan_opts_t opts = {.name = "items", .drop = count_item_out};

    for (size_t i = 0; i < N_CHANNELS; i++) {
        check(xtc_chan_create(sizeof(item_t), i * i * i, &opts, &channels[i]));
    }
}

void channels_close(void) {
    for (int i = 0; i < N_CHANNELS; i++) {
        xtc_chan_destroy(channels[i]);
    }
    if (atomic_load(&balance) != 0) {
        fail("channels have lost or repeated items, worth %lld", (long long)atomic_load(&balance));
    }
}

/* A send, a receive, or a select between the two. It returns what that did. */
static int move_an_item(uint64_t *random) {
    item_t out = new_item(random), in;
    xtc_chan_t *to = channels[draw(random, N_CHANNELS)], *from = channels[draw(random, N_CHANNELS)];
    xtc_case_t cases[] = {xtc_case_send(to, &out), xtc_case_recv(from, &in)};
    const int64_t timeout_ns = short_time_from(random);
    size_t which = draw(random, 3);
    int rc;

    if (which == 0) {
        rc = xtc_chan_send(to, &out, timeout_ns);
    } else if (which == 1) {
        rc = xtc_chan_recv(from, &in, timeout_ns);
    } else {
        rc = xtc_select(cases, 2, &which, timeout_ns);
    }
    if (rc == XTC_OK && which == 0) {
        atomic_fetch_add(&balance, out.number);
    } else if (rc == XTC_OK) {
        count_item_out(&in);
    }
    return rc;
}

void step_channel(actor_t *self) {
    (void)succeeds_unless(XTC_E_AGAIN, move_an_item(&self->random));
}

static bool is_an_abort(int rc) {
    return rc == XTC_E_ABORTED || rc == XTC_E_DEADLINE;
}

/* This lies on the owner's stack. It is not atomic, so that TSan checks the spawn and the join. */
typedef struct job {
    uint64_t random;
    bool has_failed, has_ended;
} job_t;

static void run_a_group(uint64_t *random);

static int do_job(void *arg) {
    job_t *job = arg;

    if (draw(&job->random, 8) == 0) {
        run_a_group(&job->random);
    } else {
        const int rc = move_an_item(&job->random);

        EXPECT(rc == XTC_OK || rc == XTC_E_AGAIN || is_an_abort(rc));
    }
    job->has_failed = draw(&job->random, 8) == 0;
    job->has_ended = true;
    return job->has_failed ? CHILD_FAILS : 0;
}

static void run_a_group(uint64_t *random) {
    xtc_group_opts_t opts = {.name = "job", .limit = draw(random, CHILDREN_MAX)};
    job_t jobs[CHILDREN_MAX];
    xtc_group_t *group;
    bool has_failure = false;
    int n_jobs = 0, rc = XTC_OK;

    opts.keep_going = (int)draw(random, 2);
    check(xtc_deadline_push(draw(random, 2) == 0 ? XTC_FOREVER : short_time_from(random)));
    check(xtc_group_create(&opts, &group));
    for (; n_jobs < CHILDREN_MAX && rc == XTC_OK; n_jobs += rc == XTC_OK) {
        jobs[n_jobs] = (job_t){.random = (uint64_t)draw(random, UINT32_MAX) << 32};
        rc = xtc_group_spawn(group, do_job, &jobs[n_jobs]);
    }
    EXPECT(rc == XTC_OK || is_an_abort(rc));
    rc = xtc_group_join(group);
    check(xtc_deadline_pop());
    for (int i = 0; i < n_jobs; i++) {
        EXPECT(jobs[i].has_ended);
        has_failure |= jobs[i].has_failed;
    }
    EXPECT(is_an_abort(rc) || rc == (has_failure ? CHILD_FAILS : XTC_OK));
}

void step_group(actor_t *self) {
    run_a_group(&self->random);
}
