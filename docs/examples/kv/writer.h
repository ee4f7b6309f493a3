/* The process that owns the log and makes every change to the store. */
#ifndef KV_WRITER_H
#define KV_WRITER_H

#include "docs/examples/kv/commands.h"
#include "docs/examples/kv/log.h"

/* The state of a server with kv_writer_callbacks. Set the first two fields, and zero the rest. */
struct kv_writer {
    const struct kv_config *config;
    struct kv_store *store;
    xtc_pid_t pid; /* changes only while there are no connections */
    struct kv_log log;
    struct kv_txn txn;      /* the changes of the group */
    struct kv_buffer group; /* the batches that wait for the next commit */
    xtc_timer_t *tick;      /* NULL unless one is on its way */
    bool is_refusing;       /* the last commit failed */
    bool has_failed;        /* the log could not be opened, or synced at the stop */
};

extern const xtc_svr_callbacks_t kv_writer_callbacks;

/*
 * Has the writer run a batch, as kv_run_all() does, and waits until the replies may be sent. If it
 * fails, the writer has crashed, and they may not.
 */
int kv_writer_run(const struct kv_writer *writer, struct kv_batch *batch);

#endif
