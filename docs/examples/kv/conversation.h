/* The commands about the connection and the server, which clients send as they connect. */
#ifndef KV_CONVERSATION_H
#define KV_CONVERSATION_H

#include "docs/examples/kv/call.h"

void kv_run_ping(const struct kv_call *call);
void kv_run_echo(const struct kv_call *call);
void kv_run_quit(const struct kv_call *call);
void kv_run_hang_up(const struct kv_call *call);
void kv_run_reset(const struct kv_call *call);
void kv_run_hello(const struct kv_call *call);
void kv_run_auth(const struct kv_call *call);
void kv_run_select(const struct kv_call *call);
void kv_run_client_id(const struct kv_call *call);
void kv_run_client_getname(const struct kv_call *call);
void kv_run_client_setname(const struct kv_call *call);
void kv_run_client_setinfo(const struct kv_call *call);
void kv_run_client_reply(const struct kv_call *call);
void kv_run_info(const struct kv_call *call);
void kv_run_command(const struct kv_call *call);
void kv_run_command_docs(const struct kv_call *call);
void kv_run_config_get(const struct kv_call *call);
void kv_run_processes(const struct kv_call *call);

/* Returns why the database cannot be selected, or NULL. */
const char *kv_check_select(const struct kv_call *call);

#endif
