/*
 * Each task appears as a thread of the trace, with a slice for each of its turns and a mark for
 * each other event. Each loop appears as a thread too, in a second group, and shows which task had
 * each turn. An arrow goes from each send to its receive. Marks are slices of one nanosecond,
 * because an arrow must start and end in a slice. Spans overlap turns and each other, so they are
 * asynchronous events, which a viewer puts on tracks of their own.
 */
#include "inspect/tail/timeline.h"

#include <errno.h>
#include <unistd.h>
#include <xtc_span.h>

#include "inspect/tail/tracks.h"
#include "platforms/os/pages.h"
#include "xtc/base/text.h"
#include "xtc/base/writer.h"
#include "xtc/sched/wait_kinds.h"

/*
 * The pids of the trace's two groups. Every thread id must be unique across both groups, and must
 * differ from these pids.
 */
enum { TIMELINE_LOOPS = 1, TIMELINE_TASKS = 2 };
enum { TIMELINE_FIRST_LOOP_TID = 11, TIMELINE_FIRST_TASK_TID = 1000000 };

/* The version of this layout, which is `xtc_format` in the trace's metadata. */
#define TIMELINE_FORMAT "1"

struct timeline {
    struct xtc__writer out;
    const struct xtc__copy *copy;
    struct xtc__tracks *tracks;
    uint64_t crashed; /* the task that crashed, or 0 */
};

static void timeline_text(struct timeline *timeline, const char *text) {
    xtc__writer_add_text(&timeline->out, text);
}

