/* Starting and stopping a server. */
#include "xtc/stream/serve/server.h"

#include <string.h>
#include <sys/resource.h>

#include "xtc/group/group.h"
#include "xtc/io/connect.h"
#include "xtc/stream/stream.h"
#include "xtc/sup/life.h"

/* The descriptors that the default limit leaves for the program, and for each loop's poller. */
enum { SERVER_SPARE_FDS = 32, SERVER_FDS_PER_LOOP = 3 };

/* Returns the limit on connections that the limit on descriptors implies, or 0 for none. */
static size_t server_default_limit(int n_loops) {
    rlim_t spare = SERVER_SPARE_FDS + (rlim_t)SERVER_FDS_PER_LOOP * (rlim_t)n_loops;
    struct rlimit limit;

    if (xtc__this_sim() != NULL || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        limit.rlim_cur == RLIM_INFINITY) {
        return 0;
    }
    return (size_t)(limit.rlim_cur > 2 * spare ? limit.rlim_cur - spare : limit.rlim_cur / 2);
}

static void server_free(struct xtc__server *server) {
    xtc_net_close(server->own_listener);
    xtc_chan_destroy(server->draining);
    if (server->tls != NULL) {
        xtc__tls_hooks(server->tls)->release(server->tls);
    }
    xtc_free(server);
}

static void server_on_end(struct xtc__tie *tie) {
    server_free(XTC_CONTAINER_OF(tie, struct xtc__server, tie));
}

static const struct xtc__tie_ops server_tie_ops = {server_on_end, NULL};

