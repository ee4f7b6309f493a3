/* The write-ahead log. One process uses it, and holds kills off while it does. */
#ifndef KV_LOG_H
#define KV_LOG_H

#include <limits.h>

#include "docs/examples/kv/config.h"
#include "docs/examples/kv/store.h"

struct kv_log {
    const struct kv_config *config;
    struct kv_store *store;
    int fd;
    int new_fd;         /* the file that a compaction is writing */
    int64_t end;        /* of the last record */
    int64_t last_start; /* of that record as a start found it, or `end` if the file is new */
    int64_t zeroed_end; /* the file may go on in zeros up to here */
    int64_t retry_end;  /* after a failed compaction, the next waits until `end` is here */
    bool is_in_doubt;   /* the disk may not hold what was written, so nothing may be appended */
    struct kv_buffer record;
    char path[PATH_MAX], new_path[PATH_MAX];
};

/* Fills the empty `store` from the log, or makes a log. False once it has reported why not. */
bool kv_log_open(struct kv_log *log, const struct kv_config *config, struct kv_store *store);

/* Appends `changes` as one record. Returns 0, or an errno if they are not in the log. */
int kv_log_append(struct kv_log *log, const struct kv_table *changes);

/* Rewrites the log from the store, if it has grown well past that. A failure is only reported. */
void kv_log_compact_if_due(struct kv_log *log);

/* Leaves an open log synced, and without its zeros. False once it has reported why not. */
bool kv_log_finish(struct kv_log *log);

/* For any log that was given to kv_log_open(). */
void kv_log_close(struct kv_log *log);

#endif
