/* Reading the log back at a start. */
#ifndef KV_RECOVER_H
#define KV_RECOVER_H

#include "docs/examples/kv/log.h"

/*
 * Replays the open log into its store, and sets `log->end` to the end of the last whole record, or
 * to 0 if even the file's header is unfinished. A torn tail is copied to a file of its own, so that
 * the caller may cut it off. The log is not changed. False, once it has reported why, if the log
 * cannot be read or is damaged.
 */
bool kv_recover(struct kv_log *log);

/* Reports a log that has `size` bytes now, if the last clean stop left more. */
void kv_report_if_shrunk(const struct kv_log *log, int64_t size);

#endif
