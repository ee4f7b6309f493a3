/* The server as a whole. It reaches the system only through libxtc. */
#ifndef KV_SERVER_H
#define KV_SERVER_H

#include <xtc.h>

#include "docs/examples/kv/config.h"

struct kv_server;

/*
 * Listens, and spawns the process tree on the loops of `exec`, which the caller then runs. `config`
 * is copied. NULL once it has reported why not.
 */
struct kv_server *kv_server_start(xtc_exec_t *exec, const struct kv_config *config);

/* Asks the tree to end, and does not wait. */
void kv_server_stop(struct kv_server *server);

/* Waits until it has ended, and frees the server. True if it was stopped, and stopped cleanly. */
bool kv_server_join(struct kv_server *server);

#endif
