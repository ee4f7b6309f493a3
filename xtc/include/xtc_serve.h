/*
 * Serving connections: a listener, and a process for each client.
 *
 * Each connection gets a *handler*, a process that runs the server's function and owns the stream.
 * It stays on the loop that had the fewest connections when it came, so handlers run in parallel.
 * Its name is the server's, followed by the peer's address. To be cancelled is to be killed in
 * unwind mode: its waits return XTC_E_ABORTED, and it should return. A handler that fails or is
 * killed affects no other.
 *
 * A close with input unread would reset the connection, and the client could lose its reply. So
 * when a handler that has written returns, or closes its stream, further input is discarded until
 * the client closes, is silent for a second, or ten seconds have passed. The connection counts
 * against the limit meanwhile, and a stop waits for it within its grace.
 *
 * At `max_connections`, and when descriptors or memory run out, the server stops accepting. New
 * clients then wait in the listener's backlog.
 */
#ifndef XTC_SERVE_H
#define XTC_SERVE_H

#include <xtc_stream.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_server xtc_server_t;

typedef void (*xtc_serve_fn)(xtc_stream_t stream, void *arg);

#define XTC_SERVE_DEFAULT_GRACE_NS (3 * XTC_SEC)

/* A `grace_ns` that leaves handlers no time, as does any other below XTC_FOREVER. */
#define XTC_SERVE_NO_GRACE INT64_MIN

typedef struct xtc_serve_opts {
    /* Copied, and shown by every tool. NULL is "server". */
    const char *name;
    /*
     * A name or a number of either family; "0.0.0.0" or "::" for every address. NULL is 127.0.0.1.
     * One that starts with '/' or "./" is the path of a Unix socket.
     */
    const char *host;
    /* 0 picks a free one. */
    int port;
    /* 0 is as many as `ulimit -n` allows, less a few dozen for the rest of the program. */
    size_t max_connections;
    /* Of each handler. 0 is xtc_stack_size(). */
    size_t stack_size;
    /* The grace of a server that is killed, as by its supervisor's shutdown. 0 is 3 seconds. */
    int64_t grace_ns;
    /*
     * If set, it sees each connection before a handler is spent on it, and returns 0 to have it
     * closed, as when shedding load. It holds the next clients up, so it should not wait.
     */
    int (*admit)(xtc_stream_t stream, void *arg);
    /* Where the listener runs. Handlers use every loop of its executor. NULL is the caller's. */
    xtc_loop_t *loop;
    /*
     * Above 0: a socket that is listening already, in place of `host` and `port`. It stays the
     * caller's to close, so clients wait in its backlog while a supervised server restarts.
     */
    int listener;
    /* NULL for the defaults. */
    const xtc_tcp_opts_t *tcp;
    /*
     * From xtc_tls_server_create(), or NULL. Each handler then does the handshake before its
     * function is called, and after `admit`. Failed handshakes are reported, at most once in ten
     * seconds. The server keeps a reference of its own.
     */
    struct xtc_tls *tls;
    uint64_t reserved[8];
} xtc_serve_opts_t;

/*
 * Listens, and runs `fn(stream, arg)` for each connection until xtc_server_stop(). `arg` must last
 * until then. `opts` and `out` may be NULL. The server belongs to no process, and is a token: after
 * its stop, calls on it give XTC_E_INVAL. On failure `*out` is NULL.
 */
XTC_API int xtc_serve(const xtc_serve_opts_t *opts, xtc_serve_fn fn, void *arg, xtc_server_t **out);

/* Returns the port, which is 0 for a Unix socket, or an error. */
XTC_API int xtc_server_port(xtc_server_t *server);

/*
 * Stops accepting, gives the handlers `grace_ns` to finish, cancels the rest, and waits until they
 * have ended. It waits even if the caller has been cancelled or its deadline has passed.
 * If a stop has begun already, its grace stands. XTC_E_DEADLK from `admit`, or from one of the
 * server's handlers or their groups, and the server then goes on.
 */
XTC_API int xtc_server_stop(xtc_server_t *server, int64_t grace_ns);

/* 1 if the caller is a handler, or in a handler's group, and its server is stopping; else 0. */
XTC_API int xtc_server_draining(void);

/* A case of xtc_select() that is ready once that is 1, with the result XTC_E_CLOSED. */
XTC_API xtc_case_t xtc_case_draining(void);

/*
 * Waits until the stream has input or has ended. XTC_E_CLOSED if it has neither, and the caller's
 * server is stopping. A handler that calls this before each request answers those that have come,
 * and then ends without using up the grace.
 */
XTC_API int xtc_server_await_request(xtc_stream_t stream, int64_t timeout_ns);

/* ---- A server as a supervisor's child ---- */

typedef struct xtc_serve_spec {
    xtc_serve_opts_t opts; /* its `loop` is ignored */
    xtc_serve_fn fn;
    void *arg;
    /* Set by the first start, before the server is ready. Restarts then listen on the same port. */
    int port;
    uint64_t reserved[4];
} xtc_serve_spec_t;

/*
 * Makes the calling process a server. Give a supervisor a child whose `fn` is this and whose `arg`
 * is an xtc_serve_spec_t. The child has started once it listens, and a failure to do so is its exit
 * reason. Keep `grace_ns` below the child's shutdown timeout.
 */
XTC_API void xtc_serve_main(void *spec);

#ifdef __cplusplus
}
#endif

#endif
