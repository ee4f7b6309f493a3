#include "tools/xtc/text/options.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/output.h"

#define DIGITS "0123456789"
#define NS_PER_S 1e9
#define HELP_COLUMN 24
#define FIRST_LONG_KEY 256

/* The command's options followed by --help, in the forms that getopt_long() takes. */
struct parser {
    struct option_spec specs[OPTIONS_MAX + 1];
    int n_specs;
    struct option longs[OPTIONS_MAX + 2];
    char letters[2 * OPTIONS_MAX + 4];
    bool wants_help;
};

bool options_to_uint(const char *text, uint64_t *out) {
    if (*text == '\0' || text[strspn(text, DIGITS)] != '\0') {
        return false;
    }
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return errno == 0;
}

static __attribute__((format(printf, 2, 3))) bool mistake(const struct usage *usage,
                                                          const char *format, ...) {
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)complain(EXIT_USAGE, "%s\nTry 'xtc %s --help'.", message, usage->command);
    return false;
}

static const char *list_choices(char *out, size_t cap, const char *const *choices) {
    out[0] = '\0';
    for (size_t i = 0; choices[i] != NULL; i++) {
        const char *joint = choices[i + 1] != NULL ? ", " : " or ";
        size_t used = strlen(out);

        snprintf(out + used, cap - used, "%s%s", i == 0 ? "" : joint, choices[i]);
    }
    return out;
}

static bool take_number(const struct usage *usage, const struct option_spec *spec,
                        const char *text) {
    uint64_t number;

    if (!options_to_uint(text, &number) || number > (uint64_t)spec->max ||
        (int64_t)number < spec->min) {
        return mistake(usage, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                       spec->name, spec->min, spec->max, text);
    }
    *spec->number = (int64_t)number;
    return true;
}

static bool take_duration(const struct usage *usage, const struct option_spec *spec,
                          const char *text) {
    char *end;
    double ns = strtod(text, &end) * NS_PER_S + 0.5;
    bool is_decimal = end != text && *end == '\0' && text[strspn(text, DIGITS ".")] == '\0';

    if (!is_decimal || ns < (double)spec->min || ns >= (double)spec->max + 1) {
        return mistake(usage, "--%s takes a number of seconds from %g to %g, not '%s'", spec->name,
                       (double)spec->min / NS_PER_S, (double)spec->max / NS_PER_S, text);
    }
    *spec->duration_ns = (int64_t)ns;
    return true;
}

static bool take_choice(const struct usage *usage, const struct option_spec *spec,
                        const char *text) {
    char list[256];

    for (int i = 0; spec->choices[i] != NULL; i++) {
        if (strcmp(text, spec->choices[i]) == 0) {
            *spec->choice = i;
            return true;
        }
    }
    return mistake(usage, "--%s takes %s, not '%s'", spec->name,
                   list_choices(list, sizeof list, spec->choices), text);
}

static bool take(const struct usage *usage, const struct option_spec *spec, const char *text) {
    if (spec->flag != NULL) {
        *spec->flag = true;
        return true;
    }
    if (spec->text != NULL) {
        *spec->text = text;
        return true;
    }
    if (spec->number != NULL) {
        return take_number(usage, spec, text);
    }
    return spec->choice != NULL ? take_choice(usage, spec, text) : take_duration(usage, spec, text);
}

static void add_spec(struct parser *parser, const struct option_spec *spec) {
    const int index = parser->n_specs++;
    size_t used = strlen(parser->letters);

    assert(index <= OPTIONS_MAX);
    parser->specs[index] = *spec;
    parser->longs[index] = (struct option){
        .name = spec->name,
        .has_arg = spec->flag != NULL ? no_argument : required_argument,
        .val = FIRST_LONG_KEY + index,
    };
    if (spec->letter != 0) {
        parser->letters[used] = spec->letter;
        parser->letters[used + 1] = spec->flag != NULL ? '\0' : ':';
    }
}

static const struct option_spec *find_spec(const struct parser *parser, int key) {
    for (int i = 0; key != 0 && i < parser->n_specs; i++) {
        if (key == FIRST_LONG_KEY + i || key == parser->specs[i].letter) {
            return &parser->specs[i];
        }
    }
    return NULL;
}

static void print_option(const struct option_spec *spec) {
    char list[256];
    int used = spec->letter != 0 ? printf("  -%c, ", spec->letter) : printf("      ");

    used += printf("--%s %s", spec->name, spec->value != NULL ? spec->value : "");
    printf("%*s %s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 0, "", spec->help);
    if (spec->choices != NULL) {
        printf("%*s (%s)\n", HELP_COLUMN, "", list_choices(list, sizeof list, spec->choices));
    }
}

static void print_help(const struct usage *usage, const struct parser *parser) {
    printf("Usage: xtc %s%s", usage->command, usage->target != NULL ? " PID" : "");
    if (usage->extra_name != NULL) {
        printf(" [%s]", usage->extra_name);
    }
    printf(" [OPTION]...\n\n%s\n\n", usage->about);
    if (usage->target != NULL) {
        printf("PID is a program's pid, as 'xtc ls' shows it, or the path of its socket.\n\n");
    }
    for (int i = 0; i < parser->n_specs; i++) {
        print_option(&parser->specs[i]);
    }
}

/*
 * Reports a bad option, and returns false. `key` is getopt's ':' or '?', and `word` is the argument
 * that getopt has just consumed.
 */
static bool refuse(const struct usage *usage, const struct parser *parser, int key,
                   const char *word) {
    const struct option_spec *spec = find_spec(parser, optopt);

    if (spec != NULL) {
        return mistake(usage, "--%s %s", spec->name,
                       key == ':' ? "needs a value" : "takes no value");
    }
    if (optopt != 0) {
        return mistake(usage, "%s has no option '-%c'", usage->command, optopt);
    }
    return mistake(usage, "%s has no option '%s'", usage->command, word);
}

static bool is_target(const char *text) {
    uint64_t pid;

    return strchr(text, '/') != NULL || (options_to_uint(text, &pid) && pid > 0 && pid <= INT_MAX);
}

static bool take_arguments(const struct usage *usage, char **next, char **end) {
    if (usage->target != NULL) {
        if (next == end) {
            return mistake(usage, "%s needs the PID of a program; 'xtc ls' lists them",
                           usage->command);
        }
        if (!is_target(*next)) {
            return mistake(usage, "'%s' is neither a pid nor a socket's path, which needs a '/'",
                           *next);
        }
        *usage->target = *next++;
    }
    if (usage->extra_name != NULL && next != end) {
        *usage->extra = *next++;
    }
    return next == end || mistake(usage, "unexpected argument '%s'", *next);
}

bool options_parse(const struct usage *usage, int argc, char **argv, int *exit_code) {
    struct parser parser = {.letters = ":"};
    const struct option_spec help = {
        .name = "help", .letter = 'h', .help = "show this text", .flag = &parser.wants_help};
    int key;

    for (const struct option_spec *spec = usage->options; spec != NULL && spec->name != NULL;
         spec++) {
        add_spec(&parser, spec);
    }
    add_spec(&parser, &help);
    *exit_code = EXIT_USAGE;
    optind = 0;
    while ((key = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
        const struct option_spec *spec = find_spec(&parser, key);

        if (spec == NULL) {
            return refuse(usage, &parser, key, argv[optind - 1]);
        }
        if (!take(usage, spec, optarg)) {
            return false;
        }
        if (parser.wants_help) {
            print_help(usage, &parser);
            *exit_code = 0;
            return false;
        }
    }
    return take_arguments(usage, argv + optind, argv + argc);
}
