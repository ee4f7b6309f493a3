/* kv --repair. */
#ifndef KV_REPAIR_H
#define KV_REPAIR_H

#include "docs/examples/kv/config.h"

/*
 * If the log in `config->dir` is damaged, copies it to kv.log.damaged.N and replaces it with what
 * its intact records hold. Reports each range of bytes that it leaves out. Call it from a process,
 * with no server running. False once it has reported why not; no record has then been lost.
 */
bool kv_repair(const struct kv_config *config);

#endif
