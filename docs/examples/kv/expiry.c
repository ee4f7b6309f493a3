#include "docs/examples/kv/expiry.h"

#include <xtc.h>

void kv_expiry_reserve(struct kv_expiry *expiry, size_t extra) {
    if (expiry->count + extra > expiry->cap) {
        size_t cap = 2 * expiry->count + extra;

        expiry->heap = kv_or_crash(xtc_realloc(expiry->heap, cap * sizeof *expiry->heap));
        expiry->cap = cap;
    }
}

static void put(struct kv_expiry *expiry, size_t index, struct kv_entry *entry) {
    expiry->heap[index] = entry;
    entry->heap_index = index;
}

/* Moves a hole up or down until `entry` belongs in it. */
static void fill_hole(struct kv_expiry *expiry, size_t hole, struct kv_entry *entry) {
    struct kv_entry **heap = expiry->heap;

    while (hole > 0 && heap[(hole - 1) / 2]->deadline_ms > entry->deadline_ms) {
        put(expiry, hole, heap[(hole - 1) / 2]);
        hole = (hole - 1) / 2;
    }
    for (size_t child; (child = 2 * hole + 1) < expiry->count; hole = child) {
        if (child + 1 < expiry->count && heap[child + 1]->deadline_ms < heap[child]->deadline_ms) {
            child++;
        }
        if (heap[child]->deadline_ms >= entry->deadline_ms) {
            break;
        }
        put(expiry, hole, heap[child]);
    }
    put(expiry, hole, entry);
}

void kv_expiry_add(struct kv_expiry *expiry, struct kv_entry *entry) {
    fill_hole(expiry, expiry->count++, entry);
}

void kv_expiry_remove(struct kv_expiry *expiry, const struct kv_entry *entry) {
    struct kv_entry *last = expiry->heap[--expiry->count];

    if (last != entry) {
        fill_hole(expiry, entry->heap_index, last);
    }
}

static bool is_due(const struct kv_expiry *expiry, size_t index, int64_t now_ms) {
    return index < expiry->count && !kv_entry_is_live(expiry->heap[index], now_ms);
}

struct kv_entry *kv_expiry_due(const struct kv_expiry *expiry, int64_t now_ms) {
    return is_due(expiry, 0, now_ms) ? expiry->heap[0] : NULL;
}

static size_t count_due_below(const struct kv_expiry *expiry, size_t index, int64_t now_ms) {
    if (!is_due(expiry, index, now_ms)) {
        return 0;
    }
    return 1 + count_due_below(expiry, 2 * index + 1, now_ms) +
           count_due_below(expiry, 2 * index + 2, now_ms);
}

size_t kv_expiry_count_due(const struct kv_expiry *expiry, int64_t now_ms) {
    return count_due_below(expiry, 0, now_ms);
}

void kv_expiry_clear(struct kv_expiry *expiry) {
    xtc_free(expiry->heap);
    *expiry = (struct kv_expiry){0};
}
