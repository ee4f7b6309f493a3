#include "docs/examples/kv/commands.h"

#include <string.h>

#include "docs/examples/kv/processes.h"
#include "docs/examples/kv/reply.h"
#include "docs/examples/kv/room.h"

/* How much of a client's own words an error repeats. */
enum { MAX_QUOTED_BYTES = 128 };

#define NOT_AN_INTEGER "ERR value is not an integer or out of range"

struct call {
    struct kv_request request;
    struct kv_txn *txn;
    struct kv_buffer *out;
    struct kv_progress *progress;
};

static struct kv_bytes arg(const struct call *call, size_t index) {
    return kv_arg(&call->request, index);
}

static struct kv_bytes text(const char *string) {
    return (struct kv_bytes){string, strlen(string)};
}

/* Whether an argument is the lower-case `word`, in any case. */
static bool arg_is(const struct call *call, size_t index, const char *word) {
    struct kv_bytes given = arg(call, index);
    size_t i = 0;

    for (; i < given.len && word[i] != '\0'; i++) {
        char c = given.data[i];

        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word[i]) {
            return false;
        }
    }
    return i == given.len && word[i] == '\0';
}

/* ---- Errors ---- */

static void quote_arg(const struct call *call, size_t index, size_t max) {
    struct kv_bytes given = arg(call, index);

    kv_error_add(call->out, "'", 1);
    kv_error_add(call->out, given.data, given.len < max ? given.len : max);
    kv_error_add(call->out, "'", 1);
}

static void reject_arity(const struct call *call, const char *name) {
    kv_error_begin(call->out, "ERR wrong number of arguments for '");
    kv_error_add(call->out, name, SIZE_MAX);
    kv_error_end(call->out, "' command");
}

static void reject_command(const struct call *call) {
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

static void reject_subcommand(const struct call *call) {
    kv_error_begin(call->out, "ERR unknown subcommand ");
    quote_arg(call, 1, MAX_QUOTED_BYTES);
    kv_error_end(call->out, ".");
}

/* ---- Reads ---- */

static void reply_if_room(const struct call *call, struct kv_bytes value) {
    size_t len = call->out->len + value.len;

    if (len <= KV_SMALL_BYTES || kv_room_for_client(2 * len)) {
        kv_reply_bulk(call->out, value);
    } else {
        kv_reply_error(call->out, KV_NO_ROOM);
    }
}

static void reply_value(const struct call *call, size_t key_index) {
    const struct kv_entry *entry = kv_txn_get(call->txn, arg(call, key_index));

    if (entry != NULL) {
        reply_if_room(call, kv_entry_value(entry));
    } else {
        kv_reply_nil(call->out);
    }
}

static void run_get(const struct call *call) {
    reply_value(call, 1);
}

/* A short request can name one large value many times, so the total is checked first. */
static void run_mget(const struct call *call) {
    uint64_t n_bytes = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        const struct kv_entry *entry = kv_txn_get(call->txn, arg(call, i));

        n_bytes += entry != NULL ? entry->value_len : 0;
    }
    if (n_bytes > KV_MAX_ARG_BYTES) {
        kv_reply_error(call->out, "ERR reply exceeds maximum allowed size (512 MiB)");
        return;
    }
    kv_reply_array(call->out, call->request.n_args - 1);
    for (size_t i = 1; i < call->request.n_args; i++) {
        reply_value(call, i);
    }
}

static void run_exists(const struct call *call) {
    int64_t count = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        count += kv_txn_get(call->txn, arg(call, i)) != NULL;
    }
    kv_reply_integer(call->out, count);
}

static void run_dbsize(const struct call *call) {
    kv_reply_integer(call->out, kv_txn_count(call->txn));
}

/* ---- Writes ---- */

