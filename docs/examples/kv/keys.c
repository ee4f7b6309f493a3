#include "docs/examples/kv/keys.h"

#include "docs/examples/kv/reply.h"

/* ---- Reads ---- */

static void reply_value(const struct kv_call *call, size_t key_index) {
    const struct kv_entry *entry = kv_txn_get(call->txn, kv_call_arg(call, key_index));

    if (entry != NULL) {
        kv_call_reply_bulk(call, kv_entry_value(entry));
    } else {
        kv_reply_nil(call->out, call->state->is_resp3);
    }
}

void kv_run_get(const struct kv_call *call) {
    reply_value(call, 1);
}

/* A short request can name one large value many times, so the total is checked first. */
void kv_run_mget(const struct kv_call *call) {
    uint64_t n_bytes = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        const struct kv_entry *entry = kv_txn_get(call->txn, kv_call_arg(call, i));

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

void kv_run_exists(const struct kv_call *call) {
    int64_t count = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        count += kv_txn_get(call->txn, kv_call_arg(call, i)) != NULL;
    }
    kv_reply_integer(call->out, count);
}

void kv_run_dbsize(const struct kv_call *call) {
    kv_reply_integer(call->out, kv_txn_count(call->txn));
}

/* ---- SET ---- */

struct set_options {
    bool if_missing, if_present, returns_old, keeps_deadline;
    int64_t deadline_ms;
};

static const struct expiry_option {
    const char *name;
    int64_t unit_ms;
    bool is_relative;
} expiry_options[] = {
    {"ex", 1000, true}, {"px", 1, true}, {"exat", 1000, false}, {"pxat", 1, false}};

static const struct expiry_option *find_expiry_option(const struct kv_call *call, size_t index) {
    for (size_t i = 0; i < sizeof expiry_options / sizeof *expiry_options; i++) {
        if (kv_call_arg_is(call, index, expiry_options[i].name)) {
            return &expiry_options[i];
        }
    }
    return NULL;
}

/* These two return an error, or NULL. */
static const char *read_deadline(const struct kv_call *call, const struct expiry_option *option,
                                 size_t index, int64_t *deadline_ms) {
    int64_t amount, base_ms = option->is_relative ? call->txn->now_ms : 0;

    if (!kv_parse_integer(kv_call_arg(call, index), &amount)) {
        return KV_NOT_AN_INTEGER;
    }
    if (amount <= 0 || amount > (INT64_MAX - base_ms) / option->unit_ms) {
        return "ERR invalid expire time in 'set' command";
    }
    *deadline_ms = base_ms + amount * option->unit_ms;
    return NULL;
}

static const char *read_set_options(const struct kv_call *call, struct set_options *options) {
    const struct expiry_option *expiry = NULL, *given;
    size_t amount_index = 0;

    *options = (struct set_options){.deadline_ms = KV_NEVER};
    for (size_t i = 3; i < call->request.n_args; i++) {
        if (kv_call_arg_is(call, i, "nx")) {
            options->if_missing = true;
        } else if (kv_call_arg_is(call, i, "xx")) {
            options->if_present = true;
        } else if (kv_call_arg_is(call, i, "get")) {
            options->returns_old = true;
        } else if (kv_call_arg_is(call, i, "keepttl")) {
            options->keeps_deadline = true;
        } else if ((given = find_expiry_option(call, i)) != NULL && i + 1 < call->request.n_args &&
                   (expiry == NULL || expiry == given)) {
            expiry = given;
            amount_index = ++i;
        } else {
            return KV_SYNTAX_ERROR;
        }
    }
    if ((options->if_missing && options->if_present) ||
        (options->keeps_deadline && expiry != NULL)) {
        return KV_SYNTAX_ERROR;
    }
    return expiry != NULL ? read_deadline(call, expiry, amount_index, &options->deadline_ms) : NULL;
}

const char *kv_check_set(const struct kv_call *call) {
    struct set_options options;

    return read_set_options(call, &options);
}

void kv_run_set(const struct kv_call *call) {
    struct set_options options;
    const char *error = read_set_options(call, &options);
    const struct kv_entry *old =
        call->request.n_args > 3 ? kv_txn_get(call->txn, kv_call_arg(call, 1)) : NULL;
    bool sets = old != NULL ? !options.if_missing : !options.if_present;
    size_t reply_start = call->out->len;

    if (error != NULL) {
        kv_reply_error(call->out, error);
    } else if (options.returns_old) {
        reply_value(call, 1);
    } else if (sets) {
        kv_reply_status(call->out, "OK");
    } else {
        kv_reply_nil(call->out, call->state->is_resp3);
    }
    /* A SET that answers with an error, as when the old value has no room, changes nothing. */
    if (sets && call->out->data[reply_start] != '-') {
        kv_txn_put(call->txn, kv_call_arg(call, 1), kv_call_arg(call, 2),
                   options.keeps_deadline && old != NULL ? old->deadline_ms : options.deadline_ms);
    }
}

/* ---- Other writes ---- */

const char *kv_check_mset(const struct kv_call *call) {
    return call->request.n_args % 2 == 0 ? "ERR wrong number of arguments for 'mset' command"
                                         : NULL;
}

void kv_run_mset(const struct kv_call *call) {
    for (size_t i = 1; i < call->request.n_args; i += 2) {
        kv_txn_put(call->txn, kv_call_arg(call, i), kv_call_arg(call, i + 1), KV_NEVER);
    }
    kv_reply_status(call->out, "OK");
}

void kv_run_del(const struct kv_call *call) {
    int64_t count = 0;

    for (size_t i = 1; i < call->request.n_args; i++) {
        if (kv_txn_get(call->txn, kv_call_arg(call, i)) != NULL) {
            kv_txn_put(call->txn, kv_call_arg(call, i), kv_text(""), KV_DELETED);
            count++;
        }
    }
    kv_reply_integer(call->out, count);
}

/* The second argument, or 1 if there is none. */
static bool read_step(const struct kv_call *call, int64_t *step) {
    *step = 1;
    return call->request.n_args == 2 || kv_parse_integer(kv_call_arg(call, 2), step);
}

const char *kv_check_step(const struct kv_call *call) {
    int64_t step;

    return read_step(call, &step) ? NULL : KV_NOT_AN_INTEGER;
}

static void change_number(const struct kv_call *call, bool subtracts) {
    const struct kv_entry *entry = kv_txn_get(call->txn, kv_call_arg(call, 1));
    char room[KV_INTEGER_TEXT_MAX];
    int64_t value = 0, step;

    if (!read_step(call, &step) ||
        (entry != NULL && !kv_parse_integer(kv_entry_value(entry), &value))) {
        kv_reply_error(call->out, KV_NOT_AN_INTEGER);
    } else if (subtracts ? __builtin_sub_overflow(value, step, &value)
                         : __builtin_add_overflow(value, step, &value)) {
        kv_reply_error(call->out, "ERR increment or decrement would overflow");
    } else {
        kv_txn_put(call->txn, kv_call_arg(call, 1), kv_format_integer(value, room),
                   entry != NULL ? entry->deadline_ms : KV_NEVER);
        kv_reply_integer(call->out, value);
    }
}

void kv_run_incr(const struct kv_call *call) {
    change_number(call, false);
}

void kv_run_decr(const struct kv_call *call) {
    change_number(call, true);
}
