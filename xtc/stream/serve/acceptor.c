/* The acceptor's life, and that of each connection. */
#include <stdio.h>
#include <xtc_deadline.h>

#include "xtc/base/report.h"
#include "xtc/group/group.h"
#include "xtc/stream/serve/server.h"
#include "xtc/stream/stream.h"

/* How long to leave clients in the backlog after a failure that may pass. */
#define ACCEPTOR_PAUSE_NS (100 * XTC_MS)
#define ACCEPTOR_PEEK_NS (20 * XTC_MS)
#define ACCEPTOR_REPORT_INTERVAL_NS (10 * XTC_SEC)

static const char acceptor_call[] = "xtc_serve";

struct acceptor {
    struct xtc__server *server;
    xtc_group_t *handlers;
    struct xtc__group *group; /* the same */
    int64_t next_report_ns;
};

/* A handler's argument, which its end frees. */
struct connection {
    struct xtc__tie tie;
    struct xtc__server *server;
    xtc_stream_t stream;
    int loop_index;
};

/* A client that leaves without a word, as a health check does, is not reported. */
XTC_NOINLINE static bool connection_start_tls(const struct connection *connection) {
    struct xtc__server *server = connection->server;
    int rc = xtc__tls_hooks(server->tls)->accept(server->tls, connection->stream);
    int64_t due_ns = XTC_PEEK(&server->next_tls_report_ns);

    if (rc != XTC_OK && rc != XTC_E_CLOSED && rc != XTC_E_ABORTED && xtc_clock_mono() >= due_ns &&
        XTC_CAS(&server->next_tls_report_ns, &due_ns,
                xtc__deadline_after(ACCEPTOR_REPORT_INTERVAL_NS), RELAXED)) {
        xtc__report("%s: %s", xtc__proc_name(xtc__proc_self()), xtc_last_error());
    }
    return rc == XTC_OK;
}

static int connection_main(void *arg) {
    const struct connection *connection = arg;
    struct xtc__task *self = xtc__current();

    XTC_POKE(&self->fn.proc, (xtc_proc_fn)(void (*)(void))connection->server->fn); /* to show */
    if (connection->server->tls == NULL || connection_start_tls(connection)) {
        connection->server->fn(connection->stream, connection->server->arg);
    }
    /* Any call would overwrite frames that the children of an unjoined group are still using. */
    if (self->locals == NULL || self->locals->lent_from == NULL) {
        xtc__time_limit_set(self, (struct xtc__time_limit){XTC_NEVER, 0});
        xtc__stream_close_own(connection->stream);
    }
    return 0;
}

static void connection_on_end(struct xtc__tie *tie) {
    struct connection *connection = XTC_CONTAINER_OF(tie, struct connection, tie);

    (void)XTC_FETCH_SUB(&connection->server->n_on_loop[connection->loop_index], 1, RELAXED);
    xtc_free(connection);
}

/* Returns the index of a loop with the fewest connections. Loops that are level take turns. */
static int acceptor_choose_loop(struct xtc__server *server) {
    int n_loops = server->exec->n_loops;
    int chosen = server->next_loop;

    for (int i = 1; i < n_loops; i++) {
        int index = (server->next_loop + i) % n_loops;

        if (XTC_PEEK(&server->n_on_loop[index]) < XTC_PEEK(&server->n_on_loop[chosen])) {
            chosen = index;
        }
    }
    server->next_loop = (chosen + 1) % n_loops;
    return chosen;
}

static void acceptor_name_handler(const struct xtc__server *server, xtc_stream_t stream,
                                  char name[XTC_PROC_NAME_MAX + 1]) {
    char peer[XTC_NET_ADDR_TEXT_MAX] = "gone";
    xtc_net_addr_t address;

    if (xtc_net_peer_addr(xtc_stream_fd(stream), &address) == XTC_OK) {
        (void)xtc_net_addr_format(&address, peer, sizeof peer);
    }
    (void)snprintf(name, XTC_PROC_NAME_MAX + 1, "%.*s %s",
                   XTC_PROC_NAME_MAX - XTC_NET_ADDR_TEXT_MAX, server->name, peer);
}

