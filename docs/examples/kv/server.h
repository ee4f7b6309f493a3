/* The server as a whole. It reaches the system only through libxtc. */
#ifndef KV_SERVER_H
#define KV_SERVER_H

#include <xtc.h>

#include "docs/examples/kv/config.h"

struct kv_server;

/* Listens, and spawns the tree on the caller's loop. It copies `config`. NULL once it has said why
 * not.
 */
struct kv_server *kv_server_start(const struct kv_config *config);

/* Asks the tree to end, and does not wait. */
void kv_server_stop(struct kv_server *server);

/*
 * Waits until it has ended, and frees the server. A caller that is cancelled stops it first. True
 * if it was stopped, and stopped cleanly.
 */
bool kv_server_join(struct kv_server *server);

#endif
