/* What the server needs from the program around it. */
#ifndef KV_CONFIG_H
#define KV_CONFIG_H

#include <stdbool.h>

#include "docs/examples/kv/hash.h"

/* The strings must outlast the server. */
struct kv_config {
    const char *host;
    int port;            /* 0 picks one */
    const char *dir;     /* it exists, and no other server uses it */
    bool syncs;          /* each commit is synced, and not only written */
    struct kv_seed seed; /* random, so that no client can choose keys that collide */
    /* Called once, when the log is recovered and clients are served. */
    void (*ready)(const char *host, int port);
    /* Takes a line for the operator, with no newline. */
    __attribute__((format(printf, 1, 2))) void (*report)(const char *format, ...);
    /* How many more bytes the disk of `dir` has room for. It is optional, and may wait. */
    int64_t (*free_bytes)(const char *dir);
};

#endif
