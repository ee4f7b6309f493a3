/*
 * The flight recorder's rings, as they are written. //inspect/tail turns them on and reads them.
 *
 * A ring has one writer: its loop's thread, or for the shared one whoever has its lock. The writer
 * fills an event and then counts it in `head`. A reader copies with no lock, reads `head` again,
 * and drops whatever the writer may have reached meanwhile. Rings are never freed.
 */
#ifndef XTC_SCHED_RECORD_RECORDER_H
#define XTC_SCHED_RECORD_RECORDER_H

#include <xtc_tail.h>

#include "platforms/cpu/cpu.h"
#include "probes/codes.h"
#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

/* xtc__recorder_mode holds the XTC_TAIL_ mask, these, and how often XTC_TAIL_MSG was turned on. */
enum {
    XTC__RECORDER_USES_COUNTER = 0x10, /* the clock is the CPU's counter; fixed once it is set */
    XTC__RECORDER_SPELL_SHIFT = 16,
};

/* In an event's `tag`, beside its xtc_tail_kind_t and, for a message, the spell of the mode. */
enum {
    XTC__EVENT_KIND_BITS = 0xff,
    XTC__EVENT_ROAMS = 0x100, /* the next send from the same sender may be in another ring */
};

/* Each word is atomic. An exit has the start of its name in place of the last three. */
struct xtc__event {
    uint64_t ticks;
    uint64_t task;
    uint64_t tag; /* with the public event's value in the upper half */
    uint64_t other;
    uint64_t message;    /* its address, which names it until it is received */
    uint64_t n_accepted; /* by its mailbox before this event */
};

enum { XTC__EVENT_NAME_BYTES = 3 * sizeof(uint64_t) };

struct xtc__event_buffer {
    uint64_t head; /* atomic: how many events it has had */
    uint64_t mask; /* immutable, as are the next two: its capacity less 1 */
    int loop_number;
    struct xtc__event_buffer *next;
    uint64_t start; /* atomic, the readers': `head` at the last reset */
    XTC_CACHE_ALIGNED char apart;
};

/* All are atomic. */
extern XTC_HIDDEN unsigned xtc__recorder_mode;
extern XTC_HIDDEN size_t xtc__recorder_capacity;
extern XTC_HIDDEN struct xtc__event_buffer *xtc__event_buffers;
extern XTC_HIDDEN uint64_t xtc__recorder_n_lost; /* for lack of a ring */

static inline struct xtc__event *xtc__event_buffer_at(struct xtc__event_buffer *buffer,
                                                      uint64_t position) {
    return (struct xtc__event *)(void *)(buffer + 1) + (position & buffer->mask);
}

static inline bool xtc__recorder_wants(unsigned mask) {
    return XTC_UNLIKELY(XTC_PEEK_BITS(&xtc__recorder_mode, mask));
}

static inline uint64_t xtc__recorder_ticks(void) {
    return XTC_LIKELY((XTC_PEEK(&xtc__recorder_mode) & XTC__RECORDER_USES_COUNTER) != 0)
               ? xtc__cpu_counter()
               : (uint64_t)xtc__real_seam.clock_mono();
}

static inline uint64_t xtc__event_tag(unsigned kind, int64_t value) {
    return (uint64_t)value << 32 | kind;
}

/* Each records in the calling thread's ring. They allocate nothing but that, and cannot fail. */
void xtc__recorder_add(xtc_tail_kind_t kind, uint64_t task, uint64_t other, int value);
void xtc__recorder_add_at(uint64_t ticks, xtc_tail_kind_t kind, uint64_t task, int value);
void xtc__recorder_add_exit(uint64_t task, int reason, const char *name);

/* A send or a receive. `tag` is from xtc__event_tag(). */
void xtc__recorder_add_message(uint64_t tag, uint64_t task, uint64_t other, const void *message,
                               uint64_t n_accepted);

/* Changes the mode, and tells the loops. One caller at a time. */
void xtc__recorder_set_mode(unsigned mode);

/* In a forked child: turns it off, and empties the rings. */
void xtc__recorder_forget(void);

XTC_END_DECLS

#endif
