/* The bytes of a connection: finding and trusting a socket, sending requests and reading frames. */
#ifndef XTC_TOOLS_XTC_CONNECTION_H
#define XTC_TOOLS_XTC_CONNECTION_H

#include "inspect/admin/wire.h"

struct connection {
    int fd;
    int patience_ms;
    char who[160]; /* for messages */
    size_t start, end;
    uint8_t buffer[8 * XTC__WIRE_BODY_MAX];
};

/* Each that returns an int returns an exit code, and leaves a sentence in connection_error(). */
int connection_open(struct connection *connection, const char *target);
int connection_ask(struct connection *connection, enum xtc__wire_op op, uint64_t first,
                   uint64_t second);

/* `*body` lasts until the next call. */
int connection_read(struct connection *connection, int *type, struct xtc__wire *body);

int connection_fail(int exit_code, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *connection_error(void);

#endif
