/*
 * Steps that call and cast to a server. They check that requests are handled once and in order, and
 * that each reply reaches its own call.
 */
#include <string.h>
#include <xtc_svr.h>

#include "xtc/sim/explore/program.h"

enum treatment { REPLY, REPLY_SLOWLY, REPLY_LATER, CRASH };

/* A message is a pointer to one of these, and so is its reply. */
struct request {
    int from;
    enum treatment treatment;
    xtc_svr_call_t *call;
    bool is_cast, is_queued, is_handled;
};

static struct server {
    xtc_svr_t *handle;
    xtc_pid_t pid;
    uint64_t dice;
    bool has_started;
    bool is_disturbed; /* it has been killed, has crashed, or has run out of memory */
    int n_terminations;
    struct request requests[ACTORS_MAX * STEPS_MAX];
    int n_requests;
    const struct request *latest[ACTORS_MAX]; /* each sender's most recently handled request */
} server;

static struct request *request_take(const void *message, size_t size) {
    struct request *request;

    REQUIRE(size == sizeof request, "a request changed");
    memcpy((void *)&request, message, size);
    REQUIRE(server.latest[request->from] == NULL || server.latest[request->from] < request,
            "a request came twice, or out of order");
    server.latest[request->from] = request;
    request->is_handled = true;
    return request;
}

static void reply(void *arg) {
    struct request *request = arg;

    INSIST(xtc_svr_reply(request->call, (void *)&request, sizeof request));
}

static int handle_call(void *state, const void *message, size_t size, xtc_svr_call_t *call) {
    struct request *request = request_take(message, size);

    (void)state;
    request->call = call;
    if (request->treatment == CRASH) {
        server.is_disturbed = true;
        return -1;
    }
    if (request->treatment == REPLY_LATER) {
        errand_start(&server.dice, reply, request);
        return XTC_SVR_NOREPLY;
    }
    if (request->treatment == REPLY_SLOWLY) {
        INSIST(xtc_proc_sleep(roll_delay(&server.dice)));
    }
    reply(request);
    return XTC_SVR_CONTINUE;
}

static int handle_cast(void *state, const void *message, size_t size) {
    (void)state;
    REQUIRE(request_take(message, size)->is_cast, "a call came as a cast");
    tally(SAW_CAST);
    return XTC_SVR_CONTINUE;
}

static void terminate(void *state, int reason) {
    (void)state;
    server.is_disturbed |= program.is_cut_short || (program.is_buggified && reason == XTC_E_NOMEM);
    REQUIRE(reason == 0 || server.is_disturbed, "a server has ended for no reason");
    server.n_terminations++;
}

static int init(void *state) {
    (void)state;
    server.has_started = true;
    return XTC_SVR_CONTINUE;
}

void server_open(void) {
    static const xtc_svr_callbacks_t callbacks = {.init = init,
                                                  .handle_call = handle_call,
                                                  .handle_cast = handle_cast,
                                                  .terminate = terminate};
    xtc_svr_opts_t opts = {0};

    server = (struct server){.dice = roll(&program.dice, UINT32_MAX)};
    opts.mailbox_cap = 1 + roll(&program.dice, 3);
    opts.migratable = one_in(&program.dice, 2);
    INSIST(xtc_svr_start(roll_loop(&program.dice), &callbacks, NULL, &opts, &server.handle));
    server.pid = xtc_svr_pid(server.handle);
}

static struct request *request_make(const struct actor *self) {
    struct request *request = &server.requests[server.n_requests++];

    request->from = self->index;
    return request;
}

/* Under buggify, the server may also be gone because it had no memory to start with. */
static void require_gone_for_a_reason(void) {
    REQUIRE(server.is_disturbed || (program.is_buggified && !server.has_started),
            "a live server was taken for ended");
    tally(SAW_SERVER_GONE);
}

void step_call(struct actor *self) {
    struct request *request = request_make(self);
    void *answer = NULL;
    size_t size = 0;
    int rc;

    request->treatment = one_in(&self->dice, 24) ? CRASH : (enum treatment)roll(&self->dice, CRASH);
    rc = xtc_svr_call(server.pid, (void *)&request, sizeof request, &answer, &size,
                      wait_begin(self, WAIT_CALL));
    if (wait_end(self, rc, MAY(XTC_E_NOTFOUND)) == XTC_OK) {
        REQUIRE(size == sizeof request && memcmp(answer, (void *)&request, size) == 0,
                "a call got another's reply");
        tally_if(request->treatment == REPLY_LATER, SAW_LATE_REPLY);
        xtc_free(answer);
    } else if (rc == XTC_E_NOTFOUND) {
        require_gone_for_a_reason();
    }
}

void step_cast(struct actor *self) {
    struct request *request = request_make(self);
    int rc;

    request->is_cast = true;
    rc = ALLOW(xtc_svr_cast(server.pid, (void *)&request, sizeof request),
               MAY(XTC_E_AGAIN) | MAY(XTC_E_INVAL));
    request->is_queued = rc == XTC_OK;
    if (rc == XTC_E_INVAL) {
        require_gone_for_a_reason();
    } else if (one_in(&self->dice, 12)) {
        server.is_disturbed = true;
        (void)ALLOW(xtc_exit_pid(server.pid, 1), MAY(XTC_E_INVAL));
    }
}

void server_stop(void) {
    if (server.handle != NULL) {
        INSIST(xtc_svr_stop(server.handle));
    }
}

void server_finish(void) {
    if (server.handle == NULL) {
        return;
    }
    REQUIRE(server.n_terminations == server.has_started, "terminate did not run exactly once");
    for (int i = 0; i < server.n_requests && server.has_started && !server.is_disturbed; i++) {
        REQUIRE(server.requests[i].is_handled || !server.requests[i].is_queued, "a cast was lost");
    }
    INSIST(xtc_svr_join(server.handle, 0));
    server.handle = NULL;
}
