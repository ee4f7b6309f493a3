/*
 * A loop's queue of stealable tasks. It is a circular buffer, to which only the loop's own thread
 * (the owner) pushes. Any thread may take from the front: it reads the entries, and then moves
 * `head` past them with a compare-and-swap. If that fails, it discards what it read. The orderings
 * pair up as follows:
 *
 *   release               acquire                 so that
 *   the push of `tail`    a thief's load of it    the thief sees the entry and its task
 *   any take of `head`    the push's load of it   an entry is read before it is overwritten
 *   any take of `head`    a thief's load of it    the `tail` that it loads next is not below that
 *
 * Takes are read-modify-writes, so a load that sees one is ordered after all earlier ones too. The
 * owner's own loads of `tail` and the entries are relaxed, since it wrote them. The counters have
 * 64 bits, so they never wrap round to a value that a slow thief still holds.
 */
#ifndef XTC_SCHED_STEAL_QUEUE_H
#define XTC_SCHED_STEAL_QUEUE_H

#include "platforms/compiler.h"

enum { XTC__STEAL_QUEUE_SLOTS = XTC_CAPACITY(256, 4), XTC__STEAL_MAX = XTC__STEAL_QUEUE_SLOTS / 2 };

struct xtc__task;

struct xtc__steal_queue {
    uint64_t head;
    uint64_t tail;
    uint64_t stream_end; /* a hint: while `tail` is below this, the loop runs a stream
                            (exec/steal.h) */
    struct xtc__task *entries[XTC__STEAL_QUEUE_SLOTS];
};

/* Returns the number of tasks. On any thread but the owner's, that is only an estimate. */
static inline size_t xtc__steal_queue_count(const struct xtc__steal_queue *queue) {
    uint64_t head = XTC_LOAD(&queue->head, ACQUIRE);

    return (size_t)(XTC_LOAD(&queue->tail, RELAXED) - head);
}

/* Adds a task at the back, or returns false if the queue is full. Only the owner may call it. */
static inline bool xtc__steal_queue_push(struct xtc__steal_queue *queue, struct xtc__task *task) {
    uint64_t tail = XTC_LOAD(&queue->tail, RELAXED);

    if (XTC_UNLIKELY(tail - XTC_LOAD(&queue->head, ACQUIRE) >= XTC__STEAL_QUEUE_SLOTS)) {
        return false;
    }
    XTC_STORE(&queue->entries[tail % XTC__STEAL_QUEUE_SLOTS], task, RELAXED);
    XTC_STORE(&queue->tail, tail + 1, RELEASE);
    return true;
}

/* Takes the oldest task, or returns NULL. Only the owner may call it. */
static inline struct xtc__task *xtc__steal_queue_pop(struct xtc__steal_queue *queue) {
    uint64_t head = XTC_LOAD(&queue->head, RELAXED);

    while (head != XTC_LOAD(&queue->tail, RELAXED)) {
        struct xtc__task *task = XTC_LOAD(&queue->entries[head % XTC__STEAL_QUEUE_SLOTS], RELAXED);

        if (XTC_LIKELY(XTC_CAS(&queue->head, &head, head + 1, RELEASE))) {
            return task;
        }
    }
    return NULL;
}

/* Takes the older half of the tasks, rounded up, and returns how many. Any thread may call it. */
static inline size_t xtc__steal_queue_steal(struct xtc__steal_queue *queue,
                                            struct xtc__task *out[XTC__STEAL_MAX]) {
    for (;;) {
        uint64_t head = XTC_LOAD(&queue->head, ACQUIRE);
        size_t count = (size_t)(XTC_LOAD(&queue->tail, ACQUIRE) - head + 1) / 2;

        if (count > XTC__STEAL_MAX) {
            continue; /* the owner moved on between the two loads */
        }
        for (size_t i = 0; i < count; i++) {
            out[i] = XTC_LOAD(&queue->entries[(head + i) % XTC__STEAL_QUEUE_SLOTS], RELAXED);
        }
        if (count == 0 || XTC_CAS(&queue->head, &head, head + count, RELEASE)) {
            return count;
        }
    }
}

#endif
