/*
 * Connecting to PostgreSQL.
 *
 * Even libpq's non-blocking connect may resolve a name, read files, or hash a password for
 * milliseconds. So each of its steps runs on the blocking pool, and only the waits for the socket
 * between them are the caller's. A silent server then holds no thread.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <xtc_blocking.h>
#include <xtc_log.h>

#include "xtc/adapters/openssl_exit.h"
#include "xtc/adapters/pq/hosts.h"
#include "xtc/adapters/pq/pq.h"

static const char connect_label[] = "a PostgreSQL connection";

/* It is on the heap, and belongs to the pool if its caller gives up during a step. */
struct attempt {
    struct xtc__pq_params params;
    bool is_conninfo; /* the one value is a whole connection string */
    PGconn *conn;
    PostgresPollingStatusType status;
    bool has_timed_out; /* in the latest wait */
    int64_t timeout_ns; /* connect_timeout, which PQconnectPoll() leaves to its caller */
};

static void attempt_free(void *arg) {
    struct attempt *attempt = arg;

    PQfinish(attempt->conn);
    xtc__pq_params_free(&attempt->params);
    free(attempt);
}

/* libpq's default would write to stderr, which may block. Later lines quote the query. */
static void attempt_log_notice(void *unused, const char *message) {
    (void)unused;
    xtc_log(XTC_LOG_INFO, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

/* ---- The steps, which run on the pool ---- */

static int attempt_start(void *arg) {
    struct attempt *attempt = arg;

    PQfinish(attempt->conn);
    attempt->conn = attempt->is_conninfo
                        ? PQconnectStart(attempt->params.values[0])
                        : PQconnectStartParams((const char *const *)attempt->params.keywords,
                                               (const char *const *)attempt->params.values,
                                               attempt->params.expands_dbname);
    attempt->is_conninfo = false; /* a later start has the parameters of this connection */
    attempt->status =
        PQstatus(attempt->conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    if (attempt->status != PGRES_POLLING_FAILED) {
        (void)PQsetNoticeProcessor(attempt->conn, attempt_log_notice, NULL);
        attempt->timeout_ns = xtc__pq_connect_timeout(attempt->conn);
    }
    return 0;
}

static int attempt_poll(void *arg) {
    struct attempt *attempt = arg;

    attempt->status = PQconnectPoll(attempt->conn);
    return 0;
}

/* ---- The caller's part. Where one of these fails, the attempt has been freed. ---- */

static int attempt_step(const char *call, struct attempt *attempt, xtc_blocking_fn step) {
    const char *earlier_label = xtc_wait_label(connect_label);
    int rc = xtc_blocking_call(step, attempt, attempt_free, NULL, XTC_FOREVER);

    (void)xtc_wait_label(earlier_label);
    return rc == XTC_OK ? rc : xtc__adapter_blame(call);
}

/*
 * Goes on after a host's connect_timeout, which libpq has no call for. If an address has not
 * answered at all, a shutdown makes libpq try the next. A host that has accepted and is silent is
 * taken off the list for a new start. Returns the step that does this, or NULL if no host is left.
 */
static xtc_blocking_fn attempt_skip_host(struct attempt *attempt) {
    if (PQstatus(attempt->conn) == CONNECTION_STARTED &&
        shutdown(PQsocket(attempt->conn), SHUT_RDWR) == 0) {
        return attempt_poll;
    }
    return xtc__pq_params_without_host(&attempt->params, attempt->conn) ? attempt_start : NULL;
}

static int attempt_fail_late(const char *call, const struct attempt *attempt) {
    (void)xtc_set_last_error(XTC_E_AGAIN, 0, call, "connect_timeout expired for %s, port %s",
                             PQhost(attempt->conn), PQport(attempt->conn));
    return XTC_E_AGAIN;
}

/* Waits for the socket, and sets `*step` to the next one. */
static int attempt_await(const char *call, struct attempt *attempt, int64_t began_ns,
                         xtc_blocking_fn *step) {
    struct xtc__adapter_guard guard = xtc__adapter_guard(attempt_free, attempt);
    int64_t left_ns = attempt->timeout_ns - (xtc_clock_mono() - began_ns);
    int rc = xtc__adapter_wait(call, connect_label, PQsocket(attempt->conn),
                               attempt->status == PGRES_POLLING_READING ? XTC_IO_READABLE
                                                                        : XTC_IO_WRITABLE,
                               attempt->timeout_ns == 0 ? XTC_FOREVER
                               : left_ns > 0            ? left_ns
                                                        : 0,
                               NULL);

    attempt->has_timed_out = rc == XTC_E_AGAIN;
    *step = attempt->has_timed_out ? attempt_skip_host(attempt) : attempt_poll;
    if (attempt->has_timed_out) {
        rc = *step != NULL ? XTC_OK : attempt_fail_late(call, attempt);
    }
    xtc__adapter_unguard(&guard, rc != XTC_OK);
    return rc;
}

static int attempt_run(const char *call, struct attempt *attempt) {
    xtc_blocking_fn step = attempt_start;
    int64_t began_ns = 0;
    int rc;

    while ((rc = attempt_step(call, attempt, step)) == XTC_OK &&
           attempt->status != PGRES_POLLING_OK && attempt->status != PGRES_POLLING_FAILED) {
        if (step == attempt_start || PQstatus(attempt->conn) == CONNECTION_STARTED) {
            began_ns = xtc_clock_mono(); /* the timeout is for each address */
        }
        if ((rc = attempt_await(call, attempt, began_ns, &step)) != XTC_OK) {
            break;
        }
    }
    if (rc == XTC_OK && attempt->status == PGRES_POLLING_FAILED && attempt->has_timed_out &&
        step == attempt_poll) { /* libpq has failed only because of the shutdown */
        rc = attempt_fail_late(call, attempt);
        attempt_free(attempt);
    }
    return rc;
}

static PGconn *connect_with(const char *call, const char *const *keywords,
                            const char *const *values, int expand_dbname, bool is_conninfo) {
    struct attempt *attempt = calloc(1, sizeof *attempt);
    PGconn *conn;

    if (attempt == NULL ||
        !xtc__pq_params_copy(&attempt->params, keywords, values, expand_dbname)) {
        free(attempt);
        (void)xtc_set_last_error(XTC_E_NOMEM, 0, call, "out of memory");
        return NULL;
    }
    attempt->is_conninfo = is_conninfo;
    if (attempt_run(call, attempt) != XTC_OK) {
        return NULL;
    }
    conn = attempt->conn;
    attempt->conn = NULL;
    attempt_free(attempt);
    if (conn == NULL) {
        (void)xtc_set_last_error(XTC_E_NOMEM, 0, call, "out of memory");
    } else if (PQstatus(conn) != CONNECTION_OK && PQhost(conn)[0] == '\0') {
        /* libpq's message quotes what it could not parse, which may be the password. */
        (void)xtc_set_last_error(XTC_E_INVAL, 0, call,
                                 "the parameters are malformed; PQerrorMessage() says how");
    } else if (PQstatus(conn) != CONNECTION_OK || PQsetnonblocking(conn, 1) != 0) {
        (void)xtc__pq_fail(call, PQerrorMessage(conn));
    }
    return conn;
}

PGconn *xtc_pq_connect(const char *conninfo) {
    return connect_with(__func__, (const char *const[]){"dbname", NULL},
                        (const char *const[]){conninfo != NULL ? conninfo : "", NULL}, 0, true);
}

PGconn *xtc_pq_connect_params(const char *const *keywords, const char *const *values,
                              int expand_dbname) {
    if (keywords == NULL || values == NULL) {
        (void)xtc_set_last_error(XTC_E_INVAL, 0, __func__, "the keywords or the values are NULL");
        return NULL;
    }
    return connect_with(__func__, keywords, values, expand_dbname, false);
}
