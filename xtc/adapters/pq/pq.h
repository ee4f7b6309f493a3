#ifndef XTC_ADAPTERS_PQ_PQ_H
#define XTC_ADAPTERS_PQ_PQ_H

#include <xtc_pq.h>

#include "xtc/adapters/common.h"

/* Sets the last error from the first line of a message of libpq's. Later lines quote the query. */
static inline int xtc__pq_fail(const char *call, const char *message) {
    return xtc_set_last_error(XTC_E_IO, 0, call, "%.*s", (int)strcspn(message, "\n"), message);
}

/*
 * If a statement is running, this has it cancelled on the server, and makes the connection
 * CONNECTION_BAD. It does not wait, and keeps the last error.
 */
void xtc__pq_abandon(PGconn *conn);

#endif
