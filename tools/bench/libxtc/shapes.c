#include "tools/bench/libxtc/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "tools/bench/libxtc/harness.h"

enum { STAGES = 4, WORKERS = 4, CLIENTS = 64, CAPACITY = 128 };

/* Where words are sent: to a channel, or if there is none, to a process's mailbox. */
typedef struct port {
    xtc_pid_t pid;
    xtc_chan_t *chan;
} port_t;

/* A process's part in a shape. It handles the numbers `first`, `first` + `stride` ... `last`. */
typedef struct part {
    port_t in, out;
    uint64_t first, stride, last;
} part_t;

/* What bench_shape_choose() has chosen. */
static struct {
    /* Runs in the first process of the shape, which receives at `own`. Returns the checksum. */
    uint64_t (*lead)(port_t own, uint64_t ops);
    uint64_t steps;
    bool uses_channels;
    xtc_proc_opts_t opts;
} shape = {.opts = {.mailbox_cap = CAPACITY}};

/* Returns `word`, after a chain of arithmetic that the compiler cannot remove. */
static inline uint64_t work_on(uint64_t word, uint64_t steps) {
    uint32_t state = (uint32_t)word | 1;
    for (uint64_t step = 0; step < steps; step++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    return word + (state == 0);
}

int64_t bench_time_steps(uint64_t ops) {
    int64_t start_ns = xtc_clock_mono();
    bench_expect("the word", work_on(ops, ops), ops);
    return xtc_clock_mono() - start_ns;
}

/* ---- Mailboxes and channels alike ---- */

static xtc_chan_t *chan_if_used(size_t cap) {
    xtc_chan_t *chan = NULL;
    if (shape.uses_channels) {
        bench_check(xtc_chan_create(sizeof(uint64_t), cap, NULL, &chan));
    }
    return chan;
}

static inline void put(port_t to, uint64_t word) {
    bench_check(to.chan != NULL ? xtc_chan_send(to.chan, &word, XTC_FOREVER)
                                : xtc_send_wait(to.pid, &word, sizeof word, XTC_FOREVER));
}

static inline uint64_t take(port_t own) {
    uint64_t word = 0;
    if (own.chan == NULL) {
        return bench_recv(XTC_FOREVER);
    }
    bench_check(xtc_chan_recv(own.chan, &word, XTC_FOREVER));
    return word;
}

static uint64_t take_sum(port_t own, uint64_t n) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < n; i++) {
        sum += take(own);
    }
    return sum;
}

/* Deals the process to a loop by its `turn`. The lead has turn 0. */
static xtc_pid_t deal(int turn, xtc_proc_fn fn, void *arg) {
    return bench_spawn_on(turn % bench_threads(), fn, arg, &shape.opts);
}

static void relay_part(void *arg) {
    const part_t part = *(const part_t *)arg;
    for (uint64_t i = part.first; i <= part.last; i += part.stride) {
        put(part.out, work_on(take(part.in), shape.steps));
    }
    xtc_chan_destroy(part.in.chan);
}

/* Starts a process that works on `n` words and passes each to `out`. Returns its port. */
static port_t start_relay(int turn, part_t *part, port_t out, uint64_t n) {
    port_t in = {.chan = chan_if_used(CAPACITY)};
    *part = (part_t){in, out, 1, 1, n};
    in.pid = deal(turn, relay_part, part);
    return in;
}

/* ---- pipeline ---- */

static void feed(void *arg) {
    const part_t part = *(const part_t *)arg;
    for (uint64_t i = part.first; i <= part.last; i += part.stride) {
        put(part.out, i);
    }
}

static uint64_t lead_pipeline(port_t own, uint64_t ops) {
    part_t stages[STAGES];
    part_t source = {.out = own, .first = 1, .stride = 1, .last = ops};
    for (int i = 0; i < STAGES; i++) {
        source.out = start_relay(i + 1, &stages[i], source.out, ops);
    }
    deal(STAGES + 1, feed, &source);
    return take_sum(own, ops);
}

/* ---- scatter and fresh ---- */

static uint64_t lead_scatter(port_t own, uint64_t ops) {
    part_t parts[WORKERS];
    port_t workers[WORKERS];
    uint64_t sum = 0;
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = start_relay(i + 1, &parts[i], own, ops);
    }
    for (uint64_t op = 1; op <= ops; op++) {
        for (int i = 0; i < WORKERS; i++) {
            put(workers[i], op);
        }
        sum += take_sum(own, WORKERS) / WORKERS;
    }
    return sum;
}

static void work_once(void *arg) {
    const part_t *part = arg;
    put(part->out, work_on(part->first, shape.steps));
}

