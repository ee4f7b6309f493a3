/* The process that serves one client. */
#ifndef KV_CONNECTION_H
#define KV_CONNECTION_H

#include "docs/examples/kv/writer.h"

/*
 * Starts one on `loop` as a child of `pool`. It takes `fd`, which is closed if that fails. `id` is
 * what CLIENT ID answers.
 */
int kv_connection_start(xtc_supervisor_t *pool, xtc_loop_t *loop, const struct kv_writer *writer,
                        int fd, int64_t id);

/* The function of the pool's template. */
void kv_connection_main(void *arg);

#endif
