/*
 * Finds each request's command, and refuses, queues or runs it. An EXEC runs its whole queue within
 * one store transaction, which the log gets as one record, so it applies whole or not at all.
 */
#include "docs/examples/kv/commands.h"

#include "docs/examples/kv/conversation.h"
#include "docs/examples/kv/keys.h"
#include "docs/examples/kv/reply.h"
#include "docs/examples/kv/room.h"

/* How much of a client's own words an error repeats. */
enum { MAX_QUOTED_BYTES = 128 };

#define NO_DATABASE "ERR SELECT was refused, and kv has only database 0; send SELECT 0 to use it"

static void run_multi(const struct kv_call *call);
static void run_exec(const struct kv_call *call);
static void run_discard(const struct kv_call *call);
static void run_watch(const struct kv_call *call);
static void run_unwatch(const struct kv_call *call);

/* ---- The table ---- */

static const struct command {
    const char *name;
    void (*run)(const struct kv_call *call);
    size_t min_args, max_args; /* with the name */
    enum kv_effect effect;
    bool is_immediate; /* it runs at once, even after MULTI */
    const char *subcommand;
    const char *(*check)(const struct kv_call *call); /* what is wrong with the arguments, if any */
} commands[] = {
    {"get", kv_run_get, 2, 2, .effect = KV_READS},
    {"set", kv_run_set, 3, SIZE_MAX, KV_ADDS, .check = kv_check_set},
    {"incr", kv_run_incr, 2, 2, .effect = KV_ADDS},
    {"del", kv_run_del, 2, SIZE_MAX, .effect = KV_DELETES},
    {"mget", kv_run_mget, 2, SIZE_MAX, .effect = KV_READS},
    {"mset", kv_run_mset, 3, SIZE_MAX, KV_ADDS, .check = kv_check_mset},
    {"exists", kv_run_exists, 2, SIZE_MAX, .effect = KV_READS},
    {"dbsize", kv_run_dbsize, 1, 1, .effect = KV_READS},
    {"ping", kv_run_ping, 1, 2, .effect = KV_NO_KEYS},
    {"incrby", kv_run_incr, 3, 3, KV_ADDS, .check = kv_check_step},
    {"decr", kv_run_decr, 2, 2, .effect = KV_ADDS},
    {"decrby", kv_run_decr, 3, 3, KV_ADDS, .check = kv_check_step},
    {"multi", run_multi, 1, 1, .is_immediate = true},
    {"exec", run_exec, 1, 1, .is_immediate = true},
    {"discard", run_discard, 1, 1, .is_immediate = true},
    {"watch", run_watch, 2, SIZE_MAX, KV_READS, .is_immediate = true},
    {"unwatch", run_unwatch, 1, 1, .effect = KV_NO_KEYS},
    {"echo", kv_run_echo, 2, 2, .effect = KV_NO_KEYS},
    {"hello", kv_run_hello, 1, SIZE_MAX, .effect = KV_NO_KEYS},
    {"auth", kv_run_auth, 2, 3, .effect = KV_NO_KEYS},
    {"select", kv_run_select, 2, 2, .check = kv_check_select},
    {"info", kv_run_info, 1, SIZE_MAX, .effect = KV_NO_KEYS},
    {"processes", kv_run_processes, 1, 1, .effect = KV_NO_KEYS},
    {"quit", kv_run_quit, 1, SIZE_MAX, .is_immediate = true},
    {"reset", kv_run_reset, 1, 1, .is_immediate = true},
    {"client", kv_run_client_id, 2, 2, .subcommand = "id"},
    {"client", kv_run_client_getname, 2, 2, .subcommand = "getname"},
    {"client", kv_run_client_setname, 3, 3, .subcommand = "setname"},
    {"client", kv_run_client_setinfo, 4, 4, .subcommand = "setinfo"},
    {"client", kv_run_client_reply, 3, 3, .subcommand = "reply"},
    {"command", kv_run_command, 1, 1, .effect = KV_NO_KEYS},
    {"command", kv_run_command_docs, 2, SIZE_MAX, .subcommand = "docs"},
    {"config", kv_run_config_get, 3, SIZE_MAX, .subcommand = "get"},
    /* A web page can make a browser send HTTP here. Its body must not run as commands. */
    {"post", kv_run_hang_up, 1, SIZE_MAX, .is_immediate = true},
    {"host:", kv_run_hang_up, 1, SIZE_MAX, .is_immediate = true},
};

