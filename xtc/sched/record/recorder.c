#include "xtc/sched/record/recorder.h"

#include <errno.h>
#include <string.h>

#include "platforms/os/pages.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

unsigned xtc__recorder_mode;
size_t xtc__recorder_capacity = XTC_TAIL_CAPACITY_DEFAULT;
struct xtc__event_buffer *xtc__event_buffers;
uint64_t xtc__recorder_n_lost;

static xtc__spinlock_t recorder_shared_lock; /* protects `recorder_shared` and the writes to it */
static struct xtc__event_buffer *recorder_shared;

/*
 * Makes a buffer, or returns NULL. It maps pages directly rather than use an allocator, since the
 * caller may hold any lock.
 */
XTC_COLD static struct xtc__event_buffer *recorder_make(int loop_number) {
    size_t capacity = XTC_PEEK(&xtc__recorder_capacity);
    int saved_errno = errno;
    struct xtc__event_buffer *buffer =
        xtc__pages_map(sizeof *buffer + capacity * sizeof(struct xtc__event));

    errno = saved_errno;
    if (buffer == NULL) {
        (void)__atomic_fetch_add(&xtc__recorder_n_lost, 1, __ATOMIC_RELAXED);
        return NULL;
    }
    buffer->mask = capacity - 1;
    buffer->loop_number = loop_number;
    buffer->next = XTC_PEEK(&xtc__event_buffers);
    while (!__atomic_compare_exchange_n(&xtc__event_buffers, &buffer->next, buffer, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    return buffer;
}

/*
 * Each field is stored with release ordering. A reader that sees any new field therefore also sees
 * the value of `head` which shows that this position is being overwritten.
 */
static inline void recorder_write(struct xtc__event_buffer *buffer, struct xtc__event event) {
    uint64_t head = XTC_PEEK(&buffer->head);
    struct xtc__event *place = xtc__event_buffer_at(buffer, head);

    __atomic_store_n(&place->ticks, event.ticks, __ATOMIC_RELEASE);
    __atomic_store_n(&place->task, event.task, __ATOMIC_RELEASE);
    __atomic_store_n(&place->tag, event.tag, __ATOMIC_RELEASE);
    __atomic_store_n(&place->other, event.other, __ATOMIC_RELEASE);
    __atomic_store_n(&place->message, event.message, __ATOMIC_RELEASE);
    __atomic_store_n(&place->n_accepted, event.n_accepted, __ATOMIC_RELEASE);
    __atomic_store_n(&buffer->head, head + 1, __ATOMIC_RELEASE);
}

XTC_NOINLINE static void recorder_record_slowly(struct xtc_loop *loop, struct xtc__event event) {
    struct xtc__event_buffer **buffer =
        loop != NULL ? &xtc__record_of(loop)->events : &recorder_shared;

    if (loop == NULL) {
        xtc__spin_lock(&recorder_shared_lock, XTC__RANK_LEAF);
    }
    if (*buffer == NULL) {
        *buffer = recorder_make(loop != NULL ? loop->number : -1);
    }
    if (*buffer != NULL) {
        recorder_write(*buffer, event);
    }
    if (loop == NULL) {
        xtc__spin_unlock(&recorder_shared_lock, XTC__RANK_LEAF);
    }
}

static inline void recorder_record(struct xtc__event event) {
    struct xtc_loop *loop = XTC_THREAD(loop);

    if (XTC_LIKELY(loop != NULL && xtc__record_of(loop)->events != NULL)) {
        recorder_write(xtc__record_of(loop)->events, event);
    } else {
        recorder_record_slowly(loop, event);
    }
}

void xtc__recorder_add(xtc_tail_kind_t kind, uint64_t task, uint64_t other, int value) {
    xtc__runtime_enter();
    recorder_record(
        (struct xtc__event){xtc__recorder_ticks(), task, xtc__event_tag(kind, value), other, 0, 0});
}

void xtc__recorder_add_at(uint64_t ticks, xtc_tail_kind_t kind, uint64_t task, int value) {
    recorder_record((struct xtc__event){ticks, task, xtc__event_tag(kind, value), 0, 0, 0});
}

void xtc__recorder_add_exit(uint64_t task, int reason, const char *name) {
    uint64_t words[XTC__EVENT_NAME_BYTES / sizeof(uint64_t)] = {0};

    memcpy(words, name, strnlen(name, sizeof words));
    recorder_record((struct xtc__event){xtc__recorder_ticks(), task,
                                        xtc__event_tag(XTC_TAIL_EXIT, reason), words[0], words[1],
                                        words[2]});
}

void xtc__recorder_add_message(uint64_t tag, uint64_t task, uint64_t other, const void *message,
                               uint64_t n_accepted) {
    unsigned epoch = XTC_PEEK(&xtc__recorder_mode) & ~0U << XTC__RECORDER_EPOCH_SHIFT;

    recorder_record((struct xtc__event){xtc__recorder_ticks(), task, tag | epoch, other,
                                        (uintptr_t)message, n_accepted});
}

void xtc__recorder_set_mode(unsigned mode) {
    xtc__registry_lock();
    XTC_POKE(&xtc__recorder_mode,
             mode | (xtc__tsan_needs_telling() ? XTC__RECORDER_TELLS_TSAN : 0));
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__loop_set_slow_path(loop, XTC__SLOW_RECORDED, (mode & XTC_TAIL_SCHED) != 0);
    }
    xtc__registry_unlock();
}

void xtc__recorder_forget(void) {
    xtc__recorder_mode &= ~XTC_TAIL_ALL;
    xtc__event_buffers = recorder_shared = NULL;
    xtc__recorder_n_lost = 0;
    recorder_shared_lock.held = 0;
}
