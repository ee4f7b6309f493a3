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
    int new_fd;         /* another file that is open for the moment, as in a compaction */
    int64_t end;        /* of the last record */
    int64_t last_start; /* of the last record with changes at a start; `end` if the file is new */
    int64_t zeroed_end; /* the file may go on in zeros up to here */
    int64_t retry_end;  /* after a failed compaction, the next waits until `end` is here */
    int64_t check_end;  /* the disk's free room is looked at again when `end` is here */
    int64_t stop_size;  /* the size that the last run left at a clean stop, or -1 */
    bool is_sealed;     /* the last record is an empty one */
    bool lacks_room;    /* the disk has been full, or nearly, since the last compaction */
    bool is_in_doubt;   /* the disk may not hold what was written, so nothing may be appended */
    struct kv_buffer record;
    char path[PATH_MAX], new_path[PATH_MAX], size_path[PATH_MAX];
};

/* Fills the empty `store` from the log, or makes a log. False once it has reported why not. */
bool kv_log_open(struct kv_log *log, const struct kv_config *config, struct kv_store *store);

/* For a repair: opens the log without reading it, and later writes the store in its place. */
bool kv_log_open_to_repair(struct kv_log *log, const struct kv_config *config,
                           struct kv_store *store);
bool kv_log_replace(struct kv_log *log);

/* Appends `changes` as one record. Returns 0, or an errno if they are not in the log. */
int kv_log_append(struct kv_log *log, const struct kv_table *changes);

/*
 * Rewrites the log from the store, if it has grown well past that or the disk lacks room. A failure
 * is only reported.
 */
void kv_log_compact_if_due(struct kv_log *log);

/* Leaves an open log sealed, synced and without its zeros. False once it has reported why not. */
bool kv_log_finish(struct kv_log *log);

/* For any log that was given to one of the calls that open it. */
void kv_log_close(struct kv_log *log);

#endif
