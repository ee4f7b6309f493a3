/*
 * Refusing work before memory runs out. Writes may fill half of the memory cap, clients three
 * quarters and deletions seven eighths, so a full store can still be read and emptied. The rest is
 * for what the writer needs to log and commit the writes that it has taken on.
 */
#ifndef KV_ROOM_H
#define KV_ROOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KV_NO_ROOM "OOM command not allowed when used memory > 'maxmemory'."

/* A client that has been let in may have buffers of this size without asking. */
enum { KV_SMALL_BYTES = 4096 };

/* Sets the runtime's cap. Call it before the server starts, or never, for no limit. */
void kv_room_set(int64_t cap_bytes);

bool kv_room_for_write(size_t bytes);
bool kv_room_for_client(size_t bytes);
bool kv_room_for_delete(size_t bytes);

#endif