static uint64_t lead_fresh(port_t own, uint64_t ops) {
    uint64_t sum = 0;
    for (uint64_t op = 1; op <= ops; op++) {
        part_t part = {.out = own, .first = op};
        for (int i = 0; i < WORKERS; i++) {
            deal(i + 1, work_once, &part);
        }
        sum += take_sum(own, WORKERS) / WORKERS;
    }
    return sum;
}

/* ---- clients ---- */

/* A call by channel. */
typedef struct request {
    uint64_t word;
    xtc_chan_t *reply;
} request_t;

static void serve_channel(void *requests) {
    request_t request;
    while (xtc_chan_recv(requests, &request, XTC_FOREVER) == XTC_OK) {
        bench_check(xtc_chan_send(request.reply, &request.word, XTC_FOREVER));
    }
}

static int serve_call(void *state, const void *req, size_t size, xtc_svr_call_t *call) {
    (void)state;
    bench_check(xtc_svr_reply(call, req, size));
    return XTC_SVR_CONTINUE;
}

static uint64_t call(port_t server, request_t request) {
    void *reply = NULL;
    size_t size = 0;
    if (server.chan != NULL) {
        bench_check(xtc_chan_send(server.chan, &request, XTC_FOREVER));
        return take((port_t){.chan = request.reply});
    }
    bench_check(
        xtc_svr_call(server.pid, &request.word, sizeof request.word, &reply, &size, XTC_FOREVER));
    bench_expect("the size of a reply", size, sizeof request.word);
    uint64_t word = *(uint64_t *)reply;
    xtc_free(reply);
    return word;
}

/* Its `in` is the server. */
static void client(void *arg) {
    const part_t part = *(const part_t *)arg;
    xtc_chan_t *reply = chan_if_used(1);
    uint64_t sum = 0;
    for (uint64_t i = part.first; i <= part.last; i += part.stride) {
        sum += call(part.in, (request_t){work_on(i, shape.steps), reply});
    }
    xtc_chan_destroy(reply);
    put(part.out, sum);
}

static uint64_t lead_clients(port_t own, uint64_t ops) {
    static const xtc_svr_callbacks_t callbacks = {.handle_call = serve_call};
    static xtc_svr_spec_t spec = {.callbacks = &callbacks};
    part_t parts[CLIENTS];
    port_t server = {0};
    if (shape.uses_channels) {
        bench_check(xtc_chan_create(sizeof(request_t), CAPACITY, NULL, &server.chan));
        server.pid = deal(1, serve_channel, server.chan);
    } else {
        server.pid = deal(1, xtc_svr_main, &spec);
    }
    for (int i = 0; i < CLIENTS; i++) {
        parts[i] = (part_t){server, own, (uint64_t)i + 1, CLIENTS, ops};
        deal(i + 2, client, &parts[i]);
    }
    uint64_t sum = take_sum(own, CLIENTS);
    bench_check(xtc_exit_pid(server.pid, 0));
    xtc_chan_destroy(server.chan);
    return sum;
}

/* ---- Choosing and timing ---- */

static void lead(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    port_t own = {xtc_self(), chan_if_used(CAPACITY)};
    int64_t start_ns = xtc_clock_mono();
    uint64_t sum = shape.lead(own, job.last);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_chan_destroy(own.chan);
    bench_expect_sum(sum, job.last);
    bench_send(job.to, (uint64_t)elapsed_ns);
}

int64_t bench_time_shape(uint64_t ops) {
    bench_job_t job = {.to = xtc_self(), .last = ops};
    deal(0, lead, &job);
    return (int64_t)bench_recv(XTC_FOREVER);
}

/* Moves `*text` past `prefix`, if it starts with that. */
static bool skip(const char **text, const char *prefix) {
    bool matches = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += matches ? strlen(prefix) : 0;
    return matches;
}

bool bench_shape_choose(const char *name) {
    char *end = NULL;
    shape.lead = skip(&name, "pipeline:")  ? lead_pipeline
                 : skip(&name, "scatter:") ? lead_scatter
                 : skip(&name, "fresh:")   ? lead_fresh
                 : skip(&name, "clients:") ? lead_clients
                                           : NULL;
    shape.steps = strtoull(name, &end, 10);
    name = end;
    shape.uses_channels = skip(&name, ":chan:");
    if (shape.lead == NULL || !(shape.uses_channels || skip(&name, ":mail:"))) {
        return false;
    }
    shape.opts.migratable = strcmp(name, "migratable") == 0;
    return shape.opts.migratable || strcmp(name, "pinned") == 0;
}
