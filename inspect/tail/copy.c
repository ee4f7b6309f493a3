/* A crash must be able to take a copy, so its memory is pages and its sort is our own. */
#include "inspect/tail/copy.h"

#include <limits.h>

#include "platforms/os/pages.h"

/* The events that a copy is sure of at a time, since the writer may be close behind. */
enum { COPY_RUN = 256 };

struct copy_moment {
    uint64_t ticks;
    int64_t ns;
};

static struct copy_moment copy_origin; /* atomic; fixed before the first event */

/* The tightest of a few tries, since the thread may be preempted between the two clocks. */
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

        XTC_POKE(&xtc__recorder_mode,
                 xtc__cpu_counter_is_steady() ? XTC__RECORDER_USES_COUNTER : 0U);
        now = copy_now();
        XTC_POKE(&copy_origin.ticks, now.ticks);
        XTC_POKE(&copy_origin.ns, now.ns);
    }
}

static struct xtc__event_buffer *copy_first_ring(void) {
    return __atomic_load_n(&xtc__event_buffers, __ATOMIC_ACQUIRE);
}

/* The events from `*first` up to the result are whole. The oldest place is the writer's next. */
static uint64_t copy_span(struct xtc__event_buffer *ring, uint64_t *first, uint64_t *n_dropped) {
    uint64_t start = __atomic_load_n(&ring->start, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);

    *first = head - start > ring->mask ? head - ring->mask : start;
    *n_dropped = *first - start;
    return head;
}

int xtc_tail_count(void) {
    uint64_t count = 0, first, n_dropped;

    for (struct xtc__event_buffer *ring = copy_first_ring(); ring != NULL; ring = ring->next) {
        count += copy_span(ring, &first, &n_dropped);
        count -= first;
    }
    return count < INT_MAX ? (int)count : INT_MAX;
}

int64_t xtc_tail_dropped(void) {
    uint64_t total = XTC_PEEK(&xtc__recorder_n_lost), first, n_dropped;

    for (struct xtc__event_buffer *ring = copy_first_ring(); ring != NULL; ring = ring->next) {
        (void)copy_span(ring, &first, &n_dropped);
        total += n_dropped;
    }
    return (int64_t)total;
}

int xtc_tail_reset(void) {
    for (struct xtc__event_buffer *ring = copy_first_ring(); ring != NULL; ring = ring->next) {
        __atomic_store_n(&ring->start, XTC_PEEK(&ring->head), __ATOMIC_RELEASE);
    }
    XTC_POKE(&xtc__recorder_n_lost, 0);
    return XTC_OK;
}

/* Acquire, on each word: pairs with the writer's, so the `head` read next is not from before it. */
static struct xtc__event copy_event(const struct xtc__event *place) {
    return (struct xtc__event){__atomic_load_n(&place->ticks, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->task, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->tag, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->other, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->message, __ATOMIC_ACQUIRE),
                               __atomic_load_n(&place->n_accepted, __ATOMIC_ACQUIRE)};
}

/*
 * Newest first, so that a writer that catches up costs only the oldest. Returns the ticks before
 * which the ring has lost events, or 0.
 */
static uint64_t copy_ring(struct xtc__copy *copy, struct xtc__event_buffer *ring, size_t room) {
    struct xtc__copied *out = copy->events + copy->count;
    uint64_t first, n_dropped;
    uint64_t head = copy_span(ring, &first, &n_dropped);
    uint64_t wanted = head - first < room ? head - first : room;
    uint64_t count = 0;

    while (count < wanted) {
        uint64_t end = wanted - count > COPY_RUN ? count + COPY_RUN : wanted;

        for (uint64_t i = count; i < end; i++) {
            out[i] = (struct xtc__copied){copy_event(xtc__event_buffer_at(ring, head - 1 - i)), 0,
                                          ring->loop_number, XTC__NO_PARTNER};
        }
        if (XTC_PEEK(&ring->head) - (head - end) > ring->mask) {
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
    copy->count += (uint32_t)count;
    copy->n_dropped += (int64_t)n_dropped;
    return n_dropped == 0 ? 0 : count != 0 ? out->event.ticks : UINT64_MAX;
}

/* Back from now, so that recent events are right however the two clocks have drifted. */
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

/* A stable merge sort of `order`, by whether one comes before another. Returns it or `spare`. */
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
 * By mailbox and address, and then as they happened: a receive follows every send that its mailbox
 * had accepted, and precedes the rest. No clock decides, since two CPUs' may differ a little.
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
 * An address is used again once its message is freed. So the send before a receive is its own,
 * unless a receive and a send between them went unrecorded, or are lost from other rings.
 */
static bool copy_is_pair(const struct xtc__event *send, const struct xtc__event *recv,
                         uint64_t lost_before_ticks) {
    return xtc__event_kind(send) == XTC_TAIL_SEND && xtc__event_kind(recv) == XTC_TAIL_RECV &&
           send->other == recv->task && send->task == recv->other &&
           send->message == recv->message &&
           send->tag >> XTC__RECORDER_SPELL_SHIFT == recv->tag >> XTC__RECORDER_SPELL_SHIFT &&
           ((send->tag & XTC__EVENT_ROAMS) == 0 || send->ticks >= lost_before_ticks ||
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
    struct xtc__event_buffer *rings = copy_first_ring();
    uint64_t lost_before_ticks = 0;
    struct xtc__copy *copy;
    size_t room = 0, bytes;
    uint32_t *order;

    for (struct xtc__event_buffer *ring = rings; ring != NULL; ring = ring->next) {
        room += ring->mask;
    }
    room = room < INT_MAX ? room : INT_MAX;
    bytes = sizeof *copy + room * (sizeof copy->events[0] + 2 * sizeof *order);
    if ((copy = xtc__pages_map(bytes)) == NULL) {
        return NULL;
    }
    copy->bytes = bytes;
    copy->n_dropped = (int64_t)XTC_PEEK(&xtc__recorder_n_lost);
    for (struct xtc__event_buffer *ring = rings; ring != NULL; ring = ring->next) {
        uint64_t ticks = copy_ring(copy, ring, room - copy->count);

        lost_before_ticks = ticks > lost_before_ticks ? ticks : lost_before_ticks;
    }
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
