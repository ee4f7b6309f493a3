/* The process that serves one client. */
#ifndef KV_CONNECTION_H
#define KV_CONNECTION_H

#include "docs/examples/kv/writer.h"

/* Returns when the conversation is over. `id` is what CLIENT ID answers. */
void kv_connection_serve(xtc_stream_t stream, const struct kv_writer *writer, int64_t id);

/* Tells a client that there is no memory for it, without waiting. */
void kv_connection_refuse(xtc_stream_t stream);

#endif
