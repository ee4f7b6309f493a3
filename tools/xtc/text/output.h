/* Standard output and errors, as every subcommand uses them. */
#ifndef XTC_TOOLS_XTC_TEXT_OUTPUT_H
#define XTC_TOOLS_XTC_TEXT_OUTPUT_H

#include <stdbool.h>

/*
 * Call this first in main(). It takes the character set from the environment, and ignores SIGPIPE.
 */
void output_begin(void);

/*
 * Call this last in main(), to flush stdout. If a write has failed, it prints a message and returns
 * false, unless the cause is that the reader has gone away.
 */
bool output_end(void);

/*
 * Writes "xtc: ", the message and a newline to stderr, and returns `exit_code`. It escapes all but
 * the newlines of the message, so the arguments may be users' text.
 */
int complain(int exit_code, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
