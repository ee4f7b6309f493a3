/*
 * Parses a subcommand's command line from a description, which also produces its --help:
 *
 *     const struct option_spec options[] = {
 *         {.name = "json", .help = "write JSON", .flag = &json},
 *         {.name = "output", .letter = 'o', .value = "FILE", .help = "...", .text = &path},
 *         {0},
 *     };
 *     const struct usage usage = {"ps", "Lists tasks.", options, .target = &target};
 *
 *     if (!options_parse(&usage, argc, argv, &exit_code)) {
 *         return exit_code;
 *     }
 */
#ifndef XTC_TOOLS_XTC_TEXT_OPTIONS_H
#define XTC_TOOLS_XTC_TEXT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define OPTIONS_MAX 16

struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;

    /*
     * Exactly one of the next five pointers is set. The option's value is stored through it, and
     * nothing is stored if the option is not given.
     */
    bool *flag;
    const char **text;
    int64_t *number;      /* a whole number from `min` to `max` */
    int64_t *duration_ns; /* given in seconds, such as 0.5; from `min` to `max` nanoseconds */
    int *choice;          /* an index in `choices`, which ends in NULL and which --help lists */

    int64_t min, max;
    const char *const *choices;
};

struct usage {
    const char *command;
    const char *about;                 /* lines for --help, without the last newline */
    const struct option_spec *options; /* ends with an entry that has no name; may be NULL */
    /*
     * If this is set, the command needs a PID argument, which is stored here. That is a pid, or a
     * socket's path with a '/' in it.
     */
    const char **target;
    /* If this is set, one more argument may follow. It is stored in `*extra`. */
    const char *extra_name;
    const char **extra;
};

/*
 * Returns true if the command should go on. Otherwise it has printed the help or an error, and the
 * command should return `*exit_code`.
 */
bool options_parse(const struct usage *usage, int argc, char **argv, int *exit_code);

/* Parses a text of only decimal digits. Returns false for anything else, or on overflow. */
bool options_to_uint(const char *text, uint64_t *out);

#endif