/* Writes the text `before`, and then the number. */
static void timeline_number(struct timeline *timeline, const char *before, int64_t number) {
    timeline_text(timeline, before);
    timeline_text(timeline, number < 0 ? "-" : "");
    xtc__writer_add_number(&timeline->out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void timeline_microseconds(struct timeline *timeline, const char *before, int64_t ns) {
    const char fraction[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
                             (char)('0' + ns % 10)};

    timeline_number(timeline, before, ns / 1000);
    xtc__writer_add(&timeline->out, fraction, sizeof fraction);
}

/* Writes a track's name within a JSON string. Its control characters are already escaped. */
static void timeline_name(struct timeline *timeline, const char *name) {
    for (; *name != '\0'; name++) {
        timeline_text(timeline, *name == '"' || *name == '\\' ? "\\" : "");
        xtc__writer_add(&timeline->out, name, 1);
    }
}

/*
 * Starts an entry on the track of `task`, or on that of `loop` if `task` is 0. It stops after the
 * quote that opens the entry's name.
 */
static void timeline_open(struct timeline *timeline, const char *phase, uint64_t task, int loop) {
    timeline_text(timeline, ",\n{\"ph\":\"");
    timeline_text(timeline, phase);
    timeline_number(timeline, "\",\"pid\":", task != 0 ? TIMELINE_TASKS : TIMELINE_LOOPS);
    timeline_number(timeline, ",\"tid\":",
                    task != 0
                        ? TIMELINE_FIRST_TASK_TID +
                              (xtc__tracks_find(timeline->tracks, task) - timeline->tracks->all)
                        : TIMELINE_FIRST_LOOP_TID + loop);
    timeline_text(timeline, ",\"name\":\"");
}

/* Ends a slice's name, writes its start and duration, and opens its arguments. */
static void timeline_span(struct timeline *timeline, const struct xtc__copied *at, int64_t ns) {
    timeline_microseconds(timeline, "\",\"ts\":", at->time_ns);
    timeline_microseconds(timeline, ",\"dur\":", ns);
    timeline_number(timeline, ",\"args\":{\"loop\":", at->loop);
}

/* A pid is written as a string, because it may exceed 2^53, above which JSON readers round. */
static void timeline_pid(struct timeline *timeline, const char *key, uint64_t pid) {
    timeline_text(timeline, ",\"");
    timeline_text(timeline, key);
    timeline_number(timeline, "\":\"", (int64_t)pid);
    timeline_text(timeline, "\"");
}

static const char *timeline_park(int64_t park) {
    for (size_t reason = 1; reason < xtc__n_park_reasons; reason++) {
        if (xtc__park_reasons[reason].park == park) {
            return xtc__park_reasons[reason].waits;
        }
    }
    return "waits for a wake";
}

static const char *timeline_ending(const struct xtc__copied *end) {
    if (end == NULL) {
        return "is still running";
    }
    if (xtc__event_kind(&end->event) == XTC_TAIL_PARK) {
        return timeline_park(xtc__event_value(&end->event));
    }
    return xtc__event_kind(&end->event) == XTC_TAIL_YIELD ? "yields" : "ends";
}

/* Writes a turn on both its task's track and its loop's. `end` is NULL if the turn is not over. */
static void timeline_turn(struct timeline *timeline, const struct xtc__copied *start,
                          const struct xtc__copied *end) {
    uint64_t task = start->event.task;

    for (int on_loop = 0; on_loop < 2; on_loop++) {
        timeline_open(timeline, "X", on_loop ? 0 : task, start->loop);
        timeline_name(timeline, xtc__tracks_find(timeline->tracks, task)->name);
        timeline_span(timeline, start,
                      (end != NULL ? end->time_ns : timeline->copy->taken_ns) - start->time_ns);
        timeline_pid(timeline, "task", task);
        timeline_text(timeline, ",\"then\":\"");
        timeline_text(timeline,
                      end == NULL && task == timeline->crashed ? "crashes" : timeline_ending(end));
        timeline_text(timeline, "\"}}");
    }
}

/*
 * Writes one end of a message's arrow. The clocks of two CPUs may differ a little, and an arrow
 * that would go back in time is left out.
 */
static void timeline_arrow(struct timeline *timeline, const struct xtc__copied *at) {
    const struct xtc__copied *partner = &timeline->copy->events[at->partner];
    bool is_send = xtc__event_kind(&at->event) == XTC_TAIL_SEND;
    const struct xtc__copied *send = is_send ? at : partner;

    if (send->time_ns < (is_send ? partner : at)->time_ns) {
        timeline_open(timeline, is_send ? "s" : "f", at->event.task, at->loop);
        timeline_number(timeline,
                        "message\",\"cat\":\"xtc\",\"id\":", send - timeline->copy->events + 1);
        timeline_microseconds(timeline, ",\"ts\":", at->time_ns);
        timeline_text(timeline, is_send ? "}" : ",\"bp\":\"e\"}");
    }
}

static void timeline_mark(struct timeline *timeline, const struct xtc__copied *at) {
    static const struct {
        const char *name, *other, *value;
    } marks[] = {
        [XTC_TAIL_SPAWN] = {"spawned", "by", NULL},
        [XTC_TAIL_WAKE] = {"woken", "by", NULL},
        [XTC_TAIL_EXIT] = {"exit", NULL, ",\"reason\":"},
        [XTC_TAIL_SEND] = {"send", "to", ",\"bytes\":"},
        [XTC_TAIL_RECV] = {"receive", "from", ",\"bytes\":"},
        [XTC_TAIL_FD_READY] = {"descriptor ready", NULL, ",\"fd\":"},
        [XTC_TAIL_FILE_START] = {"file operation", NULL, ",\"fd\":"},
        [XTC_TAIL_FILE_DONE] = {"file operation done", NULL, ",\"result\":"},
    };
    xtc_tail_kind_t kind = xtc__event_kind(&at->event);

    timeline_open(timeline, "X", at->event.task, at->loop);
    timeline_text(timeline, marks[kind].name);
    timeline_span(timeline, at, 1);
    if (marks[kind].other != NULL && at->event.other != 0) {
        timeline_pid(timeline, marks[kind].other, at->event.other);
    }
    if (marks[kind].value != NULL) {
        timeline_number(timeline, marks[kind].value, xtc__event_value(&at->event));
    }
    timeline_text(timeline, "}}");
    if (at->partner != XTC__NO_PARTNER) {
        timeline_arrow(timeline, at);
    }
}

/* A task may be in several spans, and several tasks may use one id, so both make the event's id. */
static void timeline_request(struct timeline *timeline, const struct xtc__copied *at) {
    char name[XTC_SPAN_NAME_MAX + 1];

    (void)xtc__text_escape(name, sizeof name, (const char *)(uintptr_t)at->event.message);
    timeline_open(timeline, xtc__event_kind(&at->event) == XTC_TAIL_SPAN_BEGIN ? "b" : "e",
                  at->event.task, at->loop);
    timeline_name(timeline, name);
    timeline_number(timeline, "\",\"cat\":\"span\",\"id\":\"", (int64_t)at->event.task);
    timeline_text(timeline, "/");
    xtc__writer_add_number(&timeline->out, at->event.other);
    timeline_microseconds(timeline, "\",\"ts\":", at->time_ns);
    timeline_text(timeline, ",\"args\":{\"span\":\"");
    xtc__writer_add_number(&timeline->out, at->event.other);
    timeline_text(timeline, "\"}}");
}

/* Marks where a buffer's events start, if it has lost earlier ones. */
static void timeline_loss(struct timeline *timeline, const struct xtc__copied *at) {
    timeline_open(timeline, "i", 0, at->loop);
    timeline_microseconds(timeline,
                          "earlier events were overwritten\",\"s\":\"g\",\"ts\":", at->time_ns);
    timeline_text(timeline, "}");
}

static void timeline_name_loop(struct timeline *timeline, int loop) {
    timeline_open(timeline, "M", 0, loop);
    timeline_text(timeline, "thread_name\",\"args\":{\"name\":\"");
    if (loop >= 0) {
        timeline_number(timeline, "loop ", loop);
    } else {
        timeline_text(timeline, "other threads");
    }
    timeline_text(timeline, "\"}}");
}

/*
 * Writes the events of one buffer, which start at `at`, and returns where the next buffer's start.
 * A turn is left out if a pause in recording lost its start or its end.
 */
static const struct xtc__copied *timeline_buffer(struct timeline *timeline,
                                                 const struct xtc__copied *at) {
    const struct xtc__copied *end = timeline->copy->events + timeline->copy->count;
    const struct xtc__copied *turn = NULL;
    int loop = at->loop;

    timeline_name_loop(timeline, loop);
    if (at->follows_loss) {
        timeline_loss(timeline, at);
    }
    for (; at < end && at->loop == loop && timeline->out.errnum == 0; at++) {
        xtc_tail_kind_t kind = xtc__event_kind(&at->event);

        if (kind == XTC_TAIL_RUN) {
            turn = at;
        } else if (kind == XTC_TAIL_YIELD || kind == XTC_TAIL_PARK || kind == XTC_TAIL_DONE) {
            if (turn != NULL && turn->event.task == at->event.task) {
                timeline_turn(timeline, turn, at);
            }
            turn = NULL;
        } else if (kind == XTC_TAIL_SPAN_BEGIN || kind == XTC_TAIL_SPAN_END) {
            timeline_request(timeline, at);
        } else {
            timeline_mark(timeline, at);
        }
    }
    if (turn != NULL && xtc__recorder_wants(XTC_TAIL_SCHED)) {
        timeline_turn(timeline, turn, NULL);
    }
    return timeline->out.errnum == 0 ? at : end;
}

/* How far back from its end the timeline has every event of every buffer. */
static int64_t timeline_whole_for_ns(const struct xtc__copy *copy) {
    int64_t since_ns = copy->count != 0 ? copy->events[copy->by_time[0]].time_ns : copy->taken_ns;

    for (const struct xtc__copied *at = copy->events; at < copy->events + copy->count; at++) {
        since_ns = at->follows_loss && at->time_ns > since_ns ? at->time_ns : since_ns;
    }
    return copy->taken_ns - since_ns;
}

static void timeline_write_all(struct timeline *timeline) {
    const struct xtc__copy *copy = timeline->copy;

    timeline_text(timeline,
                  "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"xtc_format\":" TIMELINE_FORMAT);
    timeline_number(timeline, ",\"pid\":", getpid());
    timeline_number(timeline, ",\"dropped\":", copy->n_dropped);
    timeline_number(timeline, ",\"whole_for_ns\":", timeline_whole_for_ns(copy));
    timeline_number(timeline, "},\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":", TIMELINE_LOOPS);
    timeline_text(timeline, ",\"name\":\"process_name\",\"args\":{\"name\":\"loops\"}},\n");
    timeline_number(timeline, "{\"ph\":\"M\",\"pid\":", TIMELINE_TASKS);
    timeline_text(timeline, ",\"name\":\"process_name\",\"args\":{\"name\":\"processes\"}}");
    for (uint32_t i = 0; i < timeline->tracks->count; i++) {
        const struct xtc__track *track = &timeline->tracks->all[i];

        timeline_open(timeline, "M", track->task, 0);
        timeline_text(timeline, "thread_name\",\"args\":{\"name\":\"");
        timeline_name(timeline, track->name);
        timeline_number(timeline, " ", (int64_t)track->task);
        timeline_text(timeline, "\"}}");
    }
    for (const struct xtc__copied *at = copy->events; at < copy->events + copy->count;) {
        at = timeline_buffer(timeline, at);
    }
    timeline_text(timeline, "\n]}\n");
}

int xtc__timeline_write(int fd, int (*put)(int fd, const void *data, size_t size), bool is_crash) {
    enum { BUFFER_BYTES = 64 << 10 };
    struct xtc__copy *copy = xtc__copy_take();
    struct timeline timeline = {
        .out = {.fd = fd, .put = put, .buffer = xtc__pages_map(BUFFER_BYTES), .cap = BUFFER_BYTES},
        .copy = copy,
        .crashed = is_crash && xtc__current() != NULL ? xtc__current()->id : 0,
        .tracks = copy != NULL ? xtc__tracks_make(copy, is_crash) : NULL,
    };
    int errnum = ENOMEM;

    if (timeline.tracks != NULL && timeline.out.buffer != NULL) {
        timeline_write_all(&timeline);
        errnum = xtc__writer_flush(&timeline.out);
    }
    if (timeline.out.buffer != NULL) {
        xtc__pages_unmap(timeline.out.buffer, BUFFER_BYTES);
    }
    if (timeline.tracks != NULL) {
        xtc__tracks_free(timeline.tracks);
    }
    if (copy != NULL) {
        xtc__copy_free(copy);
    }
    return errnum;
}
