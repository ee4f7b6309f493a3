/*
 * A crash handler must be able to take a copy, so this file uses neither malloc() nor qsort(). It
 * maps pages, and has its own sort.
 */
#include "inspect/tail/copy.h"

#include <limits.h>

#include "platforms/os/pages.h"
#include "xtc/base/check.h"

/* After each run of this many events, the copier checks that the writer has not overwritten it. */
enum { COPY_RUN = 256 };

struct copy_moment {
    uint64_t ticks;
    int64_t ns;
};

/* Both clocks at one moment. The fields are atomic, and are set once, before the first event. */
static struct copy_moment copy_origin;

/*
 * Reads the recorder's clock and the monotonic clock together. The thread may be preempted between
 * the two, so it keeps the closest of a few attempts.
 */
static struct copy_moment copy_now(void) {
    struct copy_moment best = {0, 0};
    uint64_t best_gap = UINT64_MAX;

    for (int i = 0; i < 4; i++) {
        uint64_t before = xtc__recorder_ticks();
        int64_t ns = xtc__real_seam.clock_mono();
        uint64_t gap = xtc__recorder_ticks() - before;

        if (gap < best_gap) {
            best = (struct copy_moment){before + gap / 2, ns};
            best_gap = gap;
        }
    }
    return best;
}

void xtc__copy_start_clock(void) {
    if (copy_origin.ns == 0) {
        struct copy_moment now;

        (void)XTC_FETCH_OR(&xtc__recorder_mode,
                           xtc__cpu_counter_is_steady() ? XTC__RECORDER_USES_COUNTER : 0U, RELAXED);
        now = copy_now();
        XTC_POKE(&copy_origin.ticks, now.ticks);
        XTC_POKE(&copy_origin.ns, now.ns);
    }
}

static struct xtc__event_buffer *copy_first_buffer(void) {
    return __atomic_load_n(&xtc__event_buffers, __ATOMIC_ACQUIRE);
}

/*
 * Returns a buffer's head. The events from `*first` up to the head are complete, and `*n_dropped`
 * earlier ones are lost. A full buffer's oldest entry is left out, as the writer may be filling it.
 */
static uint64_t copy_span(struct xtc__event_buffer *buffer, uint64_t *first, uint64_t *n_dropped) {
    uint64_t start = __atomic_load_n(&buffer->start, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&buffer->head, __ATOMIC_ACQUIRE);

    *first = head - start > buffer->mask ? head - buffer->mask : start;
    *n_dropped = *first - start;
    return head;
}

int xtc_tail_count(void) {
    uint64_t count = 0, first, n_dropped;

    for (struct xtc__event_buffer *buffer = copy_first_buffer(); buffer != NULL;
         buffer = buffer->next) {
        count += copy_span(buffer, &first, &n_dropped);
        count -= first;
    }
    return count < INT_MAX ? (int)count : INT_MAX;
}

int64_t xtc_tail_dropped(void) {
    uint64_t total = XTC_PEEK(&xtc__recorder_n_lost), first, n_dropped;

    for (struct xtc__event_buffer *buffer = copy_first_buffer(); buffer != NULL;
         buffer = buffer->next) {
        (void)copy_span(buffer, &first, &n_dropped);
        total += n_dropped;
    }
    return (int64_t)total;
}

int xtc_tail_reset(void) {
    for (struct xtc__event_buffer *buffer = copy_first_buffer(); buffer != NULL;
         buffer = buffer->next) {
        __atomic_store_n(&buffer->start, XTC_PEEK(&buffer->head), __ATOMIC_RELEASE);
    }
    XTC_POKE(&xtc__recorder_n_lost, 0);
    return XTC_OK;
}

/*
 * The acquire loads pair with the writer's stores. If one of them sees part of a newer event, the
 * caller's next load of `head` is sure to show that the writer has come this far.
 */
static struct xtc__event copy_event(const struct xtc__event *place) {
    return (struct xtc__event){__atomic_load_n(&place->ticks, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->task, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->tag, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->other, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->message, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->n_accepted, __ATOMIC_ACQUIRE)};
}

