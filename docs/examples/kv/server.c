/*
 * The process tree. Each child depends on those before it, so a new writer gets new connections,
 * and a stop ends the acceptor first and the writer last.
 *
 *   kv                  rest for one
 *     kv.writer
 *     kv.connections    a pool of temporary children, "kv.conn ADDRESS"
 *     kv.acceptor
 */
#include "docs/examples/kv/server.h"

#include <string.h>

#include "docs/examples/kv/connection.h"

/* How long to leave clients in the backlog when there is no memory for a process. */
#define ACCEPT_PAUSE_NS (100 * XTC_MS)

struct kv_server {
    struct kv_config config;
    xtc_exec_t *exec;
    int listener; /* outlasts restarts, so that the port stays the same */
    char address[XTC_NET_ADDR_TEXT_MAX];
    bool was_ready;
    int64_t n_accepted;
    struct kv_store store;
    struct kv_writer writer;
    xtc_svr_spec_t writer_spec;
    xtc_supervisor_t *root, *pool;
};

static void accept_clients(void *arg) {
    struct kv_server *server = arg;
    int n_loops = xtc_exec_n_loops(server->exec);

    if (!server->was_ready) {
        server->was_ready = true;
        server->config.ready(server->address);
    }
    for (int turn = 0;; turn = (turn + 1) % n_loops) {
        xtc_loop_t *loop = xtc_exec_loop(server->exec, turn);
        int fd, rc = xtc_net_accept_wait(server->listener, &fd, XTC_FOREVER);

        if (rc != XTC_OK) {
            server->config.report("%s", xtc_last_error());
            xtc_exit_self(rc);
        }
        rc = kv_connection_start(server->pool, loop, &server->writer, fd, ++server->n_accepted);
        if (rc != XTC_OK) {
            server->config.report("dropped a client: %s",
                                  rc == XTC_E_NOMEM ? xtc_strerror(rc) : xtc_last_error());
            xtc_proc_sleep(ACCEPT_PAUSE_NS);
        }
    }
}

static int start_tree(struct kv_server *server) {
    /* No timeouts: only the disk holds these up, and a commit must not be cut short. */
    xtc_child_spec_t connection = {.fn = kv_connection_main,
                                   .policy = XTC_RESTART_TEMPORARY,
                                   .shutdown_timeout_ns = XTC_FOREVER};
    xtc_child_spec_t children[] = {
        {.name = "kv.writer",
         .fn = xtc_svr_main,
         .arg = &server->writer_spec,
         .mailbox_cap = XTC_MAILBOX_UNBOUNDED, /* a connection makes one call at a time */
         .shutdown_timeout_ns = XTC_FOREVER},
        {.name = "kv.connections", .fn = xtc_sup_main},
        {.name = "kv.acceptor", .fn = accept_clients, .arg = server},
    };
    xtc_sup_opts_t pool_opts = {.strategy = XTC_SUP_SIMPLE_OFO};
    xtc_sup_opts_t root_opts = {.strategy = XTC_SUP_REST_FOR_ONE, .name = "kv"};
    int rc = xtc_sup_create(&pool_opts, &connection, 1, &server->pool);

    if (rc != XTC_OK) {
        return rc;
    }
    children[1].arg = server->pool;
    return xtc_sup_start(xtc_exec_loop(server->exec, 0), &root_opts, children, 3, &server->root);
}

static int open_listener(struct kv_server *server) {
    const struct kv_config *config = &server->config;
    xtc_net_family_t family = strchr(config->host, ':') != NULL ? XTC_NET_INET6 : XTC_NET_INET;
    xtc_net_addr_t address;
    int rc = xtc_net_listen(family, config->host, config->port, NULL, &server->listener);

    if (rc != XTC_OK || (rc = xtc_net_local_addr(server->listener, &address)) != XTC_OK) {
        return rc;
    }
    return xtc_net_addr_format(&address, server->address, sizeof server->address);
}

static void free_server(struct kv_server *server) {
    if (server->pool != NULL) {
        xtc_sup_release(server->pool);
    }
    xtc_net_close(server->listener);
    kv_store_clear(&server->store);
    xtc_arwlock_destroy(server->store.lock);
    xtc_free(server);
}

struct kv_server *kv_server_start(xtc_exec_t *exec, const struct kv_config *config) {
    struct kv_server *server = xtc_calloc(1, sizeof *server);

    if (server == NULL) {
        config->report("%s", xtc_last_error());
        return NULL;
    }
    server->config = *config;
    server->exec = exec;
    server->store.seed = config->seed;
    server->writer.config = &server->config;
    server->writer.store = &server->store;
    server->writer_spec.callbacks = &kv_writer_callbacks;
    server->writer_spec.state = &server->writer;
    if (open_listener(server) != XTC_OK || xtc_arwlock_create(&server->store.lock) != XTC_OK ||
        start_tree(server) != XTC_OK) {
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
    bool is_clean;

    if (xtc_sup_join_ex(server->root, XTC_FOREVER, &result) != XTC_OK) {
        server->config.report("%s", xtc_last_error());
        return false;
    }
    is_clean = result.gave_up == 0 && !server->writer.has_failed;
    free_server(server);
    return is_clean;
}
