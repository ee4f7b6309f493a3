/* Reading the log back at a start. */
#ifndef KV_RECOVER_H
#define KV_RECOVER_H

#include "docs/examples/kv/log.h"

/*
 * Replays the open log into its store, and sets `log->end` to the end of the last whole record, or
 * to 0 if even the file's header is unfinished; `log->last_start` is where that record begins, or
 * 0. It changes no file. False, once it has reported why, if the log cannot be read or if what
 * follows `log->end` is more than a torn tail.
 */
bool kv_recover(struct kv_log *log);

#endif
