/*
 * A simulated loop's poller. A file operation takes effect at some moment within its latency, so a
 * sync does not cover a write that was made just before it returned.
 */
#include <errno.h>
#include <stdlib.h>

#include "xtc/sim/disk.h"
#include "xtc/sim/life.h"
#include "xtc/sim/threads.h"

/* How often a real descriptor is looked at, once the guard has let it pass. */
enum { SIMPOLL_REAL_NS = 1000000 };

struct simpoll {
    struct xtc__poller poller;
    struct xtc__list flying, landed;
    bool was_rung;
};

struct simpoll_flight {
    struct xtc__list link; /* in one of those lists */
    struct simpoll *owner;
    struct xtc__io_request *request;
    struct xtc__sim_watch watch;
    struct xtc__sim_event event;
    int64_t done_ns;
    bool has_acted; /* a file operation, which can no longer be withdrawn */
    int result;
};

static struct simpoll *simpoll_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct simpoll, poller);
}

static int simpoll_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    struct simpoll *self = xtc__sim_alloc(sizeof *self);

    (void)use, (void)what;
    self->poller.ops = &xtc__sim_poller_ops;
    self->poller.does_files = true;
    xtc__list_init(&self->poller.done);
    xtc__list_init(&self->flying);
    xtc__list_init(&self->landed);
    *out = &self->poller;
    return 0;
}

static void simpoll_land(struct xtc__sim *sim, struct simpoll_flight *flight) {
    xtc__list_remove(&flight->link);
    xtc__list_append(&flight->owner->landed, &flight->link);
    xtc__sim_wake(sim, flight->owner);
}

static void simpoll_answer(struct xtc__sim *sim, struct xtc__sim_watch *watch, uint32_t ready) {
    struct simpoll_flight *flight = XTC_CONTAINER_OF(watch, struct simpoll_flight, watch);

    flight->result = (int)ready;
    simpoll_land(sim, flight);
}

static void simpoll_look_at_real(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct simpoll_flight *flight = XTC_CONTAINER_OF(event, struct simpoll_flight, event);
    int ready = xtc__real_syscalls.poll(flight->request->fd, flight->request->interest, NULL, 0);

    if (ready == 0) {
        xtc__sim_event_set(sim, event, xtc__deadline(xtc__sim_now(sim), SIMPOLL_REAL_NS));
    } else {
        simpoll_answer(sim, &flight->watch, ready > 0 ? (uint32_t)ready : XTC__READY_ERR);
    }
}

static void simpoll_transfer(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct simpoll_flight *flight = XTC_CONTAINER_OF(event, struct simpoll_flight, event);
    struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, flight->request->fd);

    if (flight->has_acted) {
        simpoll_land(sim, flight);
        return;
    }
    flight->has_acted = true;
    flight->result = fd != NULL && !fd->ops->is_socket
                         ? xtc__sim_disk_transfer(sim, fd, flight->request)
                         : -EBADF;
    xtc__sim_event_set(sim, event, flight->done_ns);
}

static void simpoll_start(struct xtc__sim *sim, struct simpoll_flight *flight,
                          struct xtc__sim_fd *fd) {
    int64_t now_ns = xtc__sim_now(sim);

    if (flight->request->op != XTC__OP_POLL) {
        flight->result = -ECANCELED;
        flight->done_ns = xtc__sim_after_latency(sim);
        flight->event.fire = simpoll_transfer;
        now_ns +=
            (int64_t)xtc__sim_draw(sim, XTC__SIM_IO, (uint64_t)(flight->done_ns - now_ns) + 1);
        xtc__sim_event_set(sim, &flight->event, now_ns);
    } else if (fd == NULL) {
        flight->event.fire = simpoll_look_at_real;
        xtc__sim_event_set(sim, &flight->event, now_ns);
    } else {
        xtc__list_append(&fd->waiters, &flight->watch.link);
        xtc__sim_fd_changed(sim, fd);
    }
}

/* A file operation that is refused goes to the pool, whose system call then says what is wrong. */
static int simpoll_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__sim *sim = xtc__sim_inside();
    struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, request->fd);
    struct simpoll_flight *flight;

    if (request->op == XTC__OP_POLL
            ? fd == NULL && !xtc__sim_fd_is_real(request->fd)
            : fd == NULL || fd->ops->is_socket || xtc__buggify("xtc.full_io_ring")) {
        return EBADF;
    }
    flight = xtc__sim_alloc(sizeof *flight);
    flight->owner = simpoll_of(poller);
    flight->request = request;
    flight->watch =
        (struct xtc__sim_watch){.interest = request->interest, .answer = simpoll_answer};
    xtc__list_init(&flight->watch.link);
    xtc__list_append(&flight->owner->flying, &flight->link);
    request->ring_op = flight;
    poller->n_pending++;
    simpoll_start(sim, flight, fd);
    return 0;
}

static void simpoll_drop(struct simpoll_flight *flight) {
    xtc__sim_event_cancel(xtc__sim_inside(), &flight->event);
    xtc__list_remove(&flight->watch.link);
    xtc__list_remove(&flight->link);
    flight->owner->poller.n_pending--;
    free(flight);
}

static bool simpoll_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct simpoll_flight *flight = request->ring_op;

    (void)poller;
    if (flight->has_acted) {
        return false;
    }
    simpoll_drop(flight);
    return true;
}

static void simpoll_finish_all(struct simpoll *self, struct xtc__list *list) {
    for (struct xtc__list *node = list->next, *next; node != list; node = next) {
        struct simpoll_flight *flight = XTC_CONTAINER_OF(node, struct simpoll_flight, link);

        next = node->next;
        xtc__poller_finish(&self->poller, flight->request, flight->result);
        simpoll_drop(flight);
    }
}

static void simpoll_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct xtc__sim *sim = xtc__sim_inside();
    struct simpoll *self = simpoll_of(poller);

    if (timeout_ns == 0) {
        xtc__sim_fire_events(sim);
    } else {
        if (!self->was_rung && xtc__list_empty(&self->landed)) {
            xtc__sim_sleep(sim, self, xtc__deadline(xtc__sim_now(sim), timeout_ns));
        }
        self->was_rung = false;
    }
    simpoll_finish_all(self, &self->landed);
}

static void simpoll_ring(struct xtc__poller *poller) {
    simpoll_of(poller)->was_rung = true;
    xtc__sim_wake(xtc__sim_inside(), simpoll_of(poller));
}

static void simpoll_give_back(struct xtc__poller *poller) {
    simpoll_finish_all(simpoll_of(poller), &simpoll_of(poller)->landed);
    simpoll_finish_all(simpoll_of(poller), &simpoll_of(poller)->flying);
}

static void simpoll_close(struct xtc__poller *poller) {
    free(simpoll_of(poller));
}

const struct xtc__poller_ops xtc__sim_poller_ops = {
    .name = "sim",
    .open = simpoll_open,
    .submit = simpoll_submit,
    .cancel = simpoll_cancel,
    .wait = simpoll_wait,
    .wake = simpoll_ring,
    .give_back = simpoll_give_back,
    .close = simpoll_close,
};
