/*
 * PostgreSQL, through libpq. Link with xtc-pq.
 *
 * Each call takes the place of the libpq call that it is named after, with the same arguments and
 * results, and parks its caller where that would block. The calls of libpq that never block, such
 * as PQsendQuery(), PQgetvalue(), PQclear() and PQfinish(), are used as ever. A connection serves
 * one caller at a time, and is left in libpq's non-blocking mode.
 *
 * Use a deadline (<xtc_deadline.h>) as the timeout. A call that fails, or whose result is an error,
 * also sets the last error. xtc_last_code() tells a deadline or a cancel from a failure of the
 * connection or the statement, which is XTC_E_IO. The last error leaves out what the server quotes;
 * PQerrorMessage() has it all.
 *
 * If a call is cancelled or passes its deadline while a statement is running, it returns at once,
 * and the connection becomes CONNECTION_BAD. A thread then cancels the statement on the server,
 * which rolls back an open transaction. As ever, a statement that was about to finish may still
 * commit. exit() waits up to a second for such cancels.
 */
#ifndef XTC_PQ_H
#define XTC_PQ_H

#include <libpq-fe.h>
#include <xtc_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * PQconnectdb() and PQconnectdbParams(). Check the result with PQstatus(), and release it with
 * PQfinish() in any case. It is NULL after a deadline, a cancel or the last host's connect_timeout,
 * which is XTC_E_AGAIN. The server's notices go to the log (<xtc_log.h>) instead of stderr.
 */
XTC_API PGconn *xtc_pq_connect(const char *conninfo);
XTC_API PGconn *xtc_pq_connect_params(const char *const *keywords, const char *const *values,
                                      int expand_dbname);

/* Each returns NULL after a deadline or a cancel, or if the command could not be sent. */
XTC_API PGresult *xtc_pq_exec(PGconn *conn, const char *command);
XTC_API PGresult *xtc_pq_exec_params(PGconn *conn, const char *command, int n_params,
                                     const Oid *types, const char *const *values,
                                     const int *lengths, const int *formats, int result_format);
XTC_API PGresult *xtc_pq_prepare(PGconn *conn, const char *name, const char *command, int n_params,
                                 const Oid *types);
XTC_API PGresult *xtc_pq_exec_prepared(PGconn *conn, const char *name, int n_params,
                                       const char *const *values, const int *lengths,
                                       const int *formats, int result_format);

/* ---- For pipelines, single rows, COPY and LISTEN. These return XTC_OK or an error. ---- */

/*
 * Sends what is queued, and waits for the next result of PQgetResult(). `*result` is NULL when the
 * command has no more, and after a failure. A result that is an error counts as a success here.
 */
XTC_API int xtc_pq_get_result(PGconn *conn, PGresult **result);

/* Sends what is queued. Call it now and then during a COPY, or libpq queues without a limit. */
XTC_API int xtc_pq_flush(PGconn *conn);

/*
 * Waits for more from the server, and reads it. Call it when PQnotifies() has nothing, or
 * PQgetCopyData() returns 0. A deadline or a cancel leaves an idle connection usable.
 */
XTC_API int xtc_pq_consume_input(PGconn *conn);

/*
 * Options for xtc_pool_create(), whose items are each a `PGconn *`. `conninfo` is not copied. The
 * pool replaces a connection that has failed, that the server has closed, or that is inside a
 * statement or a transaction, so one may be put back after any failure. Until the next get such a
 * transaction keeps its locks, which a discard would release at once.
 */
XTC_API xtc_pool_opts_t xtc_pq_pool_opts(const char *conninfo);

#ifdef __cplusplus
}
#endif

#endif