/* Reads SET's options. Returns an error, or NULL. */
static const char *find_deadline(const struct call *call, int64_t *deadline_ms) {
    size_t n_args = call->request.n_args;
    int64_t unit_ms = 0, amount;

    for (size_t i = 3; i < n_args; i += 2) {
        int64_t given_ms = arg_is(call, i, "ex") ? 1000 : arg_is(call, i, "px") ? 1 : 0;

        if (given_ms == 0 || i + 1 == n_args || (unit_ms != 0 && unit_ms != given_ms)) {
            return "ERR syntax error";
        }
        unit_ms = given_ms;
    }
    if (unit_ms == 0) {
        *deadline_ms = KV_NEVER;
        return NULL;
    }
    if (!kv_parse_integer(arg(call, n_args - 1), &amount)) {
        return NOT_AN_INTEGER;
    }
    if (amount <= 0 || amount > (INT64_MAX - call->txn->now_ms) / unit_ms) {
        return "ERR invalid expire time in 'set' command";
    }
    *deadline_ms = call->txn->now_ms + amount * unit_ms;
    return NULL;
}

static void run_set(const struct call *call) {
    int64_t deadline_ms;
    const char *error = find_deadline(call, &deadline_ms);

    if (error != NULL) {
        kv_reply_error(call->out, error);
        return;
    }
    kv_txn_put(call->txn, arg(call, 1), arg(call, 2), deadline_ms);
    kv_reply_status(call->out, "OK");
}

static void run_mset(const struct call *call) {
    if (call->request.n_args % 2 == 0) {
        reject_arity(call, "mset");
        return;
    }
    for (size_t i = 1; i < call->request.n_args; i += 2) {
        kv_txn_put(call->txn, arg(call, i), arg(call, i + 1), KV_NEVER);
    }
    kv_reply_status(call->out, "OK");
}

static void run_del(const struct call *call) {
    int64_t count = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        if (kv_txn_get(call->txn, arg(call, i)) != NULL) {
            kv_txn_put(call->txn, arg(call, i), text(""), KV_DELETED);
            count++;
        }
    }
    kv_reply_integer(call->out, count);
}

static void run_incr(const struct call *call) {
    const struct kv_entry *entry = kv_txn_get(call->txn, arg(call, 1));
    char room[KV_INTEGER_TEXT_MAX];
    int64_t value = 0;

    if (entry != NULL && !kv_parse_integer(kv_entry_value(entry), &value)) {
        kv_reply_error(call->out, NOT_AN_INTEGER);
    } else if (value == INT64_MAX) {
        kv_reply_error(call->out, "ERR increment or decrement would overflow");
    } else {
        kv_txn_put(call->txn, arg(call, 1), kv_format_integer(value + 1, room),
                   entry != NULL ? entry->deadline_ms : KV_NEVER);
        kv_reply_integer(call->out, value + 1);
    }
}

/* ---- The conversation ---- */

static void run_echo(const struct call *call) {
    reply_if_room(call, arg(call, 1));
}

static void run_ping(const struct call *call) {
    if (call->request.n_args == 2) {
        run_echo(call);
    } else {
        kv_reply_status(call->out, "PONG");
    }
}

static void hang_up(const struct call *call) {
    call->progress->hangs_up = true;
}

static void run_quit(const struct call *call) {
    kv_reply_status(call->out, "OK");
    hang_up(call);
}

static void run_processes(const struct call *call) {
    kv_reply_processes(call->out);
}

/* redis-cli asks for help texts, and does without. */
static void run_command(const struct call *call) {
    if (call->request.n_args == 1 || arg_is(call, 1, "docs")) {
        kv_reply_array(call->out, 0);
    } else {
        reject_subcommand(call);
    }
}

