#include "inspect/history/depth.h"

#include "inspect/history/store.h"
#include "inspect/who.h"
#include "platforms/os/usage.h"

enum {
    DEPTH_TOP_ALIGNMENT = 4096,  /* a fiber's record lies within this of its stack's top */
    DEPTH_SCAN_BYTES = 64 << 10, /* how much of the deep end is searched for code addresses */
};

/* The share of its size that the deepest stack has used, in 1,024ths. It is atomic. */
static uint64_t depth_record;

struct depth_stack {
    uintptr_t bottom, top, entry;
};

/* Returns the bounds of a task's stack, which are 0 if it has none. It may end at any moment. */
__attribute__((no_sanitize("thread"), noinline)) static struct depth_stack
depth_find(const volatile struct xtc__task *task, uint64_t id) {
    uintptr_t top =
        ((uintptr_t)task->fiber + DEPTH_TOP_ALIGNMENT - 1) & -(uintptr_t)DEPTH_TOP_ALIGNMENT;
    struct depth_stack stack = {top - xtc__stack_bytes(task->stack_class), top,
                                (uintptr_t)task->fn.proc};

    return top != 0 && task->id == id ? stack : (struct depth_stack){0};
}

/* Collects the words from `lowest` up that may be code addresses. Returns where its use begins; or
 * the top if all that is blank, as when mlockall() has made the pages resident. */
__attribute__((no_sanitize("address", "thread"), noinline)) static uintptr_t
depth_scan(struct depth_stack stack, uintptr_t lowest, struct xtc__chain *out) {
    uintptr_t end = stack.top - lowest < DEPTH_SCAN_BYTES ? stack.top : lowest + DEPTH_SCAN_BYTES;
    uintptr_t first_used = stack.top;

    for (uintptr_t at = lowest; at < end && out->count < XTC_STACK_FRAMES_MAX; at += sizeof at) {
        uintptr_t word = *(const volatile uintptr_t *)at;
        bool is_new =
            word > UINT16_MAX && word >> 48 == 0 && (word < stack.bottom || word > stack.top);

        first_used = word != 0 && at < first_used ? at : first_used;
        for (int i = 0; i < out->count && is_new; i++) {
            is_new = out->at[i] != word - 1;
        }
        if (is_new) {
            out->at[out->count++] = word - 1;
        }
    }
    return first_used;
}

/* The stack stays mapped even if its fiber ends meanwhile. */
XTC_COLD static void depth_note_record(const struct xtc__task *task, uint64_t id,
                                       uintptr_t lowest) {
    struct xtc__deep_stack deep = {.who.pid = id, .seen_ns = xtc__real_seam.clock_mono()};
    struct depth_stack stack;

    stack = depth_find(task, id);
    if (lowest >= stack.bottom && lowest < stack.top) {
        deep.used_bytes = stack.top - depth_scan(stack, lowest, &deep.words);
    }
    deep.size_bytes = stack.top - stack.bottom;
    deep.who.entry = stack.entry;
    if (task == xtc__current()) {
        xtc__who_is(task, &deep.who);
    } else {
        xtc__copy_name_of(id, deep.who.name, sizeof deep.who.name);
    }
    if (lowest >= stack.bottom && lowest < stack.top) {
        xtc__store_lock();
        if (deep.used_bytes != 0) {
            xtc__store_overview.deepest = deep;
        }
        XTC_POKE(&depth_record, 1024 * (stack.top - lowest) / deep.size_bytes);
        xtc__store_unlock();
    }
}

void xtc__depth_measure(const struct xtc__task *task, uint64_t id, struct xtc__site_state *site) {
    struct depth_stack stack = depth_find(task, id);
    size_t size_bytes = stack.top - stack.bottom;
    uintptr_t lowest = stack.top != 0 ? xtc__os_first_resident(stack.bottom, size_bytes) : 0;
    size_t used_bytes = stack.top - lowest;

    if (used_bytes > XTC_PEEK(&site->stack_used_bytes)) {
        XTC_POKE(&site->stack_used_bytes, used_bytes);
        XTC_POKE(&site->stack_bytes, size_bytes);
    }
    /* valgrind objects to reading dead frames. */
    if (2 * used_bytes > size_bytes && 1024 * used_bytes / size_bytes > XTC_PEEK(&depth_record) &&
        !xtc__under_valgrind()) {
        depth_note_record(task, id, lowest);
    }
}

void xtc__depth_forget(void) {
    depth_record = 0;
}