/* Starts a handler for a stream of the acceptor's. */
static int acceptor_hand_over(struct acceptor *self, xtc_stream_t stream) {
    static const struct xtc__tie_ops ops = {connection_on_end, NULL};
    struct xtc__server *server = self->server;
    struct connection *connection = xtc__alloc(acceptor_call, sizeof *connection);
    char name[XTC_PROC_NAME_MAX + 1];
    struct xtc__proc *handler = NULL;
    int rc;

    if (connection == NULL) {
        return XTC_E_NOMEM;
    }
    *connection = (struct connection){
        .server = server, .stream = stream, .loop_index = acceptor_choose_loop(server)};
    acceptor_name_handler(server, stream, name);
    rc = xtc__group_make_child(acceptor_call, server->site, self->group,
                               &server->exec->loops[connection->loop_index], name, connection_main,
                               connection, &handler);
    if (rc != XTC_OK) {
        xtc_free(connection);
        return rc;
    }
    (void)XTC_FETCH_ADD(&server->n_on_loop[connection->loop_index], 1, RELAXED);
    (void)xtc__tie_bind(&connection->tie, &ops, handler->task.id, 0);
    (void)xtc_stream_give(stream, handler->task.id);
    xtc__proc_start(handler);
    return XTC_OK;
}

static bool acceptor_may_report(struct acceptor *self) {
    int64_t now_ns = xtc_clock_mono();
    bool is_due = now_ns >= self->next_report_ns;

    self->next_report_ns = is_due ? now_ns + ACCEPTOR_REPORT_INTERVAL_NS : self->next_report_ns;
    return is_due;
}

/*
 * Pauses after the failure `*rc`, and returns true if the caller should try again. Otherwise `*rc`
 * is what ends the server: a kill, or a listener that is no longer one.
 */
static bool acceptor_retries(struct acceptor *self, int *rc) {
    if (*rc == XTC_OK || *rc == XTC_E_INVAL || *rc == XTC_E_ABORTED) {
        return false;
    }
    if (acceptor_may_report(self)) {
        xtc__report("new clients of %s have to wait: %s", self->server->name, xtc_last_error());
    }
    return (*rc = xtc_proc_sleep(ACCEPTOR_PAUSE_NS)) == XTC_OK;
}

/* Accepts one connection, and starts its handler. A shortage of stacks only delays that. */
static int acceptor_admit(struct acceptor *self) {
    struct xtc__stream_plan plan = {.owner = xtc_self(), .is_socket = true, .lingers = true};
    struct xtc__stream *unserved;
    xtc_stream_t stream = 0;
    int rc;

    do {
        rc = xtc_net_accept_wait(self->server->listener, &plan.fd, XTC_FOREVER);
    } while (acceptor_retries(self, &rc));
    if (rc != XTC_OK) {
        return rc;
    }
    /* This is not retried, since a forced kill in the pause would leak the bare descriptor. */
    if ((rc = xtc__stream_make(acceptor_call, &plan, &stream)) != XTC_OK) {
        xtc_net_close(plan.fd);
        return rc;
    }
    if (self->server->admit == NULL || self->server->admit(stream, self->server->arg) != 0) {
        do {
            rc = acceptor_hand_over(self, stream);
        } while (acceptor_retries(self, &rc));
    }
    /* It is still the acceptor's only if it got no handler. This close never waits. */
    if ((unserved = xtc__stream_lock(stream)) != NULL && unserved->tie.owner == plan.owner) {
        xtc__stream_close_locked(unserved);
    } else if (unserved != NULL) {
        xtc__stream_unlock(unserved);
    }
    return rc;
}

static void acceptor_report_limit(struct acceptor *self) {
    const struct xtc__server *server = self->server;
    size_t count = 0;

    for (int i = 0; i < server->exec->n_loops; i++) {
        count += XTC_PEEK(&server->n_on_loop[i]);
    }
    if (server->limit_is_the_systems && count >= server->limit && acceptor_may_report(self)) {
        xtc__report("%s has %zu connections, so new clients have to wait (see ulimit -n)",
                    server->name, count);
    }
}

/* Returns the error that has ended it. */
static int acceptor_accept_all(struct acceptor *self) {
    int rc;

    do {
        acceptor_report_limit(self);
        rc = xtc__group_await_room(acceptor_call, self->group);
        rc = rc == XTC_OK ? acceptor_admit(self) : rc;
    } while (rc == XTC_OK || acceptor_retries(self, &rc));
    return rc;
}

