/* Standard output and errors, as every subcommand uses them. */
#ifndef XTC_TOOLS_XTC_TEXT_OUTPUT_H
#define XTC_TOOLS_XTC_TEXT_OUTPUT_H

#include <stdbool.h>

/* First in main(): takes the character set from the environment, and ignores SIGPIPE. */
void output_begin(void);

/* Last in main(): flushes. False, after a message, if a write failed and a reader is still there.
 */
bool output_end(void);

/*
 * Writes "xtc: ", the message and a newline to stderr, and returns `exit_code`. It escapes all but
 * the newlines of the message, so the arguments may be users' text.
 */
int complain(int exit_code, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
