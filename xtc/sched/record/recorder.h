/*
 * The writing side of the recorder. //inspect/tail turns it on and reads its events.
 *
 * Events go into circular buffers: one for each loop, and a shared one for all other threads. A
 * buffer has one writer at a time, which is the loop's thread or the holder of the shared buffer's
 * lock. The writer fills in an event and then counts it in `head`. A reader copies events with no
 * lock, reads `head` again, and discards any that the writer may have overwritten meanwhile.
 * Buffers are never freed.
 */
#ifndef XTC_SCHED_RECORD_RECORDER_H
#define XTC_SCHED_RECORD_RECORDER_H

#include <xtc_tail.h>

#include "platforms/cpu/cpu.h"
#include "probes/codes.h"
#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

/*
 * xtc__recorder_mode holds the XTC_TAIL_ mask and XTC__RECORDER_USES_COUNTER. From
 * XTC__RECORDER_EPOCH_SHIFT up, it counts the times that XTC_TAIL_MSG has been turned on. A reader
 * pairs a send with a receive only if both were recorded with the same count.
 */
enum {
    XTC__RECORDER_USES_COUNTER = 0x10, /* the clock is the CPU's counter; fixed once it is set */
    XTC__RECORDER_TELLS_TSAN = 0x20,   /* TSan is told of each send and receive; likewise */
    XTC__RECORDER_ON_MESSAGE = XTC_TAIL_MSG | XTC__RECORDER_TELLS_TSAN,
    XTC__RECORDER_EPOCH_SHIFT = 16,
};

/*
 * The low half of an event's `tag` holds its xtc_tail_kind_t and the flag below. For a message, it
 * also holds the count from the top of xtc__recorder_mode.
 */
enum {
    XTC__EVENT_KIND_BITS = 0xff,
    XTC__EVENT_SENDER_MAY_MOVE = 0x100, /* this sender's next send may be in another buffer */
};

/*
 * One event. Each field is atomic. In an exit event, `other`, `message` and `n_accepted` hold the
 * start of the process's name instead.
 */
struct xtc__event {
    uint64_t ticks;
    uint64_t task;
    uint64_t tag; /* with the public event's value in the upper half */
    uint64_t other;
    uint64_t message;    /* the message's address, which identifies it until it is received */
    uint64_t n_accepted; /* how many messages the mailbox had accepted before this event */
};

enum { XTC__EVENT_NAME_BYTES = 3 * sizeof(uint64_t) };

struct xtc__event_buffer {
    uint64_t head; /* atomic: how many events have ever been written */
    /* `mask`, `loop_number` and `next` are set at creation and never changed. */
    uint64_t mask; /* the capacity less 1 */
    int loop_number;
    struct xtc__event_buffer *next;
    uint64_t start; /* atomic, and for the readers: the value of `head` at the last reset */
    XTC_CACHE_ALIGNED char padding; /* the events follow, on cache lines of their own */
};

/* These four variables are atomic. */
extern XTC_HIDDEN unsigned xtc__recorder_mode;
extern XTC_HIDDEN size_t xtc__recorder_capacity;
extern XTC_HIDDEN struct xtc__event_buffer *xtc__event_buffers;
extern XTC_HIDDEN uint64_t xtc__recorder_n_lost; /* events that were lost for lack of a buffer */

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

/*
 * The xtc__recorder_add functions record an event in the calling thread's buffer. They allocate
 * nothing but that buffer. They cannot fail: without a buffer, the event is counted as lost.
 */
void xtc__recorder_add(xtc_tail_kind_t kind, uint64_t task, uint64_t other, int value);
void xtc__recorder_add_at(uint64_t ticks, xtc_tail_kind_t kind, uint64_t task, int value);
void xtc__recorder_add_exit(uint64_t task, int reason, const char *name);

/*
 * Records a send or a receive. `tag` comes from xtc__event_tag(). For the begin or the end of a
 * span, `message` is its name.
 */
void xtc__recorder_add_message(uint64_t tag, uint64_t task, uint64_t other, const void *message,
                               uint64_t n_accepted);

/* Changes the mode, and updates every loop's slow paths. Only one thread at a time may call it. */
void xtc__recorder_set_mode(unsigned mode);

/* Turns the recorder off and forgets its buffers. It is called in a forked child. */
void xtc__recorder_forget(void);

#endif
