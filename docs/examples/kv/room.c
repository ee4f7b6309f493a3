#include "docs/examples/kv/room.h"

#include <xtc.h>

/* A stack counts against the cap in full, and kv needs far less than the default. */
enum { CAPPED_STACK_BYTES = 64 << 10 };

static int64_t cap;

void kv_room_set(int64_t cap_bytes) {
    cap = cap_bytes;
    xtc_mem_set_cap(cap_bytes);
    xtc_set_stack_size(cap_bytes != 0 ? CAPPED_STACK_BYTES : 0);
}

bool kv_room_for_write(size_t bytes) {
    return cap == 0 || xtc_mem_used() + (int64_t)bytes <= cap / 2;
}

bool kv_room_for_client(size_t bytes) {
    return cap == 0 || xtc_mem_used() + (int64_t)bytes <= cap / 4 * 3;
}

bool kv_room_for_delete(size_t bytes) {
    return cap == 0 || xtc_mem_used() + (int64_t)bytes <= cap / 8 * 7;
}
