/*
 * The transport under client.h. It finds a program's socket, checks that the socket really is that
 * program's, sends requests and reads frames.
 */
#ifndef XTC_TOOLS_XTC_CONNECTION_H
#define XTC_TOOLS_XTC_CONNECTION_H

#include "inspect/admin/wire.h"

struct connection {
    int fd;
    int timeout_ms;
    char who[160]; /* names the program in messages */
    size_t start, end;
    uint8_t buffer[8 * XTC__WIRE_BODY_MAX];
};

/*
 * Each function that returns an int returns an exit code. After a failure, connection_error() has a
 * message for the user.
 */
int connection_open(struct connection *connection, const char *target);
int connection_ask(struct connection *connection, enum xtc__wire_op op, uint64_t first,
                   uint64_t second);

/* Reads the next frame. `*body` points into the buffer, and is valid until the next call. */
int connection_read(struct connection *connection, int *type, struct xtc__wire *body);

int connection_fail(int exit_code, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *connection_error(void);

#endif
