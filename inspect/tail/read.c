/*
 * The public calls that read the recorder: xtc_tail_read(), xtc_trace_dump() and xtc_tail_dump().
 */
#include <errno.h>
#include <xtc_trace.h>

#include "inspect/tail/copy.h"
#include "inspect/tail/timeline.h"
#include "platforms/os/cancel.h"
#include "xtc/base/writer.h"

static int read_event(const struct xtc__copied *at, xtc_tail_fn cb, void *user) {
    xtc_tail_kind_t kind = xtc__event_kind(&at->event);

    return cb(&(xtc_tail_event_t){.time_ns = at->time_ns,
                                  .kind = kind,
                                  .loop = at->loop,
                                  .pid = at->event.task,
                                  .other = kind != XTC_TAIL_EXIT ? at->event.other : XTC_PID_NONE,
                                  .value = xtc__event_value(&at->event)},
              user);
}

static int read_receive(const struct xtc__copy *copy, const struct xtc__copied *at, xtc_trace_fn cb,
                        void *user) {
    xtc_trace_record_t record = {.from = at->event.other,
                                 .to = at->event.task,
                                 .size = (size_t)xtc__event_value(&at->event),
                                 .sent_ns = -1,
                                 .received_ns = at->time_ns,
                                 .send_loop = -1,
                                 .recv_loop = at->loop};

    if (at->partner != XTC__NO_PARTNER) {
        const struct xtc__copied *send = &copy->events[at->partner];

        record.sent_ns = send->time_ns < at->time_ns ? send->time_ns : at->time_ns;
        record.send_loop = send->loop;
    }
    return cb(&record, user);
}

/* Walks all events if `on_event` is given, and only the receives if `on_receive` is. */
static int read_walk(const char *call, xtc_tail_fn on_event, xtc_trace_fn on_receive, void *user) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__copy *copy;
    int n_visited = 0;

    if (on_event == NULL && on_receive == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the callback is NULL");
    }
    if ((copy = xtc__copy_take()) == NULL) {
        return xtc__fail_now(XTC_E_NOMEM, errno, call, "cannot copy the event buffers");
    }
    xtc__cleanup_push(self, &copy->cleanup, xtc__copy_free, copy);
    for (uint32_t i = 0, stop = 0; i < copy->count && stop == 0; i++) {
        const struct xtc__copied *at = &copy->events[copy->by_time[i]];

        if (on_event != NULL || xtc__event_kind(&at->event) == XTC_TAIL_RECV) {
            n_visited++;
            stop = (on_event != NULL ? read_event(at, on_event, user)
                                     : read_receive(copy, at, on_receive, user)) != 0;
        }
    }
    xtc__cleanup_pop(self, &copy->cleanup);
    xtc__copy_free(copy);
    return n_visited;
}

int xtc_tail_read(xtc_tail_fn cb, void *user) {
    return read_walk(__func__, cb, NULL, user);
}

int xtc_trace_dump(xtc_trace_fn cb, void *user) {
    return read_walk(__func__, NULL, cb, user);
}

int xtc_tail_dump(int fd) {
    XTC_HOLD_OFF_CANCEL;
    int errnum = xtc__timeline_write(fd, xtc__write_all, false);

    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(errnum == ENOMEM ? XTC_E_NOMEM : XTC_E_IO, errnum, __func__,
                                       "cannot write the timeline to descriptor %d", fd);
}
