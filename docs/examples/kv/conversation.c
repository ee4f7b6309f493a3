#include "docs/examples/kv/conversation.h"

#include <string.h>

#include "docs/examples/kv/processes.h"
#include "docs/examples/kv/reply.h"

/* Clients choose their commands by this: the Redis whose replies kv gives. */
#define REDIS_VERSION "7.0.0"

/* Clients know this refusal by the first words, which are those of Redis. */
#define NO_PASSWORD                                                                                \
    "ERR AUTH <password> called without any password configured for the default user. kv has no "  \
    "authentication"

enum { MAX_NAME_BYTES = 1024 };

void kv_run_echo(const struct kv_call *call) {
    kv_call_reply_bulk(call, kv_call_arg(call, 1));
}

void kv_run_ping(const struct kv_call *call) {
    if (call->request.n_args == 2) {
        kv_run_echo(call);
    } else {
        kv_reply_status(call->out, "PONG");
    }
}

void kv_run_hang_up(const struct kv_call *call) {
    call->state->hangs_up = true;
}

void kv_run_quit(const struct kv_call *call) {
    kv_reply_status(call->out, "OK");
    kv_run_hang_up(call);
}

void kv_run_reset(const struct kv_call *call) {
    kv_session_end_multi(call->session);
    kv_session_set_name(call->session, kv_text(""));
    call->state->is_resp3 = call->state->lacks_database = false;
    kv_reply_status(call->out, "RESET");
}

void kv_run_auth(const struct kv_call *call) {
    kv_reply_error(call->out, NO_PASSWORD);
}

const char *kv_check_select(const struct kv_call *call) {
    int64_t index;

    if (!kv_parse_integer(kv_call_arg(call, 1), &index)) {
        return KV_NOT_AN_INTEGER;
    }
    return index != 0 ? "ERR DB index is out of range" : NULL;
}

void kv_run_select(const struct kv_call *call) {
    call->state->lacks_database = false;
    kv_reply_status(call->out, "OK");
}

/* ---- CLIENT ---- */

static const char *check_name(struct kv_bytes name) {
    if (name.len > MAX_NAME_BYTES) {
        return "ERR Client names cannot be longer than 1024 bytes.";
    }
    for (size_t i = 0; i < name.len; i++) {
        if ((unsigned char)name.data[i] <= ' ' || (unsigned char)name.data[i] > '~') {
            return "ERR Client names cannot contain spaces, newlines or special characters.";
        }
    }
    return NULL;
}

void kv_run_client_id(const struct kv_call *call) {
    kv_reply_integer(call->out, call->session->id);
}

void kv_run_client_getname(const struct kv_call *call) {
    struct kv_bytes name = kv_session_name(call->session);

    if (name.len != 0) {
        kv_reply_bulk(call->out, name);
    } else {
        kv_reply_nil(call->out, call->state->is_resp3);
    }
}

void kv_run_client_setname(const struct kv_call *call) {
    const char *error = check_name(kv_call_arg(call, 2));

    if (error != NULL) {
        kv_reply_error(call->out, error);
    } else {
        kv_session_set_name(call->session, kv_call_arg(call, 2));
        kv_reply_status(call->out, "OK");
    }
}

/* A library gives its name and version. No command of kv's shows them, so they are not kept. */
void kv_run_client_setinfo(const struct kv_call *call) {
    if (kv_call_arg_is(call, 2, "lib-name") || kv_call_arg_is(call, 2, "lib-ver")) {
        kv_reply_status(call->out, "OK");
    } else {
        kv_reply_error(call->out, "ERR Unrecognized option; use LIB-NAME or LIB-VER");
    }
}

/* A client that expects no replies would take each for the answer to some later request. */
void kv_run_client_reply(const struct kv_call *call) {
    if (kv_call_arg_is(call, 2, "on")) {
        kv_reply_status(call->out, "OK");
    } else {
        kv_reply_error(call->out, "ERR kv cannot turn replies off; closing the connection");
        kv_run_hang_up(call);
    }
}

/* ---- HELLO ---- */

/* Returns an error, or NULL once all the arguments have taken effect. */
static const char *apply_hello(const struct kv_call *call) {
    size_t n_args = call->request.n_args, name_index = 0;
    const char *error;
    int64_t protocol;

    if (!kv_parse_integer(kv_call_arg(call, 1), &protocol)) {
        return "ERR Protocol version is not an integer or out of range";
    }
    if (protocol != 2 && protocol != 3) {
        return "NOPROTO unsupported protocol version";
    }
    for (size_t i = 2; i < n_args; i += 2) {
        if (kv_call_arg_is(call, i, "auth")) {
            return NO_PASSWORD;
        }
        if (!kv_call_arg_is(call, i, "setname") || i + 1 == n_args) {
            return "ERR Syntax error in HELLO option";
        }
        name_index = i + 1;
        if ((error = check_name(kv_call_arg(call, name_index))) != NULL) {
            return error;
        }
    }
    if (name_index != 0) {
        kv_session_set_name(call->session, kv_call_arg(call, name_index));
    }
    call->state->is_resp3 = protocol == 3;
    return NULL;
}

