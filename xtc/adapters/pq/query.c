/* Statements and their results, through libpq's asynchronous calls. */
#include <openssl/ssl.h>

#include "xtc/adapters/openssl_exit.h"
#include "xtc/adapters/pq/pq.h"

struct query {
    const char *call;
    PGconn *conn;
    PGresult *result; /* the one to return, so far */
};

static void query_abandon(void *arg) {
    struct query *query = arg;

    PQclear(query->result);
    query->result = NULL;
    xtc__pq_abandon(query->conn);
}

static int query_fail(const struct query *query) {
    return xtc__pq_fail(query->call, PQerrorMessage(query->conn));
}

/* libpq may read only a part of a TLS record. The socket then does not show that there is more. */
static bool query_has_decrypted_input(PGconn *conn) {
    const SSL *ssl = PQsslStruct(conn, "OpenSSL");

    return ssl != NULL && SSL_pending(ssl) > 0;
}

/* Waits for input, and with `or_room` for room too. It reads whatever has come. */
static int query_await(const struct query *query, bool or_room) {
    uint32_t ready = XTC_IO_READABLE;
    int rc = XTC_OK;

    if (PQsocket(query->conn) < 0) {
        return xtc__pq_fail(query->call, "the connection is closed");
    }
    if (!query_has_decrypted_input(query->conn)) {
        rc = xtc__adapter_wait(query->call, "a PostgreSQL reply", PQsocket(query->conn),
                               XTC_IO_READABLE | (or_room ? XTC_IO_WRITABLE : 0), XTC_FOREVER,
                               &ready);
    }
    return rc == XTC_OK && ready != XTC_IO_WRITABLE && PQconsumeInput(query->conn) != 1
               ? query_fail(query)
               : rc;
}

/* The server may be stuck sending to us, and read no more until we do. */
static int query_flush(struct query *query) {
    int rc = XTC_OK;
    int status = 0;

    while (rc == XTC_OK && (status = PQflush(query->conn)) == 1) {
        rc = query_await(query, true);
    }
    return status < 0 ? query_fail(query) : rc;
}

/* A lost connection is no failure here, since PQgetResult() then has the reason as a result. */
static int query_next(struct query *query, PGresult **result) {
    int rc = query_flush(query);

    while (rc == XTC_OK && PQisBusy(query->conn)) {
        rc = query_await(query, false);
    }
    rc = rc == XTC_E_IO && PQstatus(query->conn) == CONNECTION_BAD ? XTC_OK : rc;
    *result = rc == XTC_OK ? PQgetResult(query->conn) : NULL;
    return rc;
}

static int query_get_next(struct query *query) {
    return query_next(query, &query->result);
}

/* As PQexec() does, it keeps the last result, and stops at a COPY or a lost connection. */
static int query_get_last(struct query *query) {
    for (;;) {
        PGresult *next = NULL;
        int rc = query_next(query, &next);
        ExecStatusType status = PQresultStatus(next);

        if (next == NULL) {
            return rc;
        }
        PQclear(query->result);
        query->result = next;
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH ||
            PQstatus(query->conn) == CONNECTION_BAD) {
            return XTC_OK;
        }
    }
}

static int query_consume(struct query *query) {
    int status = PQflush(query->conn);

    return status < 0 ? query_fail(query) : query_await(query, status == 1);
}

/* ---- The calls ---- */

static int query_run(struct query *query, int (*step)(struct query *)) {
    struct xtc__adapter_guard guard;
    int rc;

    if (query->conn == NULL) {
        return xtc_set_last_error(XTC_E_INVAL, 0, query->call, "the connection is NULL");
    }
    (void)PQsetnonblocking(query->conn, 1); /* it fails only if the connection has */
    guard = xtc__adapter_guard(query_abandon, query);
    rc = xtc__adapter_checkpoint(query->call);
    rc = rc == XTC_OK ? step(query) : rc;
    xtc__adapter_unguard(&guard, rc != XTC_OK);
    return rc;
}