static bool has_subcommand(const struct kv_call *call, const struct command *command) {
    return call->request.n_args > 1 && kv_call_arg_is(call, 1, command->subcommand);
}

/* If no row fits exactly, it returns the last with that name, or else NULL. */
static const struct command *find_command(const struct kv_call *call) {
    const struct command *found = NULL;

    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (kv_call_arg_is(call, 0, commands[i].name)) {
            found = &commands[i];
            if (found->subcommand != NULL ? has_subcommand(call, found)
                                          : call->request.n_args <= found->max_args) {
                break;
            }
        }
    }
    return found;
}

/* ---- Refusing a request ---- */

static void quote_arg(const struct kv_call *call, size_t index, size_t max) {
    struct kv_bytes given = kv_call_arg(call, index);

    kv_error_add(call->out, "'", 1);
    kv_error_add(call->out, given.data, given.len < max ? given.len : max);
    kv_error_add(call->out, "'", 1);
}

static void reject_arity(const struct kv_call *call, const char *name, const char *subcommand) {
    kv_error_begin(call->out, "ERR wrong number of arguments for '");
    kv_error_add(call->out, name, SIZE_MAX);
    if (subcommand != NULL) {
        kv_error_add(call->out, "|", 1);
        kv_error_add(call->out, subcommand, SIZE_MAX);
    }
    kv_error_end(call->out, "' command");
}

static void reject_command(const struct kv_call *call) {
    size_t limit;

    kv_error_begin(call->out, "ERR unknown command ");
    quote_arg(call, 0, MAX_QUOTED_BYTES);
    kv_error_add(call->out, ", with args beginning with: ", SIZE_MAX);
    limit = call->out->len + MAX_QUOTED_BYTES;
    for (size_t i = 1; i < call->request.n_args && call->out->len < limit; i++) {
        quote_arg(call, i, limit - call->out->len);
        kv_error_add(call->out, " ", 1);
    }
    kv_error_end(call->out, "");
}

static void reject_subcommand(const struct kv_call *call) {
    kv_error_begin(call->out, "ERR unknown subcommand ");
    quote_arg(call, 1, MAX_QUOTED_BYTES);
    kv_error_end(call->out, ".");
}

/* Replies with an error, and returns true, if the request is wrong whatever the store holds. */
static bool rejects(const struct kv_call *call, const struct command *command) {
    size_t n_args = call->request.n_args;
    const char *error;

    if (command == NULL) {
        reject_command(call);
    } else if (command->subcommand != NULL && n_args > 1 && !has_subcommand(call, command)) {
        reject_subcommand(call);
    } else if (n_args < command->min_args || n_args > command->max_args) {
        reject_arity(call, command->name, n_args > 1 ? command->subcommand : NULL);
    } else if (command->check != NULL && (error = command->check(call)) != NULL) {
        kv_reply_error(call->out, error);
    } else if (command->effect != KV_NO_KEYS && call->state->lacks_database) {
        kv_reply_error(call->out, NO_DATABASE);
    } else {
        return false;
    }
    return true;
}

/* A client may have sent more requests that count on the rejected one. They must not go ahead. */
static void note_rejection(struct kv_state *state, const struct command *command) {
    if (state->is_in_multi) {
        state->must_abort = true;
    }
    if (command != NULL && command->run == kv_run_select) {
        state->lacks_database = true;
    }
}

static size_t entry_bytes(const struct kv_call *call) {
    size_t n_bytes = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        n_bytes += sizeof(struct kv_entry) + kv_call_arg(call, i).len;
    }
    return n_bytes;
}

/* Replies with an error, and returns true, if a write cannot be taken now. An EXEC is one write. */
static bool refuses_write(const struct kv_call *call, bool is_exec, enum kv_effect effect,
                          const char *log_error) {
    const char *prefix = is_exec ? "EXECABORT Transaction discarded because of: " : "";
    size_t n_bytes =
        call->txn->n_bytes + (is_exec ? call->state->queued_write_bytes : entry_bytes(call));

    /* Once for the entries, and twice for the log's record of the group, whose buffer doubles. */
    if (log_error == NULL &&
        (effect == KV_ADDS ? kv_room_for_write : kv_room_for_delete)(3 * n_bytes)) {
        return false;
    }
    kv_error_begin(call->out, prefix);
    if (log_error != NULL) {
        kv_error_add(call->out, "MISCONF Errors writing to the AOF file: ", SIZE_MAX);
    }
    kv_error_end(call->out, log_error != NULL ? log_error : KV_NO_ROOM);
    if (is_exec) {
        kv_session_end_multi(call->session);
    }
    return true;
}