/* redis-benchmark asks how the data is kept: in a log, with no snapshots. */
static void run_config(const struct call *call) {
    bool wants_save = false, wants_appendonly = false;

    if (!arg_is(call, 1, "get")) {
        reject_subcommand(call);
        return;
    }
    if (call->request.n_args == 2) {
        reject_arity(call, "config|get");
        return;
    }
    for (size_t i = 2; i < call->request.n_args; i++) {
        wants_save |= arg_is(call, i, "save");
        wants_appendonly |= arg_is(call, i, "appendonly");
    }
    kv_reply_array(call->out, 2 * ((size_t)wants_save + wants_appendonly));
    if (wants_save) {
        kv_reply_bulk(call->out, text("save"));
        kv_reply_bulk(call->out, text(""));
    }
    if (wants_appendonly) {
        kv_reply_bulk(call->out, text("appendonly"));
        kv_reply_bulk(call->out, text("yes"));
    }
}

/* ---- Dispatch ---- */

enum effect { READS, DELETES, ADDS };

static const struct command {
    const char *name;
    void (*run)(const struct call *call);
    size_t min_args, max_args; /* with the name */
    enum effect effect;
} commands[] = {
    {"get", run_get, 2, 2, READS},
    {"set", run_set, 3, SIZE_MAX, ADDS},
    {"incr", run_incr, 2, 2, ADDS},
    {"del", run_del, 2, SIZE_MAX, DELETES},
    {"mget", run_mget, 2, SIZE_MAX, READS},
    {"mset", run_mset, 3, SIZE_MAX, ADDS},
    {"exists", run_exists, 2, SIZE_MAX, READS},
    {"dbsize", run_dbsize, 1, 1, READS},
    {"ping", run_ping, 1, 2, READS},
    {"echo", run_echo, 2, 2, READS},
    {"processes", run_processes, 1, 1, READS},
    {"quit", run_quit, 1, SIZE_MAX, READS},
    {"command", run_command, 1, SIZE_MAX, READS},
    {"config", run_config, 2, SIZE_MAX, READS},
    /* A web page can make a browser send HTTP here. Its body must not run as commands. */
    {"post", hang_up, 1, SIZE_MAX, READS},
    {"host:", hang_up, 1, SIZE_MAX, READS},
};

static const struct command *find_command(const struct call *call) {
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (arg_is(call, 0, commands[i].name)) {
            return &commands[i];
        }
    }
    return NULL;
}

/* Once for the entries, and twice for the log's record of the group, whose buffer doubles. */
static bool has_room(const struct call *call, enum effect effect) {
    size_t n_bytes = call->txn->n_bytes;

    for (size_t i = 1; i < call->request.n_args; i++) {
        n_bytes += sizeof(struct kv_entry) + arg(call, i).len;
    }
    return (effect == ADDS ? kv_room_for_write : kv_room_for_delete)(3 * n_bytes);
}

static bool run(struct kv_batch *batch, struct kv_txn *txn, bool stops_at_write,
                const char *refusal) {
    struct kv_progress *progress = &batch->progress;

    for (; progress->n_done < batch->parser.n_requests && !progress->hangs_up &&
           batch->replies.len < KV_REPLY_PAUSE_BYTES;
         progress->n_done++) {
        struct call call = {kv_parser_request(&batch->parser, progress->n_done), txn,
                            &batch->replies, progress};
        const struct command *command = find_command(&call);
        size_t n_args = call.request.n_args;

        if (command == NULL) {
            reject_command(&call);
        } else if (n_args < command->min_args || n_args > command->max_args) {
            reject_arity(&call, command->name);
        } else if (command->effect != READS && stops_at_write) {
            return true;
        } else if (command->effect != READS && refusal != NULL) {
            kv_error_begin(call.out, "MISCONF Errors writing to the AOF file: ");
            kv_error_end(call.out, refusal);
        } else if (command->effect != READS && !has_room(&call, command->effect)) {
            kv_reply_error(call.out, KV_NO_ROOM);
        } else {
            command->run(&call);
        }
    }
    return false;
}

bool kv_run_reads(struct kv_batch *batch, struct kv_txn *txn) {
    return run(batch, txn, true, NULL);
}

void kv_run_all(struct kv_batch *batch, struct kv_txn *txn, const char *refusal) {
    run(batch, txn, false, refusal);
}