static int server_check(const char *call, const xtc_serve_opts_t *opts, xtc_serve_fn fn) {
    int stack_class;

    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if (fn == NULL || opts->loop == NULL) {
        return xtc__fail(XTC_E_INVAL, call,
                         fn == NULL ? "the function is NULL"
                                    : "the caller is on no loop, and the options name none");
    }
    if (opts->name != NULL && strnlen(opts->name, XTC_PROC_NAME_MAX + 1) > XTC_PROC_NAME_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    stack_class = xtc__stack_class(call, opts->stack_size);
    return stack_class < 0 ? stack_class : XTC_OK;
}

/* Sets `*own` only if it makes a listener. */
static int server_listen(const char *call, const xtc_serve_opts_t *opts, int *own, int *port) {
    const char *host = opts->host != NULL ? opts->host : "127.0.0.1";
    xtc_net_family_t family = xtc__host_is_path(host)     ? XTC_NET_UNIX
                              : strchr(host, ':') != NULL ? XTC_NET_INET6
                                                          : XTC_NET_INET;
    xtc_net_addr_t address;
    int rc =
        opts->listener > 0 ? XTC_OK : xtc__listen(call, family, host, opts->port, opts->tcp, own);

    if (rc == XTC_OK) {
        rc = xtc_net_local_addr(opts->listener > 0 ? opts->listener : *own, &address);
    }
    if (rc != XTC_OK) {
        xtc_net_close(*own);
    } else if (xtc_net_addr_port(&address, port) != XTC_OK) {
        *port = 0; /* a Unix socket */
    }
    return rc;
}

/* Listens first, since that may wait for a name's address, and a kill there must leak nothing. */
static int server_make(const char *call, const xtc_serve_opts_t *opts, xtc_serve_fn fn, void *arg,
                       struct xtc__server **out) {
    const char *name = opts->name != NULL ? opts->name : "server";
    struct xtc__server *server;
    int listener = -1, port = 0;
    int rc = server_check(call, opts, fn);
    size_t counts_bytes;
    int n_loops;

    if (rc != XTC_OK || (rc = server_listen(call, opts, &listener, &port)) != XTC_OK) {
        return rc;
    }
    n_loops = opts->loop->exec->n_loops;
    counts_bytes = (size_t)n_loops * sizeof server->n_on_loop[0];
    if ((server = xtc__alloc(call, sizeof *server + counts_bytes)) == NULL) {
        xtc_net_close(listener);
        return XTC_E_NOMEM;
    }
    *server = (struct xtc__server){
        .fn = fn,
        .admit = opts->admit,
        .arg = arg,
        .listener = opts->listener > 0 ? opts->listener : listener,
        .own_listener = listener,
        .port = port,
        .limit = opts->max_connections != 0 ? opts->max_connections : server_default_limit(n_loops),
        .stack_size = opts->stack_size,
        .grace_ns = opts->grace_ns != 0 ? opts->grace_ns : XTC_SERVE_DEFAULT_GRACE_NS,
        .exec = opts->loop->exec,
    };
    server->limit_is_the_systems = opts->max_connections == 0 && server->limit != 0;
    memset(server->n_on_loop, 0, counts_bytes);
    memcpy(server->name, name, strlen(name) + 1);
    rc = xtc_chan_create(0, 0, &(xtc_chan_opts_t){.name = "draining"}, &server->draining);
    if (rc == XTC_OK && opts->tls != NULL &&
        (rc = xtc__tls_hooks(opts->tls)->retain(opts->tls)) == XTC_OK) {
        server->tls = opts->tls;
    }
    if (rc != XTC_OK) {
        server_free(server);
        return rc;
    }
    *out = server;
    return XTC_OK;
}

static void server_main(void *server) {
    (void)xtc_exit_self(xtc__server_run(server));
}

XTC_NOINLINE int xtc_serve(const xtc_serve_opts_t *opts, xtc_serve_fn fn, void *arg,
                           xtc_server_t **out) {
    xtc_serve_opts_t full = opts != NULL ? *opts : (xtc_serve_opts_t){0};
    struct xtc__server *server = NULL;
    xtc_pid_t pid = XTC_PID_NONE;
    int rc;

    if (out != NULL) {
        *out = NULL;
    }
    full.loop = full.loop != NULL ? full.loop : xtc_loop_current();
    if ((rc = server_make(__func__, &full, fn, arg, &server)) != XTC_OK) {
        return xtc__blame(__func__, rc);
    }
    server->site = XTC__CALL_SITE();
    rc = xtc__proc_spawn_at(server->site, full.loop, server_main, server,
                            &(xtc_proc_opts_t){.name = server->name}, &pid);
    if (rc == XTC_OK && !xtc__tie_bind(&server->tie, &server_tie_ops, pid, 0)) {
        rc = xtc__fail(XTC_E_ABORTED, __func__, "the server was ended as it started");
    }
    if (rc != XTC_OK) {
        server_free(server);
    } else if (out != NULL) {
        *out = (xtc_server_t *)(uintptr_t)pid;
    }
    return xtc__blame(__func__, rc);
}

/* Returns a server's acceptor with its mailbox locked, or NULL with the last error set. */
static struct xtc__proc *server_lock(const char *call, xtc_pid_t pid, uint64_t *state) {
    struct xtc__proc *acceptor = xtc__proc_find(pid);

    if (acceptor != NULL && xtc__proc_lock_live(acceptor, pid, state)) {
        if (XTC_PEEK(&acceptor->task.fn.proc) == server_main) {
            return acceptor;
        }
        xtc__proc_unlock(acceptor, *state);
    }
    (void)xtc__fail(XTC_E_INVAL, call, "this is not a server, or it has stopped");
    return NULL;
}

int xtc_server_port(xtc_server_t *server) {
    uint64_t state = 0;
    struct xtc__proc *acceptor = server_lock(__func__, (uintptr_t)server, &state);
    int port;

    if (acceptor == NULL) {
        return XTC_E_INVAL;
    }
    port = ((const struct xtc__server *)acceptor->task.arg)->port;
    xtc__proc_unlock(acceptor, state);
    return port;
}

int xtc_server_stop(xtc_server_t *server, int64_t grace_ns) {
    xtc_pid_t pid = (uintptr_t)server;
    struct xtc__task *self = xtc__current();
    struct xtc__proc *acceptor;
    struct xtc__server *live;
    uint64_t state = 0;
    bool is_own;
    int rc;

    if (xtc__current_fiber() == NULL && xtc_loop_current() != NULL) {
        return xtc__fail_cannot_wait(__func__);
    }
    if ((acceptor = server_lock(__func__, pid, &state)) == NULL) {
        return XTC_E_INVAL;
    }
    live = acceptor->task.arg;
    is_own = pid == xtc_self() || live == xtc__group_server_of(self);
    if (!is_own) {
        XTC_POKE(&live->grace_ns, grace_ns);
    }
    xtc__proc_unlock(acceptor, state);
    if (is_own) {
        return xtc__fail(XTC_E_DEADLK, __func__, "a handler cannot wait for its own server's end");
    }
    (void)xtc__proc_kill(pid, xtc__state_kill(XTC_EXIT_SHUTDOWN));
    if (self == NULL) {
        rc = xtc__await_end(pid, pid, XTC_NEVER);
    } else {
        self->mask_depth++;
        rc = xtc__await_end(pid, pid, XTC_NEVER);
        self->mask_depth--;
    }
    if (rc != XTC_OK) {
        return xtc__wait_fail(__func__, rc);
    }
    return self != NULL && xtc__kill_is_fatal(self) ? xtc__kill_deliver(__func__, self) : XTC_OK;
}

static int server_run_supervised(const char *call, xtc_serve_spec_t *spec) {
    struct xtc__server *server = NULL;
    xtc_serve_opts_t opts;
    int rc;

    if (spec == NULL || !XTC_RESERVED_IS_ZEROED(spec)) {
        return spec == NULL ? xtc__fail(XTC_E_INVAL, call, "the spec is NULL")
                            : xtc__fail_reserved(call);
    }
    opts = spec->opts;
    opts.loop = xtc_loop_current();
    opts.port = opts.port != 0 ? opts.port : spec->port;
    if ((rc = server_make(call, &opts, spec->fn, spec->arg, &server)) != XTC_OK) {
        return rc;
    }
    (void)xtc__tie_bind(&server->tie, &server_tie_ops, xtc_self(), 0);
    server->site = xtc__current()->spawn_site;
    if (spec->port != server->port) { /* others may be reading it by the time of a restart */
        spec->port = server->port;
    }
    rc = xtc__ready_announce();
    return rc != XTC_OK ? rc : xtc__server_run(server);
}

void xtc_serve_main(void *spec) {
    if (xtc__proc_self() != NULL) {
        (void)xtc_exit_self(server_run_supervised(__func__, spec));
    }
}
