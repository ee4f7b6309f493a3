/* Connecting to Redis, alone or for a pool. */
#include <poll.h>
#include <xtc_hiredis.h>

#include "xtc/adapters/common.h"

enum { CONNECT_DEFAULT_PORT = 6379 };

/* libxtc makes the socket, since even hiredis's non-blocking connect blocks to resolve a name. */
redisContext *xtc_hiredis_connect(const char *host, int port) {
    bool is_path = host != NULL && (host[0] == '/' || strncmp(host, "./", 2) == 0);
    const char *earlier_label = xtc_wait_label("a Redis connection");
    redisContext *context;
    int fd = -1;
    int rc = is_path
                 ? xtc_net_unix_dial(host, &fd)
                 : xtc_net_connect(host, port, &(xtc_tcp_opts_t){.keepalive = 1}, XTC_FOREVER, &fd);

    (void)xtc_wait_label(earlier_label);
    if (rc != XTC_OK) {
        (void)xtc__adapter_blame(__func__);
        return NULL;
    }
    if ((context = redisConnectFd(fd)) == NULL) {
        xtc_net_close(fd);
        (void)xtc_set_last_error(XTC_E_NOMEM, 0, __func__, "out of memory");
        return NULL;
    }
    context->flags &= ~REDIS_BLOCK; /* or hiredis would take EAGAIN for a timeout */
    return context;
}

static void connect_free(void *context) {
    redisFree(context);
}

/* Takes the reply to a command that sets a connection up. */
static int connect_check(const char *command, redisReply *reply) {
    int rc =
        reply == NULL ? xtc_last_code()
        : reply->type == REDIS_REPLY_ERROR
            ? xtc_set_last_error(XTC_E_IO, 0, "xtc_pool_get", "Redis refuses %s: %s", command,
                                 /* An unknown command's error would quote the password. */
                                 strstr(reply->str, "unknown command") != NULL ? "unknown command"
                                                                               : reply->str)
            : XTC_OK;

    freeReplyObject(reply);
    return rc;
}

static int connect_log_in(redisContext *context, const xtc_hiredis_server_t *server) {
    int rc = XTC_OK;

    if (server->password != NULL) {
        rc = connect_check(
            "AUTH", server->user != NULL
                        ? xtc_hiredis_command(context, "AUTH %s %s", server->user, server->password)
                        : xtc_hiredis_command(context, "AUTH %s", server->password));
    }
    return rc == XTC_OK && server->database != 0
               ? connect_check("SELECT",
                               xtc_hiredis_command(context, "SELECT %d", server->database))
               : rc;
}

static int connect_open_item(void *user, void **item) {
    static const xtc_hiredis_server_t defaults;
    const xtc_hiredis_server_t *server = user != NULL ? user : &defaults;
    struct xtc__adapter_guard guard;
    int rc;

    if (memcmp(server->reserved, defaults.reserved, sizeof defaults.reserved) != 0) {
        return xtc_set_last_error(XTC_E_INVAL, 0, "xtc_pool_get",
                                  "the Redis server's reserved space is not zeroed");
    }
    *item = xtc_hiredis_connect(server->host != NULL ? server->host : "127.0.0.1",
                                server->port != 0 ? server->port : CONNECT_DEFAULT_PORT);
    if (*item == NULL) {
        return xtc_last_code();
    }
    guard = xtc__adapter_guard(connect_free, *item);
    rc = connect_log_in(*item, server);
    xtc__adapter_unguard(&guard, rc != XTC_OK);
    return rc;
}

/* An idle connection has nothing to send and nothing to read, not even the server's close. */
static int connect_is_usable(void *user, void *item) {
    const redisContext *context = item;

    (void)user;
    return context->err == 0 && context->obuf[0] == '\0' &&
           context->reader->pos == context->reader->len &&
           poll(&(struct pollfd){.fd = context->fd, .events = POLLIN}, 1, 0) == 0;
}

static void connect_close_item(void *user, void *item) {
    (void)user;
    redisFree(item);
}

xtc_pool_opts_t xtc_hiredis_pool_opts(const xtc_hiredis_server_t *server) {
    return (xtc_pool_opts_t){.name = "Redis connections",
                             .open = connect_open_item,
                             .is_usable = connect_is_usable,
                             .close = connect_close_item,
                             .user = (void *)(uintptr_t)server};
}