/*
 * Appends up to `room` of a buffer's events to the copy. It reads the newest first, so that only
 * the oldest are lost if the writer catches up. Returns 0 if the buffer has lost no events, and
 * otherwise the time in ticks before which it has.
 */
static uint64_t copy_buffer(struct xtc__copy *copy, struct xtc__event_buffer *buffer, size_t room) {
    struct xtc__copied *out = copy->events + copy->count;
    uint64_t first, n_dropped;
    uint64_t head = copy_span(buffer, &first, &n_dropped);
    uint64_t wanted = head - first < room ? head - first : room;
    uint64_t count = 0;

    while (count < wanted) {
        uint64_t end = wanted - count > COPY_RUN ? count + COPY_RUN : wanted;

        for (uint64_t i = count; i < end; i++) {
            out[i] = (struct xtc__copied){copy_event(xtc__event_buffer_at(buffer, head - 1 - i)), 0,
                                          buffer->loop_number, XTC__NO_PARTNER, false};
        }
        if (XTC_PEEK(&buffer->head) - (head - end) > buffer->mask) {
            break;
        }
        count = end;
    }
    for (uint64_t i = 0; i < count / 2; i++) {
        struct xtc__copied newer = out[i];

        out[i] = out[count - 1 - i];
        out[count - 1 - i] = newer;
    }
    n_dropped += head - first - count;
    if (count != 0) {
        out->follows_loss = n_dropped != 0;
    }
    copy->count += (uint32_t)count;
    copy->n_dropped += (int64_t)n_dropped;
    return n_dropped == 0 ? 0 : count != 0 ? out->event.ticks : UINT64_MAX;
}

/*
 * Converts the events' ticks to nanoseconds. It counts back from the present, so that the times of
 * recent events are right even if the two clocks have drifted apart.
 */
static void copy_set_times(struct xtc__copy *copy) {
    struct copy_moment now = copy_now();
    int64_t ticks_passed = (int64_t)(now.ticks - XTC_PEEK(&copy_origin.ticks));
    double ns_per_tick =
        ticks_passed > 0 ? (double)(now.ns - XTC_PEEK(&copy_origin.ns)) / (double)ticks_passed : 1;

    copy->taken_ns = now.ns;
    for (struct xtc__copied *at = copy->events; at < copy->events + copy->count; at++) {
        at->time_ns =
            now.ns - (int64_t)((double)(int64_t)(now.ticks - at->event.ticks) * ns_per_tick);
        if (at != copy->events && at->loop == at[-1].loop && at->time_ns < at[-1].time_ns + 2) {
            at->time_ns = at[-1].time_ns + 2;
        }
        copy->taken_ns = at->time_ns < copy->taken_ns ? copy->taken_ns : at->time_ns + 2;
    }
}

typedef bool (*copy_order_fn)(const struct xtc__copied *a, const struct xtc__copied *b);

/*
 * Sorts `order`, which has indexes into `events`, with a stable merge sort. `spare` is an array of
 * the same size. Returns whichever of the two ends up with the result.
 */
static uint32_t *copy_sort(const struct xtc__copied *events, uint32_t *order, uint32_t *spare,
                           size_t count, copy_order_fn precedes) {
    for (size_t width = 1; width < count; width *= 2) {
        uint32_t *merged = spare;

        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = start + width < count ? start + width : count;
            size_t end = middle + width < count ? middle + width : count;

            for (size_t left = start, right = middle, out = start; out < end; out++) {
                bool takes_right =
                    left == middle ||
                    (right < end && precedes(&events[order[right]], &events[order[left]]));

                merged[out] = takes_right ? order[right++] : order[left++];
            }
        }
        spare = order;
        order = merged;
    }
    return order;
}

static bool copy_is_earlier(const struct xtc__copied *a, const struct xtc__copied *b) {
    return a->time_ns < b->time_ns;
}

static uint64_t copy_receiver(const struct xtc__event *event) {
    return xtc__event_kind(event) == XTC_TAIL_SEND ? event->other : event->task;
}

