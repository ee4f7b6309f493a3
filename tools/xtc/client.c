#include "tools/xtc/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platforms/os/os.h"
#include "tools/xtc/command.h"
#include "tools/xtc/connection.h"

/*
 * How long to wait for the next byte of an answer. Files get the most time, because sorting the
 * events of many loops is slow.
 */
enum { TIMEOUT_MS = 5000, BRIEF_TIMEOUT_MS = 1000, FILE_TIMEOUT_MS = 60000 };

enum { HISTORY_SINCE_VERSION = 2 };

struct client {
    struct connection connection;
    bool is_served; /* the program has answered a request with success */
    bool has_history;
};

/* Says what to do with each type of frame in an answer. A type with nothing set is ignored. */
struct answer {
    struct program *program;
    struct stack *stack;
    xtc_proc_detail_fn on_task;
    xtc_loop_detail_fn on_loop;
    client_module_fn on_module;
    client_stack_fn on_stack;
    const struct xtc__record_reader *records;
    FILE *file;
    void *user;
    xtc_proc_detail_t task; /* from the latest TASK frame */
};

static void read_program(struct xtc__wire *body, struct program *out) {
    struct xtc__wire_program told = {0};

    xtc__wire_pass_program(body, &told);
    *out = (struct program){.pid = told.pid,
                            .now_ns = told.now_ns,
                            .uptime_ns = told.uptime_ns,
                            .n_procs = told.n_procs,
                            .is_recording = told.recorded != 0,
                            .runtime = told.runtime,
                            .pool = told.pool,
                            .resident_bytes = told.resident_bytes};
    memcpy(out->name, told.name, sizeof out->name);
    memcpy(out->version, told.version, sizeof out->version);
}

static int read_module(struct xtc__wire *body, const struct answer *answer) {
    struct xtc__wire_module told = {0};
    struct module module;

    xtc__wire_pass_module(body, &told);
    module = (struct module){
        .start = told.start, .end = told.end, .offset = told.offset, .path = told.path};
    for (const char *hex = told.build_id; hex[0] != '\0' && hex[1] != '\0'; hex += 2) {
        module.build_id[module.build_id_size++] =
            (uint8_t)strtoul((const char[]){hex[0], hex[1], '\0'}, NULL, 16);
    }
    return answer->on_module(&module, answer->user);
}

static void read_stack(struct xtc__wire *body, struct stack *out) {
    struct xtc__wire_stack told;

    xtc__wire_pass_stack(body, &told);
    out->n_frames = told.n_frames;
    for (int i = 0; i < told.n_frames; i++) {
        out->frames[i] = (uintptr_t)told.frames[i];
    }
}

static int read_frame(int type, struct xtc__wire *body, struct answer *answer) {
    xtc_loop_detail_t loop;
    struct stack stack;

    if (type == XTC__WIRE_TASK) {
        xtc__wire_pass_task(body, &answer->task);
        answer->task.info.alive = 1;
        return answer->on_task != NULL ? answer->on_task(&answer->task, answer->user) : EXIT_OK;
    }
    if (type == XTC__WIRE_LOOP && answer->on_loop != NULL) {
        memset(&loop, 0, sizeof loop);
        xtc__wire_pass_loop(body, &loop);
        return answer->on_loop(&loop, answer->user);
    }
    if (type == XTC__WIRE_MODULE && answer->on_module != NULL) {
        return read_module(body, answer);
    }
    if (type == XTC__WIRE_STACK && answer->on_stack != NULL) {
        read_stack(body, &stack);
        return answer->on_stack(&answer->task, stack.frames, stack.n_frames, answer->user);
    }
    if (type == XTC__WIRE_STACK && answer->stack != NULL) {
        read_stack(body, answer->stack);
    } else if (type == XTC__WIRE_PROGRAM && answer->program != NULL) {
        read_program(body, answer->program);
    } else if (type == XTC__WIRE_DATA && answer->file != NULL) {
        (void)fwrite(body->at, 1, (size_t)(body->end - body->at), answer->file);
    } else if (answer->records != NULL) {
        xtc__wire_read_record(type, body, answer->records);
    }
    return EXIT_OK;
}

/*
 * Sends a request and handles its answer. If a callback fails, the remaining frames are still read,
 * so that the next request does not get them.
 */
static int exchange(struct client *client, enum xtc__wire_op op, uint64_t first, uint64_t second,
                    struct answer *answer) {
    struct connection *connection = &client->connection;
    int code = connection_ask(connection, op, first, second);
    int type = 0, callback_code = EXIT_OK;
    struct xtc__wire_end end = {0};
    struct xtc__wire body;

    while (code == EXIT_OK && (code = connection_read(connection, &type, &body)) == EXIT_OK &&
           type != XTC__WIRE_END) {
        callback_code = callback_code == EXIT_OK ? read_frame(type, &body, answer) : callback_code;
    }
    if (code != EXIT_OK) {
        return code;
    }
    xtc__wire_pass_end(&body, &end);
    if (end.status != XTC_OK) {
        return connection_fail(client->is_served ? EXIT_FAILED : EXIT_UNREACHABLE, "%s says: %s",
                               connection->who, end.cause);
    }
    client->is_served = true;
    return callback_code == EXIT_OK ? EXIT_OK : connection_fail(callback_code, "out of memory");
}

/*
 * Connects, and makes a first request at once. That shows whether the program will serve us, and it
 * stops the program from dropping the connection as idle.
 */
