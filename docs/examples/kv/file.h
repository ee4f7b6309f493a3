/* Small helpers over libxtc's file calls. Those that can fail return 0 or an errno. */
#ifndef KV_FILE_H
#define KV_FILE_H

#include <stddef.h>
#include <stdint.h>

/* For the result of a call that returns an XTC_E_ code. */
int kv_errno_of(int rc);

int kv_write_all(int fd, const char *data, size_t len, int64_t offset);

/* Closes `*fd`, unless it is -1, and sets it to -1. */
void kv_close_file(int *fd);

#endif
