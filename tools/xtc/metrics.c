/* `xtc metrics` prints a program's metrics, as Prometheus text or as JSON. */
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/client.h"
#include "tools/xtc/command.h"
#include "tools/xtc/text/json.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/text/output.h"

/*
 * Ends the text at `*at` with a NUL in place of the first character that is in `stops`, and moves
 * `*at` past it. Returns that character, or NUL if the text had none.
 */
static char cut(char **at, const char *stops) {
    char *end = *at + strcspn(*at, stops);
    char stop = *end;

    *end = '\0';
    *at = stop != '\0' ? end + 1 : end;
    return stop;
}

/*
 * Like cut(), for a label's value whose opening quote has been passed. It removes the escaping
 * backslashes.
 */
static void cut_quoted(char **at) {
    char *from = *at, *to = *at;

    for (; *from != '\0' && *from != '"'; from++) {
        from += *from == '\\' && from[1] != '\0';
        *to++ = *from;
    }
    *at = *from != '\0' ? from + 1 : from;
    *to = '\0';
}

static void print_sample(struct json *json, char *line) {
    char *at = line;
    bool has_label = cut(&at, "{ ") == '{';

    json_begin_object(json, NULL);
    json_string(json, "name", line);
    json_begin_object(json, "labels");
    while (has_label) {
        const char *name = at;
        const char *value = cut(&at, "=") == '=' && *at == '"' ? ++at : at;

        cut_quoted(&at);
        json_string(json, name, value);
        has_label = cut(&at, ",}") == ',';
    }
    json_end_object(json);
    if (strchr(at, '.') != NULL) {
        json_real(json, "value", strtod(at, NULL), 9);
    } else if (strchr(at, '-') != NULL) {
        json_int(json, "value", strtoll(at, NULL, 10));
    } else {
        json_uint(json, "value", strtoull(at, NULL, 10));
    }
    json_end_object(json);
}

static void print_json(char *text) {
    struct json json = {.out = stdout};

    json_begin_array(&json, NULL);
    for (char *line = text; *line != '\0'; line = text) {
        (void)cut(&text, "\n");
        if (line[0] != '#' && line[0] != '\0') {
            print_sample(&json, line);
        }
    }
    json_end_array(&json);
}

/*
 * Reads all the metrics into memory before any is printed. That way a failure prints nothing, and a
 * slow reader of our output does not keep the program waiting.
 */
static int fetch(const char *target, char **text) {
    size_t size;
    FILE *memory = open_memstream(text, &size);
    struct client *client;
    int code;

    if (memory == NULL) {
        return complain(EXIT_FAILED, "out of memory");
    }
    code = client_open(target, &client);
    code = code == EXIT_OK ? client_metrics(client, memory) : code;
    client_close(client);
    if ((ferror(memory) | fclose(memory)) != 0) {
        return complain(EXIT_FAILED, "out of memory");
    }
    return code == EXIT_OK ? code : complain(code, "%s", client_error());
}

int command_metrics(int argc, char **argv) {
    bool wants_json = false;
    const char *target = NULL;
    const struct option_spec options[] = {
        {.name = "json", .help = "write each sample as JSON", .flag = &wants_json}, {0}};
    const struct usage usage = {
        .command = "metrics",
        .about = "Prints the program's metrics and the runtime's own, as Prometheus text.\n"
                 "Scheduling delays are then sampled for two minutes, for the next time.",
        .options = options,
        .target = &target};
    char *text = NULL;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    code = fetch(target, &text);
    if (code == EXIT_OK && wants_json) {
        print_json(text);
    } else if (code == EXIT_OK) {
        (void)fputs(text, stdout);
    }
    free(text);
    return code;
}