/* ---- MULTI and WATCH ---- */

static void run_multi(const struct kv_call *call) {
    if (call->state->is_in_multi) {
        kv_reply_error(call->out, "ERR MULTI calls can not be nested");
    } else {
        call->state->is_in_multi = true;
        kv_reply_status(call->out, "OK");
    }
}

static void enqueue(const struct kv_call *call, const struct command *command) {
    struct kv_state *state = call->state;

    if (!kv_session_enqueue(call->session, &call->request)) {
        kv_reply_error(call->out, "OOM no room to queue the command");
        state->must_abort = true;
        return;
    }
    if (command->effect > state->queued_effect) {
        state->queued_effect = command->effect;
    }
    if (command->effect > KV_READS) {
        state->queued_write_bytes += entry_bytes(call);
    }
    kv_reply_status(call->out, "QUEUED");
}

static void run_queue(const struct kv_call *exec) {
    struct kv_call call = *exec;

    kv_reply_array(call.out, call.state->n_queued);
    for (size_t at = call.state->queue.start; at < call.state->queue.end;) {
        call.request = kv_session_next_queued(call.session, &at);
        find_command(&call)->run(&call);
    }
}

static void run_exec(const struct kv_call *call) {
    if (!call->state->is_in_multi) {
        kv_reply_error(call->out, "ERR EXEC without MULTI");
        return;
    }
    if (call->state->must_abort) {
        kv_reply_error(call->out, "EXECABORT Transaction discarded because of previous errors.");
    } else if (kv_session_has_changed_watch(call->session, call->txn)) {
        kv_reply_nil_array(call->out, call->state->is_resp3);
    } else {
        run_queue(call);
    }
    kv_session_end_multi(call->session);
}

static void run_discard(const struct kv_call *call) {
    if (call->state->is_in_multi) {
        kv_session_end_multi(call->session);
        kv_reply_status(call->out, "OK");
    } else {
        kv_reply_error(call->out, "ERR DISCARD without MULTI");
    }
}

static void run_watch(const struct kv_call *call) {
    const char *error = call->state->is_in_multi ? "ERR WATCH inside MULTI is not allowed" : NULL;

    for (size_t i = 1; error == NULL && i < call->request.n_args; i++) {
        if (!kv_session_watch(call->session, call->txn, kv_call_arg(call, i))) {
            error = "OOM no room to watch the key";
        }
    }
    if (error != NULL) {
        kv_reply_error(call->out, error);
        call->state->must_abort = true; /* or the transaction would run unguarded */
    } else {
        kv_reply_status(call->out, "OK");
    }
}

static void run_unwatch(const struct kv_call *call) {
    kv_session_unwatch(call->session);
    kv_reply_status(call->out, "OK");
}

/* ---- Dispatch ---- */

/* Answers one request. False, with nothing done, if it is a write and `may_write` is not set. */
static bool answer(const struct kv_call *call, bool may_write, const char *log_error) {
    const struct command *command = find_command(call);
    enum kv_effect effect;
    bool is_exec;

    if (rejects(call, command)) {
        note_rejection(call->state, command);
        return true;
    }
    if (call->state->is_in_multi && !command->is_immediate) {
        enqueue(call, command);
        return true;
    }
    is_exec = command->run == run_exec;
    effect = is_exec && !call->state->must_abort ? call->state->queued_effect : command->effect;
    if (effect > KV_READS && !may_write) {
        return false;
    }
    if (effect <= KV_READS || !refuses_write(call, is_exec, effect, log_error)) {
        command->run(call);
    }
    return true;
}

static bool run(struct kv_batch *batch, struct kv_txn *txn, bool may_write, const char *log_error) {
    struct kv_session *session = &batch->session;

    for (; batch->n_done < batch->parser.n_requests && !session->state.hangs_up &&
           batch->replies.len < KV_REPLY_PAUSE_BYTES;
         batch->n_done++) {
        struct kv_call call = {kv_parser_request(&batch->parser, batch->n_done), txn,
                               &batch->replies, session, &session->state};

        if (!answer(&call, may_write, log_error)) {
            return true;
        }
    }
    return false;
}

bool kv_run_reads(struct kv_batch *batch, struct kv_txn *txn) {
    return run(batch, txn, false, NULL);
}

void kv_run_all(struct kv_batch *batch, struct kv_txn *txn, const char *refusal) {
    run(batch, txn, true, refusal);
}
