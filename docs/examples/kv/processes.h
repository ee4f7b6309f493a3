/* The PROCESSES command. */
#ifndef KV_PROCESSES_H
#define KV_PROCESSES_H

#include "docs/examples/kv/buffer.h"

/* Appends an array with a line for each of the program's processes. */
void kv_reply_processes(struct kv_buffer *out);

#endif
