/* The commands that read and write keys. commands.c has the table, and checks what it lists. */
#ifndef KV_KEYS_H
#define KV_KEYS_H

#include "docs/examples/kv/call.h"

void kv_run_get(const struct kv_call *call);
void kv_run_mget(const struct kv_call *call);
void kv_run_exists(const struct kv_call *call);
void kv_run_dbsize(const struct kv_call *call);
void kv_run_set(const struct kv_call *call);
void kv_run_mset(const struct kv_call *call);
void kv_run_del(const struct kv_call *call);
void kv_run_incr(const struct kv_call *call);
void kv_run_decr(const struct kv_call *call);

/* Each returns what is wrong with its command's arguments, or NULL. */
const char *kv_check_set(const struct kv_call *call);
const char *kv_check_mset(const struct kv_call *call);
const char *kv_check_step(const struct kv_call *call); /* of INCRBY and DECRBY */

#endif