static int open_with(const char *target, int timeout_ms, struct client **out) {
    struct client *client = calloc(1, sizeof *client);
    struct program program;
    int code;

    *out = NULL;
    if (client == NULL) {
        return connection_fail(EXIT_FAILED, "out of memory");
    }
    client->connection.timeout_ms = timeout_ms;
    code = connection_open(&client->connection, target);
    code = code == EXIT_OK ? client_program(client, &program) : code;
    if (code == EXIT_OK) {
        client->has_history = strtol(program.version, NULL, 10) >= HISTORY_SINCE_VERSION;
        *out = client;
    } else {
        client_close(client);
    }
    return code;
}

int client_open(const char *target, struct client **out) {
    return open_with(target, TIMEOUT_MS, out);
}

int client_open_briefly(const char *target, struct client **out) {
    return open_with(target, BRIEF_TIMEOUT_MS, out);
}

void client_close(struct client *client) {
    if (client != NULL && client->connection.fd >= 0) {
        (void)close(client->connection.fd);
    }
    free(client);
}

const char *client_error(void) {
    return connection_error();
}

int client_pid(const struct client *client) {
    uint32_t uid;
    int pid = 0;

    return xtc__os_peer(client->connection.fd, &uid, &pid) == 0 ? pid : 0;
}

int client_fd(const struct client *client) {
    return client->connection.fd;
}

int client_watch(struct client *client) {
    return exchange(client, XTC__ASK_WATCH_BEGIN, 0, 0, &(struct answer){0});
}

int client_program(struct client *client, struct program *out) {
    memset(out, 0, sizeof *out);
    return exchange(client, XTC__ASK_PROGRAM, 0, 0, &(struct answer){.program = out});
}

int client_tasks(struct client *client, xtc_proc_detail_fn cb, void *user) {
    return exchange(client, XTC__ASK_TASKS, 0, 0, &(struct answer){.on_task = cb, .user = user});
}

int client_selected_tasks(struct client *client, xtc_proc_detail_fn cb, void *user) {
    return exchange(client, XTC__ASK_TASKS, 1, 0, &(struct answer){.on_task = cb, .user = user});
}

int client_loops(struct client *client, xtc_loop_detail_fn cb, void *user) {
    return exchange(client, XTC__ASK_LOOPS, 0, 0, &(struct answer){.on_loop = cb, .user = user});
}

int client_modules(struct client *client, client_module_fn cb, void *user) {
    return exchange(client, XTC__ASK_MODULES, 0, 0,
                    &(struct answer){.on_module = cb, .user = user});
}

int client_stacks(struct client *client, xtc_pid_t pid, client_stack_fn cb, void *user) {
    return exchange(client, XTC__ASK_STACKS, pid, 0,
                    &(struct answer){.on_stack = cb, .user = user});
}

int client_task_stack(struct client *client, xtc_pid_t pid, struct stack *out) {
    out->n_frames = XTC_E_NOTFOUND;
    return exchange(client, XTC__ASK_STACKS, pid, 0, &(struct answer){.stack = out});
}

int client_loop_stack(struct client *client, int loop_number, struct stack *out) {
    out->n_frames = XTC_E_NOTFOUND;
    return exchange(client, XTC__ASK_LOOP_STACK, (uint64_t)loop_number, 0,
                    &(struct answer){.stack = out});
}

bool client_has_history(const struct client *client) {
    return client->has_history;
}

static int exchange_records(struct client *client, enum xtc__wire_op op, uint64_t argument,
                            const struct xtc__record_reader *reader) {
    return client->has_history
               ? exchange(client, op, argument, 0, &(struct answer){.records = reader})
               : connection_fail(EXIT_FAILED, "%s has no spans or history; they need libxtc %d",
                                 client->connection.who, HISTORY_SINCE_VERSION);
}

int client_history(struct client *client, const struct xtc__record_reader *reader) {
    return exchange_records(client, XTC__ASK_HISTORY, 0, reader);
}

int client_spans(struct client *client, const struct xtc__record_reader *reader) {
    return exchange_records(client, XTC__ASK_SPANS, 0, reader);
}

int client_count_faults(struct client *client) {
    return exchange_records(client, XTC__ASK_COUNT_FAULTS, 0, NULL);
}

int client_limit_profile(struct client *client, uint64_t key) {
    return exchange_records(client, XTC__ASK_PROFILE_SPAN, key, NULL);
}

int client_metrics(struct client *client, FILE *out) {
    return exchange(client, XTC__ASK_METRICS, 0, 0, &(struct answer){.file = out});
}

int client_timeline(struct client *client, FILE *out) {
    client->connection.timeout_ms = FILE_TIMEOUT_MS;
    return exchange(client, XTC__ASK_TIMELINE, 0, 0, &(struct answer){.file = out});
}

int client_end_profile(struct client *client, FILE *out) {
    client->connection.timeout_ms = FILE_TIMEOUT_MS;
    return exchange(client, XTC__ASK_PROFILE_END, 0, 0, &(struct answer){.file = out});
}

int client_begin_profile(struct client *client, xtc_prof_mode_t mode, int hz) {
    return exchange(client, XTC__ASK_PROFILE_BEGIN, mode, (uint64_t)hz, &(struct answer){0});
}

int client_record_all(struct client *client) {
    return exchange(client, XTC__ASK_RECORD_ALL, 0, 0, &(struct answer){0});
}
