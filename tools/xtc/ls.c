/* `xtc ls` lists the programs whose admin sockets can be reached. */
#include <stdlib.h>

#include "tools/xtc/client.h"
#include "tools/xtc/command.h"
#include "tools/xtc/sockets.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/json.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/text/output.h"
#include "tools/xtc/text/table.h"

struct listed {
    struct program program;
    /* Whether `program.pid` is its pid in our pid namespace, and not the one that it reported. */
    bool has_our_pid;
    const char *socket;
};

static int by_pid(const void *a, const void *b) {
    int first = ((const struct listed *)a)->program.pid,
        second = ((const struct listed *)b)->program.pid;

    return (first > second) - (first < second);
}

/* Whether the program is in the list already. One that has changed its user has two sockets. */
static bool is_listed(const struct listed *all, size_t count, int pid) {
    for (size_t i = 0; i < count; i++) {
        if (all[i].has_our_pid && all[i].program.pid == pid) {
            return true;
        }
    }
    return false;
}

static size_t ask_each(const glob_t *sockets, struct listed *out) {
    size_t count = 0;

    for (size_t i = 0; i < sockets->gl_pathc; i++) {
        struct client *client;
        struct listed *next = &out[count];

        next->socket = sockets->gl_pathv[i];
        if (client_open_briefly(next->socket, &client) == EXIT_OK &&
            client_program(client, &next->program) == EXIT_OK &&
            !is_listed(out, count, client_pid(client))) {
            next->has_our_pid = client_pid(client) != 0;
            next->program.pid = next->has_our_pid ? client_pid(client) : next->program.pid;
            count++;
        }
        client_close(client);
    }
    qsort(out, count, sizeof *out, by_pid);
    return count;
}

static int print_json(const struct listed *all, size_t count) {
    struct json json = {.out = stdout};

    json_begin_array(&json, NULL);
    for (const struct listed *each = all; each < all + count; each++) {
        json_begin_object(&json, NULL);
        json_int(&json, "pid", each->program.pid);
        json_string(&json, "name", each->program.name);
        json_int(&json, "loops", each->program.runtime.n_loops);
        json_int(&json, "processes", each->program.n_procs);
        json_int(&json, "memory_bytes", each->program.runtime.mem_used_bytes);
        json_uint(&json, "resident_bytes", each->program.resident_bytes);
        json_int(&json, "uptime_ns", each->program.uptime_ns);
        json_string(&json, "version", each->program.version);
        json_string(&json, "socket", each->socket);
        json_end_object(&json);
    }
    json_end_array(&json);
    return EXIT_OK;
}

static int print_table(const struct listed *all, size_t count) {
    static const struct table_column columns[] = {{"PID", true},   {"NAME", false},
                                                  {"LOOPS", true}, {"PROCESSES", true},
                                                  {"UP", true},    {"LIBXTC", false}};
    struct table table = {.columns = columns, .n_columns = sizeof columns / sizeof columns[0]};

    if (count == 0) {
        return complain(EXIT_OK, "no program can be reached; start one with XTC_ADMIN=1, or have "
                                 "it call xtc_admin_start()");
    }
    for (const struct listed *each = all; each < all + count; each++) {
        table_addf(&table, "%d", each->program.pid);
        table_add(&table, each->program.name);
        table_addf(&table, "%d", each->program.runtime.n_loops);
        table_addf(&table, "%d", each->program.n_procs);
        table_add(&table, human_ns(each->program.uptime_ns).text);
        table_add(&table, each->program.version);
    }
    return table_print(&table, stdout) ? EXIT_OK : complain(EXIT_FAILED, "out of memory");
}

int command_ls(int argc, char **argv) {
    bool wants_json = false;
    const struct option_spec options[] = {
        {.name = "json", .help = "write JSON", .flag = &wants_json}, {0}};
    const struct usage usage = {
        .command = "ls",
        .about = "Lists the programs that answer at a socket in "
                 "$XTC_ADMIN_DIR, or else in /tmp/xtc-UID,\nalso where /tmp is private.",
        .options = options};
    glob_t sockets = {0};
    struct listed *all;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    sockets_list(&sockets);
    if ((all = calloc(sockets.gl_pathc + 1, sizeof *all)) == NULL) {
        code = complain(EXIT_FAILED, "out of memory");
    } else {
        code = (wants_json ? print_json : print_table)(all, ask_each(&sockets, all));
    }
    free(all);
    globfree(&sockets);
    return code;
}
