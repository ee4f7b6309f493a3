/*
 * Redis, through hiredis. Link with xtc-hiredis.
 *
 * Each call takes the place of the hiredis call that it is named after, and parks its caller where
 * that would block. The rest of hiredis, such as redisAppendCommand(), freeReplyObject() and
 * redisFree(), is used as ever. A connection serves one caller at a time.
 *
 * Use a deadline (<xtc_deadline.h>) as the timeout. A call that fails also sets the last error, and
 * xtc_last_code() tells a deadline or a cancel from a lost connection, which is XTC_E_IO. An error
 * reply from the server is a success, as in hiredis.
 *
 * A call that is cancelled or passes its deadline shuts the connection down and sets its `err`.
 * That ends a blocking command on the server, and nobody can get the late reply. Any other command
 * that was sent may still take effect.
 */
#ifndef XTC_HIREDIS_H
#define XTC_HIREDIS_H

#include <hiredis/hiredis.h>
#include <xtc_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A `host` that starts with '/' or "./" is the path of a Unix socket. On failure it returns NULL.
 */
XTC_API redisContext *xtc_hiredis_connect(const char *host, int port);

/*
 * Each sends a command, and returns the next reply or NULL. The context must be non-blocking, as
 * one from xtc_hiredis_connect() or redisConnectNonBlock() is.
 */
XTC_API redisReply *xtc_hiredis_command(redisContext *context, const char *format, ...);
XTC_API redisReply *xtc_hiredis_command_argv(redisContext *context, int argc, const char **argv,
                                             const size_t *lengths);

/*
 * Sends the commands that have been appended, and takes the next reply, as for a pipeline or a
 * subscription. Returns REDIS_OK or REDIS_ERR. If `reply` is NULL, the reply is dropped.
 */
XTC_API int xtc_hiredis_get_reply(redisContext *context, void **reply);

typedef struct xtc_hiredis_server {
    const char *host;     /* NULL is 127.0.0.1 */
    int port;             /* 0 is 6379 */
    int database;         /* for SELECT */
    const char *user;     /* for AUTH; may be NULL */
    const char *password; /* NULL for no AUTH */
    uint64_t reserved[4];
} xtc_hiredis_server_t;

/*
 * Options for xtc_pool_create(), whose items are each a `redisContext *`. `server` is not copied.
 * The pool replaces a connection that has failed, that the server has closed, or that has unread
 * replies, so one may be put back after any failure. Discard one that is still subscribed, or in a
 * MULTI or a pipeline.
 */
XTC_API xtc_pool_opts_t xtc_hiredis_pool_opts(const xtc_hiredis_server_t *server);

#ifdef __cplusplus
}
#endif

#endif
