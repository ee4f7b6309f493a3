/*
 * A subcommand's command line, from a description that also makes its --help:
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

    /* Exactly one of these is set. It is left alone unless the option is given. */
    bool *flag;
    const char **text;
    int64_t *number;      /* a whole one, from `min` to `max` */
    int64_t *duration_ns; /* given in seconds, such as 0.5; from `min` to `max` nanoseconds */
    int *choice;          /* an index in `choices`, which ends in NULL and which --help lists */

    int64_t min, max;
    const char *const *choices;
};

struct usage {
    const char *command;
    const char *about;                 /* lines for --help, without the last newline */
    const struct option_spec *options; /* ends in one without a name; or NULL */
    const char **target;               /* if set, gets PID: a pid, or a socket's path with a '/' */
    const char *extra_name;            /* if set, one more argument may follow, */
    const char **extra;                /* and goes here */
};

/* False if the command has nothing more to do, after --help or a message about a mistake. */
bool options_parse(const struct usage *usage, int argc, char **argv, int *exit_code);

/* Decimal digits alone, which must fit. */
bool options_to_uint(const char *text, uint64_t *out);

#endif
