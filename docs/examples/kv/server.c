/*
 * The process tree. Each child depends on those before it, so a new writer gets new connections,
 * and a stop ends the connections first and the writer last.
 *
 *   kv                  rest for one
 *     kv.writer
 *     kv.acceptor       owns the connections, "kv.conn ADDRESS"
 */
#include "docs/examples/kv/server.h"

#include <stdatomic.h>
#include <string.h>

#include "docs/examples/kv/connection.h"
#include "docs/examples/kv/room.h"

struct kv_server {
    struct kv_config config;
    _Atomic int64_t n_accepted;
    struct kv_store store;
    struct kv_writer writer;
    xtc_svr_spec_t writer_spec;
    xtc_serve_spec_t acceptor_spec;
    xtc_supervisor_t *root;
};

static int admit(xtc_stream_t stream, void *unused) {
    bool has_room = kv_room_for_client(xtc_stack_size());

    (void)unused;
    if (!has_room) {
        kv_connection_refuse(stream);
    }
    return has_room;
}

static void serve(xtc_stream_t stream, void *arg) {
    struct kv_server *server = arg;

    kv_connection_serve(stream, &server->writer, ++server->n_accepted);
}

static void announce(void *arg) {
    const struct kv_server *server = arg;

    server->config.ready(server->config.host, server->acceptor_spec.port);
}

static int start_tree(xtc_loop_t *loop, struct kv_server *server) {
    /* No timeouts: only the disk holds these up, and a commit must not be cut short. */
    xtc_child_spec_t children[] = {
        {.name = "kv.writer",
         .fn = xtc_svr_main,
         .arg = &server->writer_spec,
         .mailbox_cap = XTC_MAILBOX_UNBOUNDED, /* a connection makes one call at a time */
         .shutdown_timeout_ns = XTC_FOREVER},
        {.name = "kv.acceptor",
         .fn = xtc_serve_main,
         .arg = &server->acceptor_spec,
         .shutdown_timeout_ns = XTC_FOREVER},
        {.name = "kv.announce", .fn = announce, .arg = server, .policy = XTC_RESTART_TEMPORARY},
    };
    xtc_sup_opts_t opts = {.strategy = XTC_SUP_REST_FOR_ONE, .name = "kv"};

    return xtc_sup_start(loop, &opts, children, 3, &server->root);
}

/* The listener outlasts restarts, so that clients wait for those in its backlog. */
static int open_listener(struct kv_server *server) {
    const struct kv_config *config = &server->config;
    xtc_net_family_t family = strchr(config->host, ':') != NULL ? XTC_NET_INET6 : XTC_NET_INET;

    return xtc_net_listen(family, config->host, config->port, NULL,
                          &server->acceptor_spec.opts.listener);
}

static void free_server(struct kv_server *server) {
    xtc_net_close(server->acceptor_spec.opts.listener);
    kv_store_clear(&server->store);
    xtc_arwlock_destroy(server->store.lock);
    xtc_free(server);
}

struct kv_server *kv_server_start(const struct kv_config *config) {
    struct kv_server *server = xtc_calloc(1, sizeof *server);

    if (server == NULL) {
        config->report("%s", xtc_last_error());
        return NULL;
    }
    server->config = *config;
    server->store.seed = config->seed;
    server->writer.config = &server->config;
    server->writer.store = &server->store;
    server->writer_spec.callbacks = &kv_writer_callbacks;
    server->writer_spec.state = &server->writer;
    server->acceptor_spec = (xtc_serve_spec_t){
        .opts = {.name = "kv.conn", .grace_ns = XTC_SERVE_NO_GRACE, .admit = admit},
        .fn = serve,
        .arg = server};
    if (open_listener(server) != XTC_OK || xtc_arwlock_create(&server->store.lock) != XTC_OK ||
        start_tree(xtc_loop_current(), server) != XTC_OK) {
        config->report("%s", xtc_last_error());
        free_server(server);
        return NULL;
    }
    return server;
}

void kv_server_stop(struct kv_server *server) {
    xtc_sup_stop(server->root);
}

bool kv_server_join(struct kv_server *server) {
    xtc_sup_result_t result;
    int rc = xtc_sup_join_ex(server->root, XTC_FOREVER, &result);
    bool is_clean;

    if (rc == XTC_E_ABORTED) {
        kv_server_stop(server);
        xtc_mask_enter();
        rc = xtc_sup_join_ex(server->root, XTC_FOREVER, &result);
        xtc_mask_leave();
    }
    if (rc != XTC_OK) {
        server->config.report("%s", xtc_last_error());
        return false;
    }
    is_clean = result.gave_up == 0 && !server->writer.has_failed;
    free_server(server);
    return is_clean;
}