static void reply_pair(struct kv_buffer *out, const char *key, const char *value) {
    kv_reply_bulk(out, kv_text(key));
    kv_reply_bulk(out, kv_text(value));
}

void kv_run_hello(const struct kv_call *call) {
    const char *error = call->request.n_args > 1 ? apply_hello(call) : NULL;
    struct kv_buffer *out = call->out;

    if (error != NULL) {
        kv_reply_error(out, error);
        return;
    }
    kv_reply_map(out, 7, call->state->is_resp3);
    reply_pair(out, "server", "kv");
    reply_pair(out, "version", REDIS_VERSION);
    kv_reply_bulk(out, kv_text("proto"));
    kv_reply_integer(out, call->state->is_resp3 ? 3 : 2);
    kv_reply_bulk(out, kv_text("id"));
    kv_reply_integer(out, call->session->id);
    reply_pair(out, "mode", "standalone");
    reply_pair(out, "role", "master");
    kv_reply_bulk(out, kv_text("modules"));
    kv_reply_array(out, 0);
}

/* ---- INFO ---- */

struct info {
    char text[512]; /* room for all the sections */
    size_t len;
};

static void add_bytes(struct info *info, struct kv_bytes bytes) {
    memcpy(info->text + info->len, bytes.data, bytes.len);
    info->len += bytes.len;
}

static void add_number(struct info *info, const char *before, int64_t number, const char *after) {
    char room[KV_INTEGER_TEXT_MAX];

    add_bytes(info, kv_text(before));
    add_bytes(info, kv_format_integer(number, room));
    add_bytes(info, kv_text(after));
}

/* Begins a section with its fixed lines, if the request asks for it, and says whether it did. */
static bool add_section(struct info *info, const struct kv_call *call, const char *name,
                        const char *lines) {
    bool is_wanted = call->request.n_args == 1;

    for (size_t i = 1; i < call->request.n_args; i++) {
        is_wanted |= kv_call_arg_is(call, i, name) || kv_call_arg_is(call, i, "default") ||
                     kv_call_arg_is(call, i, "all") || kv_call_arg_is(call, i, "everything");
    }
    if (is_wanted) {
        add_bytes(info, kv_text(info->len != 0 ? "\r\n" : ""));
        add_bytes(info, kv_text(lines));
    }
    return is_wanted;
}

void kv_run_info(const struct kv_call *call) {
    struct info info = {.len = 0};

    add_section(&info, call, "server",
                "# Server\r\nredis_version:" REDIS_VERSION "\r\nredis_mode:standalone\r\n"
                "server_name:kv\r\nxtc_version:" XTC_VERSION_STRING "\r\n");
    if (add_section(&info, call, "memory", "# Memory\r\nmaxmemory_policy:noeviction\r\n")) {
        add_number(&info, "used_memory:", xtc_mem_used(), "\r\n");
    }
    /* No client is served until the log is loaded. */
    add_section(&info, call, "persistence", "# Persistence\r\nloading:0\r\naof_enabled:1\r\n");
    add_section(&info, call, "replication",
                "# Replication\r\nrole:master\r\nconnected_slaves:0\r\n");
    add_section(&info, call, "cluster", "# Cluster\r\ncluster_enabled:0\r\n");
    if (add_section(&info, call, "keyspace", "# Keyspace\r\n") && kv_txn_count(call->txn) != 0) {
        add_number(&info, "db0:keys=", kv_txn_count(call->txn), "");
        add_number(&info, ",expires=", kv_txn_count_expiring(call->txn), "\r\n");
    }
    kv_reply_text(call->out, (struct kv_bytes){info.text, info.len}, call->state->is_resp3);
}

/* ---- For tools ---- */

void kv_run_processes(const struct kv_call *call) {
    kv_reply_processes(call->out);
}

/* redis-cli asks for the commands and their help texts, and does without. */
void kv_run_command(const struct kv_call *call) {
    kv_reply_array(call->out, 0);
}

void kv_run_command_docs(const struct kv_call *call) {
    kv_reply_map(call->out, 0, call->state->is_resp3);
}

/* redis-benchmark asks how the data is kept: in a log, with no snapshots. */
void kv_run_config_get(const struct kv_call *call) {
    bool wants_save = false, wants_appendonly = false;

    for (size_t i = 2; i < call->request.n_args; i++) {
        wants_save |= kv_call_arg_is(call, i, "save");
        wants_appendonly |= kv_call_arg_is(call, i, "appendonly");
    }
    kv_reply_map(call->out, (size_t)wants_save + wants_appendonly, call->state->is_resp3);
    if (wants_save) {
        reply_pair(call->out, "save", "");
    }
    if (wants_appendonly) {
        reply_pair(call->out, "appendonly", "yes");
    }
}