/*
 * Orders sends and receives by mailbox, then by the message's address, and then in the order in
 * which they happened. A receive comes after every send that its mailbox had accepted by then, and
 * before the others. Times are not used, because the clocks of two CPUs may differ a little.
 */
static bool copy_is_earlier_use(const struct xtc__copied *first, const struct xtc__copied *second) {
    const struct xtc__event *a = &first->event, *b = &second->event;

    if (copy_receiver(a) != copy_receiver(b)) {
        return copy_receiver(a) < copy_receiver(b);
    }
    if (a->message != b->message) {
        return a->message < b->message;
    }
    return a->n_accepted != b->n_accepted ? a->n_accepted < b->n_accepted
                                          : xtc__event_kind(a) > xtc__event_kind(b);
}

/*
 * Whether two events that are adjacent in that order are the send and the receive of one message.
 * An address is reused once its message is freed. So they belong together unless a receive and
 * another send between them are missing, because recording was off or another buffer lost them.
 */
static bool copy_is_pair(const struct xtc__event *send, const struct xtc__event *recv,
                         uint64_t lost_before_ticks) {
    return xtc__event_kind(send) == XTC_TAIL_SEND && xtc__event_kind(recv) == XTC_TAIL_RECV &&
           send->other == recv->task && send->task == recv->other &&
           send->message == recv->message &&
           send->tag >> XTC__RECORDER_EPOCH_SHIFT == recv->tag >> XTC__RECORDER_EPOCH_SHIFT &&
           ((send->tag & XTC__EVENT_SENDER_MAY_MOVE) == 0 || send->ticks >= lost_before_ticks ||
            recv->n_accepted == send->n_accepted + 1);
}

static void copy_pair(struct xtc__copy *copy, uint32_t *order, uint32_t *spare,
                      uint64_t lost_before_ticks) {
    struct xtc__copied *events = copy->events;
    size_t count = 0;

    for (uint32_t i = 0; i < copy->count; i++) {
        xtc_tail_kind_t kind = xtc__event_kind(&events[i].event);

        if (kind == XTC_TAIL_SEND || kind == XTC_TAIL_RECV) {
            order[count++] = i;
        }
    }
    order = copy_sort(events, order, spare, count, copy_is_earlier_use);
    for (size_t i = 1; i < count; i++) {
        if (copy_is_pair(&events[order[i - 1]].event, &events[order[i]].event, lost_before_ticks)) {
            events[order[i - 1]].partner = order[i];
            events[order[i]].partner = order[i - 1];
        }
    }
}

struct xtc__copy *xtc__copy_take(void) {
    struct xtc__event_buffer *buffers = copy_first_buffer();
    uint64_t lost_before_ticks = 0;
    struct xtc__copy *copy;
    size_t room = 0, bytes;
    uint32_t *order;

    for (struct xtc__event_buffer *buffer = buffers; buffer != NULL; buffer = buffer->next) {
        room += buffer->mask;
    }
    room = room < INT_MAX ? room : INT_MAX;
    bytes = sizeof *copy + room * (sizeof copy->events[0] + 2 * sizeof *order);
    if ((copy = xtc__pages_map(bytes)) == NULL) {
        return NULL;
    }
    copy->bytes = bytes;
    copy->n_dropped = (int64_t)XTC_PEEK(&xtc__recorder_n_lost);
    for (struct xtc__event_buffer *buffer = buffers; buffer != NULL; buffer = buffer->next) {
        uint64_t ticks = copy_buffer(copy, buffer, room - copy->count);

        lost_before_ticks = ticks > lost_before_ticks ? ticks : lost_before_ticks;
    }
    XTC_ASSERT(copy->count <= room);
    order = (uint32_t *)(void *)(copy->events + room);
    if (copy->count != 0) {
        copy_set_times(copy);
        copy_pair(copy, order, order + room, lost_before_ticks);
    }
    for (uint32_t i = 0; i < copy->count; i++) {
        order[i] = i;
    }
    copy->by_time = copy_sort(copy->events, order, order + room, copy->count, copy_is_earlier);
    return copy;
}

void xtc__copy_free(void *copy) {
    xtc__pages_unmap(copy, ((struct xtc__copy *)copy)->bytes);
}
