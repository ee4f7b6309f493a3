/* A connection's parameters, and its list of hosts. */
#ifndef XTC_ADAPTERS_PQ_HOSTS_H
#define XTC_ADAPTERS_PQ_HOSTS_H

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy of the arguments of PQconnectStartParams(). */
struct xtc__pq_params {
    char **keywords, **values;
    int expands_dbname;
};

/* Returns false if there is no memory, and there is then nothing to free. */
bool xtc__pq_params_copy(struct xtc__pq_params *params, const char *const *keywords,
                         const char *const *values, int expands_dbname);
void xtc__pq_params_free(struct xtc__pq_params *params);

/* Replaces them with those of `conn`, less its present host. False if it has no other. */
bool xtc__pq_params_without_host(struct xtc__pq_params *params, PGconn *conn);

/* Returns 0 if there is none. */
int64_t xtc__pq_connect_timeout(PGconn *conn);

#endif
