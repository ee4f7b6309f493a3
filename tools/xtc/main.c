/* The xtc command, which sees into a live program through its admin socket. */
#include <stdio.h>
#include <string.h>
#include <xtc_base.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/output.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *about;
} commands[] = {
    {"ls", command_ls, "the programs that can be reached"},
    {"top", command_top, "its loops and processes, live"},
    {"why", command_why, "why it is stuck or slow, in words"},
    {"slow", command_slow, "its slowest requests, and where their time went"},
    {"ps", command_ps, "what each process is doing"},
    {"loops", command_loops, "how busy each loop is"},
    {"stacks", command_stacks, "where each process is, with equal stacks grouped"},
    {"metrics", command_metrics, "its figures, as Prometheus text"},
    {"record", command_record, "a profile, as perf.data"},
    {"timeline", command_timeline, "its turns and messages, for Perfetto"},
};

enum { N_COMMANDS = sizeof commands / sizeof commands[0] };

static void print_help(FILE *out) {
    (void)fputs(
        "Usage: xtc COMMAND [PID] [OPTION]...\n\n"
        "Sees into a live libxtc program. The program must have been started with XTC_ADMIN=1,\n"
        "or call xtc_admin_start(). In place of PID, give the path of its socket.\n\n",
        out);
    for (const struct command *command = commands; command < commands + N_COMMANDS; command++) {
        (void)fprintf(out, "  %-9s %s\n", command->name, command->about);
    }
    (void)fputs("\n`xtc COMMAND --help` has each one's options.\n\n"
                "Exit status: 0 done; 1 `why` has findings; 2 a mistake on the command line;\n"
                "3 the program cannot be reached, or has ended; 4 any other failure.\n",
                out);
}

static int run(const char *name, int argc, char **argv) {
    for (const struct command *command = commands; command < commands + N_COMMANDS; command++) {
        if (strcmp(command->name, name) == 0) {
            return command->run(argc, argv);
        }
    }
    return complain(EXIT_USAGE, "'%s' is no command; `xtc --help` lists them", name);
}

static int dispatch(int argc, char **argv) {
    char help[] = "--help";

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2) {
        return run(argv[2], 2, (char *[]){argv[2], help, NULL});
    }
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], help) == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("xtc %s\n", xtc_version_string());
        return EXIT_OK;
    }
    return run(argv[1], argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    int exit_code;

    output_begin();
    exit_code = dispatch(argc, argv);
    return output_end() ? exit_code : EXIT_FAILED;
}
