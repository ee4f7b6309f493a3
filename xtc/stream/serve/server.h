/*
 * A server is one process, its *acceptor*, which owns a group whose children are the handlers. The
 * group's limit is the limit on connections. A stop is a kill of the acceptor, which unwinds: it
 * closes the listener, and joins the group with the grace as its deadline. The handle of a server
 * is the acceptor's pid.
 */
#ifndef XTC_STREAM_SERVE_SERVER_H
#define XTC_STREAM_SERVE_SERVER_H

#include <xtc_adapter.h>
#include <xtc_serve.h>

#include "xtc/proc/tie.h"

/* A field with no note is set before the acceptor starts, or is the acceptor's alone. */
struct xtc__server {
    struct xtc__tie tie; /* the acceptor's end frees the server */
    xtc_serve_fn fn;
    int (*admit)(xtc_stream_t stream, void *arg); /* or NULL */
    void *arg;
    struct xtc_tls *tls;        /* or NULL */
    int64_t next_tls_report_ns; /* atomic */
    uintptr_t site;             /* where tools say that the handlers were spawned */
    int listener;
    int own_listener; /* the same, or -1 if it is the caller's or has been closed */
    int port;
    size_t limit;
    bool limit_is_the_systems;
    size_t stack_size;
    int64_t grace_ns;     /* atomic */
    bool is_draining;     /* atomic */
    xtc_chan_t *draining; /* it is closed at the stop, and carries nothing */
    char name[XTC_PROC_NAME_MAX + 1];
    struct xtc_exec *exec;
    int next_loop;
    size_t n_on_loop[]; /* atomic: the connections on each loop */
};

static inline const xtc_tls_hooks_t *xtc__tls_hooks(const struct xtc_tls *tls) {
    return (const xtc_tls_hooks_t *)(const void *)tls;
}

/* Accepts until the calling process is killed, and then drains. Returns its exit reason. */
int xtc__server_run(struct xtc__server *server);

#endif
