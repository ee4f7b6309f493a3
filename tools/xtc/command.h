/* What the subcommands share. */
#ifndef XTC_TOOLS_XTC_COMMAND_H
#define XTC_TOOLS_XTC_COMMAND_H

enum exit_code {
    EXIT_OK = 0,
    EXIT_FINDINGS = 1, /* `why` found something wrong */
    EXIT_USAGE = 2,    /* a mistake on the command line */
    /* There is no such program, its socket is off or refuses us, or it has ended. */
    EXIT_UNREACHABLE = 3,
    EXIT_FAILED = 4, /* anything else */
};

/* Each subcommand gets its own name as argv[0], and returns an exit code. */
int command_ls(int argc, char **argv);
int command_top(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_loops(int argc, char **argv);
int command_stacks(int argc, char **argv);
int command_metrics(int argc, char **argv);
int command_why(int argc, char **argv);
int command_slow(int argc, char **argv);
int command_record(int argc, char **argv);
int command_timeline(int argc, char **argv);

#endif
