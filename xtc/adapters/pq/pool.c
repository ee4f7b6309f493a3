/* A pool of PostgreSQL connections. */
#include <poll.h>

#include "xtc/adapters/pq/pq.h"

enum { POOL_READS_MAX = 4 };

static int pool_open(void *conninfo, void **item) {
    PGconn *conn = xtc_pq_connect(conninfo);

    if (PQstatus(conn) != CONNECTION_OK) {
        PQfinish(conn);
        return xtc_last_code();
    }
    *item = conn;
    return XTC_OK;
}

/* A server that ends a session says why and then closes, so that takes more than one read to see.
 */
static int pool_is_usable(void *conninfo, void *item) {
    PGconn *conn = item;

    (void)conninfo;
    if (PQtransactionStatus(conn) != PQTRANS_IDLE || PQpipelineStatus(conn) != PQ_PIPELINE_OFF) {
        return 0;
    }
    for (int i = 0; i < POOL_READS_MAX; i++) {
        if (poll(&(struct pollfd){.fd = PQsocket(conn), .events = POLLIN}, 1, 0) == 0) {
            return 1;
        }
        if (PQconsumeInput(conn) != 1) {
            break;
        }
    }
    return 0;
}

static void pool_close(void *conninfo, void *item) {
    (void)conninfo;
    xtc__pq_abandon(item);
    PQfinish(item);
}

xtc_pool_opts_t xtc_pq_pool_opts(const char *conninfo) {
    return (xtc_pool_opts_t){.name = "PostgreSQL connections",
                             .open = pool_open,
                             .is_usable = pool_is_usable,
                             .close = pool_close,
                             .user = (void *)(uintptr_t)conninfo};
}
