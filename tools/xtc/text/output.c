#include "tools/xtc/text/output.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/xtc/text/escape.h"

#define MESSAGE_MAX 2048

void output_begin(void) {
    /* Not LC_ALL: a decimal comma would break the JSON. */
    (void)setlocale(LC_CTYPE, "");
    (void)signal(SIGPIPE, SIG_IGN);
}

/* The errno of a write that failed earlier is lost by now, so this asks the descriptor. */
static bool reader_has_gone(void) {
    struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};

    return poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP)) != 0;
}

bool output_end(void) {
    int error = fflush(stdout) != 0 ? errno : 0;

    if (!ferror(stdout) || error == EPIPE || reader_has_gone()) {
        return true;
    }
    (void)complain(0, "cannot write the output: %s", strerror(error != 0 ? error : EIO));
    return false;
}

int complain(int exit_code, const char *format, ...) {
    char message[MESSAGE_MAX];
    char escaped[ESCAPED_SIZE(MESSAGE_MAX)];
    char *rest = message;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("xtc: ", stderr);
    while (rest != NULL) {
        fprintf(stderr, "%s\n", text_escape(escaped, sizeof escaped, strsep(&rest, "\n")));
    }
    return exit_code;
}