static void acceptor_drain(struct acceptor *self) {
    struct xtc__server *server = self->server;
    struct xtc__task *task = xtc__current();
    int64_t grace_ns = XTC_LOAD(&server->grace_ns, RELAXED);

    xtc_net_close(server->own_listener);
    server->own_listener = -1;
    XTC_STORE(&server->is_draining, true, RELAXED);
    (void)xtc_chan_close(server->draining);
    if (xtc__has_expired(grace_ns) || xtc__fiber_loop_is_finishing(task)) {
        (void)xtc_group_cancel(self->handlers);
    }
    (void)xtc_mask_enter();
    xtc__deadline_shorten(task, xtc__deadline_after(grace_ns));
    (void)xtc_group_join(self->handlers);
}

int xtc__server_run(struct xtc__server *server) {
    struct xtc__task *task = xtc__current();
    struct acceptor self = {.server = server};
    struct xtc__error cause;
    int rc;

    task->unwinds = true;
    task->mask_depth = 0;
    xtc__time_limit_set(task, (struct xtc__time_limit){XTC_NEVER, 0});
    do {
        rc = xtc_group_create(&(xtc_group_opts_t){.name = server->name,
                                                  .limit = server->limit,
                                                  .keep_going = 1,
                                                  .same_loop = 1,
                                                  .stack_size = server->stack_size},
                              &self.handlers);
    } while (acceptor_retries(&self, &rc));
    if (rc != XTC_OK) {
        return rc;
    }
    self.group = xtc__group_find((uintptr_t)self.handlers);
    self.group->server = server;
    rc = acceptor_accept_all(&self);
    cause = task->fiber->error;
    acceptor_drain(&self);
    task->fiber->error = cause;
    return rc;
}

int xtc_server_draining(void) {
    const struct xtc__server *server = xtc__group_server_of(xtc__current());

    return server != NULL && XTC_LOAD(&server->is_draining, RELAXED);
}

xtc_case_t xtc_case_draining(void) {
    const struct xtc__server *server = xtc__group_server_of(xtc__current());

    return xtc_case_recv(server != NULL ? server->draining : NULL, NULL);
}

/*
 * Selects for input or the server's stop. The handler of a TLS server waits in up to three parts.
 * The first is a plain read, which is cheaper but does not see the stop, and so is short. Before
 * the third it sheds its stack.
 */
static int connection_await(const char *call, xtc_case_t cases[2], size_t *which,
                            int64_t timeout_ns) {
    const struct xtc__server *server = xtc__group_server_of(xtc__current());
    int64_t start_ns, left_ns;
    int rc;

    if (server == NULL || server->tls == NULL ||
        (timeout_ns != XTC_FOREVER && timeout_ns <= XTC__STREAM_IDLE_NS + ACCEPTOR_PEEK_NS)) {
        return xtc_select(cases, 2, which, timeout_ns);
    }
    start_ns = xtc_clock_mono();
    if (!xtc_server_draining() && xtc__stream_peek(call, cases[0].object, ACCEPTOR_PEEK_NS)) {
        return XTC_OK;
    }
    if ((rc = xtc_select(cases, 2, which, XTC__STREAM_IDLE_NS)) != XTC_E_AGAIN) {
        return rc;
    }
    xtc__fiber_shed_stack(xtc__current());
    left_ns = timeout_ns - (xtc_clock_mono() - start_ns);
    return xtc_select(cases, 2, which,
                      timeout_ns == XTC_FOREVER ? XTC_FOREVER
                      : left_ns > 0             ? left_ns
                                                : 0);
}

int xtc_server_await_request(xtc_stream_t stream, int64_t timeout_ns) {
    xtc_case_t cases[] = {xtc_case_stream(stream, XTC_IO_READABLE), xtc_case_draining()};
    size_t which = 0;
    int rc = stream != 0 ? connection_await(__func__, cases, &which, timeout_ns)
                         : xtc__stream_fail_closed(__func__, stream);

    if (which == 1 && (rc = xtc_select(cases, 1, NULL, 0)) == XTC_E_AGAIN) {
        return xtc__fail(XTC_E_CLOSED, __func__, "the server is stopping");
    }
    return rc == XTC_E_AGAIN ? xtc__fail(rc, __func__, "no request came in time")
                             : xtc__blame(__func__, rc);
}