int xtc_pq_get_result(PGconn *conn, PGresult **result) {
    struct query query = {__func__, conn, NULL};
    int rc;

    if (result == NULL) {
        return xtc_set_last_error(XTC_E_INVAL, 0, __func__, "the output is NULL");
    }
    rc = query_run(&query, query_get_next);
    *result = query.result;
    return rc;
}

int xtc_pq_flush(PGconn *conn) {
    return query_run(&(struct query){__func__, conn, NULL}, query_flush);
}

int xtc_pq_consume_input(PGconn *conn) {
    return query_run(&(struct query){__func__, conn, NULL}, query_consume);
}

/* Whether a command may be sent. After a deadline or a cancel, none is. */
static bool query_may_send(const char *call, PGconn *conn) {
    if (conn == NULL || PQpipelineStatus(conn) != PQ_PIPELINE_OFF) {
        (void)xtc_set_last_error(XTC_E_INVAL, 0, call, "the connection is %s",
                                 conn == NULL ? "NULL" : "in pipeline mode");
        return false;
    }
    (void)PQsetnonblocking(conn, 1);
    if (PQtransactionStatus(conn) == PQTRANS_ACTIVE) { /* PQexec() also discards unread results */
        struct query earlier = {call, conn, NULL};

        if (query_run(&earlier, query_get_last) != XTC_OK) {
            return false;
        }
        PQclear(earlier.result);
    }
    return xtc__adapter_checkpoint(call) == XTC_OK;
}

/* A server's message may quote the query or its values. The last error leaves that part out. */
static void query_fail_with_result(const struct query *query) {
    const char *state = PQresultErrorField(query->result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(query->result, PG_DIAG_MESSAGE_PRIMARY);
    const char *last_quote = message != NULL ? strrchr(message, '"') : NULL;

    if (state == NULL || message == NULL) {
        (void)query_fail(query);
    } else {
        (void)xtc_set_last_error(XTC_E_IO, 0, query->call, "%.*s%s%s (SQLSTATE %s)",
                                 (int)strcspn(message, "\""), message,
                                 last_quote != NULL ? "\"..." : "",
                                 last_quote != NULL ? last_quote : "", state);
    }
}

/* `was_sent` is the result of one of the PQsend calls. */
static PGresult *query_finish(const char *call, PGconn *conn, int was_sent) {
    struct query query = {call, conn, NULL};
    ExecStatusType status;

    if ((was_sent ? query_run(&query, query_get_last) : query_fail(&query)) != XTC_OK) {
        return NULL;
    }
    status = PQresultStatus(query.result);
    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
        query_fail_with_result(&query);
    }
    return query.result;
}

PGresult *xtc_pq_exec(PGconn *conn, const char *command) {
    return query_may_send(__func__, conn) ? query_finish(__func__, conn, PQsendQuery(conn, command))
                                          : NULL;
}

PGresult *xtc_pq_exec_params(PGconn *conn, const char *command, int n_params, const Oid *types,
                             const char *const *values, const int *lengths, const int *formats,
                             int result_format) {
    return query_may_send(__func__, conn)
               ? query_finish(__func__, conn,
                              PQsendQueryParams(conn, command, n_params, types, values, lengths,
                                                formats, result_format))
               : NULL;
}

PGresult *xtc_pq_prepare(PGconn *conn, const char *name, const char *command, int n_params,
                         const Oid *types) {
    return query_may_send(__func__, conn)
               ? query_finish(__func__, conn, PQsendPrepare(conn, name, command, n_params, types))
               : NULL;
}

PGresult *xtc_pq_exec_prepared(PGconn *conn, const char *name, int n_params,
                               const char *const *values, const int *lengths, const int *formats,
                               int result_format) {
    return query_may_send(__func__, conn)
               ? query_finish(__func__, conn,
                              PQsendQueryPrepared(conn, name, n_params, values, lengths, formats,
                                                  result_format))
               : NULL;
}
