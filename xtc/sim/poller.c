/*
 * A simulated loop's poller. A file operation takes effect at a random moment within its latency,
 * and completes at the end of it. So a sync may miss a write that was made shortly before the sync
 * returned.
 */
#include <errno.h>
#include <stdlib.h>

#include "xtc/sim/disk.h"
#include "xtc/sim/life.h"
#include "xtc/sim/threads.h"

/* How often a real descriptor is polled, if the determinism check has allowed its use. */
enum { SIMPOLL_REAL_NS = 1000000 };

struct simpoll {
    struct xtc__poller poller;
    struct xtc__list pending, completed;
    bool was_woken;
};

/* A request that has been submitted, and has not yet been handed back or cancelled. */
struct simpoll_operation {
    struct xtc__list link; /* in its owner's `pending` or `completed` list */
    struct simpoll *owner;
    struct xtc__io_request *request;
    struct xtc__sim_fd_waiter waiter;
    struct xtc__sim_event event;
    int64_t done_ns;
    bool has_acted; /* a file operation has taken effect, so it cannot be cancelled */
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
    xtc__list_init(&self->pending);
    xtc__list_init(&self->completed);
    *out = &self->poller;
    return 0;
}

static void simpoll_complete(struct xtc__sim *sim, struct simpoll_operation *operation) {
    xtc__list_remove(&operation->link);
    xtc__list_append(&operation->owner->completed, &operation->link);
    xtc__sim_wake(sim, operation->owner);
}

static void simpoll_answer(struct xtc__sim *sim, struct xtc__sim_fd_waiter *waiter,
                           uint32_t ready) {
    struct simpoll_operation *operation =
        XTC_CONTAINER_OF(waiter, struct simpoll_operation, waiter);

    operation->result = (int)ready;
    simpoll_complete(sim, operation);
}

static void simpoll_check_real(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct simpoll_operation *operation = XTC_CONTAINER_OF(event, struct simpoll_operation, event);
    int ready =
        xtc__real_syscalls.poll(operation->request->fd, operation->request->interest, NULL, 0);

    if (ready == 0) {
        xtc__sim_event_set(sim, event, xtc__deadline(xtc__sim_now(sim), SIMPOLL_REAL_NS));
    } else {
        simpoll_answer(sim, &operation->waiter, ready > 0 ? (uint32_t)ready : XTC__READY_ERR);
    }
}

/* This fires twice for a file operation: when it takes effect, and when it completes. */
static void simpoll_transfer(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct simpoll_operation *operation = XTC_CONTAINER_OF(event, struct simpoll_operation, event);
    struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, operation->request->fd);

    if (operation->has_acted) {
        simpoll_complete(sim, operation);
        return;
    }
    operation->has_acted = true;
    operation->result = fd != NULL && !fd->ops->is_socket
                            ? xtc__sim_disk_transfer(sim, fd, operation->request)
                            : -EBADF;
    xtc__sim_event_set(sim, event, operation->done_ns);
}

static void simpoll_start(struct xtc__sim *sim, struct simpoll_operation *operation,
                          struct xtc__sim_fd *fd) {
    int64_t now_ns = xtc__sim_now(sim);

    if (operation->request->op != XTC__OP_POLL) {
        operation->result = -ECANCELED;
        operation->done_ns = xtc__sim_after_latency(sim);
        operation->event.fire = simpoll_transfer;
        now_ns +=
            (int64_t)xtc__sim_draw(sim, XTC__SIM_IO, (uint64_t)(operation->done_ns - now_ns) + 1);
        xtc__sim_event_set(sim, &operation->event, now_ns);
    } else if (fd == NULL) {
        operation->event.fire = simpoll_check_real;
        xtc__sim_event_set(sim, &operation->event, now_ns);
    } else {
        xtc__list_append(&fd->waiters, &operation->waiter.link);
        xtc__sim_fd_changed(sim, fd);
    }
}

/*
 * If a file operation is refused here, the caller gives it to the blocking pool, whose system call
 * then reports the real error.
 */
static int simpoll_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__sim *sim = xtc__sim_inside();
    struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, request->fd);
    struct simpoll_operation *operation;

    if (request->op == XTC__OP_POLL
            ? fd == NULL && !xtc__sim_fd_is_real(request->fd)
            : fd == NULL || fd->ops->is_socket || xtc__buggify("xtc.full_io_ring")) {
        return EBADF;
    }
    operation = xtc__sim_alloc(sizeof *operation);
    operation->owner = simpoll_of(poller);
    operation->request = request;
    operation->waiter =
        (struct xtc__sim_fd_waiter){.interest = request->interest, .answer = simpoll_answer};
    xtc__list_init(&operation->waiter.link);
    xtc__list_append(&operation->owner->pending, &operation->link);
    request->ring_op = operation;
    poller->n_pending++;
    simpoll_start(sim, operation, fd);
    return 0;
}

static void simpoll_drop(struct simpoll_operation *operation) {
    xtc__sim_event_cancel(xtc__sim_inside(), &operation->event);
    xtc__list_remove(&operation->waiter.link);
    xtc__list_remove(&operation->link);
    operation->owner->poller.n_pending--;
    free(operation);
}

static bool simpoll_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct simpoll_operation *operation = request->ring_op;

    (void)poller;
    if (operation->has_acted) {
        return false;
    }
    simpoll_drop(operation);
    return true;
}

static void simpoll_finish_all(struct simpoll *self, struct xtc__list *list) {
    for (struct xtc__list *node = list->next, *next; node != list; node = next) {
        struct simpoll_operation *operation =
            XTC_CONTAINER_OF(node, struct simpoll_operation, link);

        next = node->next;
        xtc__poller_finish(&self->poller, operation->request, operation->result);
        simpoll_drop(operation);
    }
}

static void simpoll_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct xtc__sim *sim = xtc__sim_inside();
    struct simpoll *self = simpoll_of(poller);

    if (timeout_ns == 0) {
        xtc__sim_fire_events(sim);
    } else {
        if (!self->was_woken && xtc__list_empty(&self->completed)) {
            xtc__sim_sleep(sim, self, xtc__deadline(xtc__sim_now(sim), timeout_ns));
        }
        self->was_woken = false;
    }
    simpoll_finish_all(self, &self->completed);
}

static void simpoll_wake(struct xtc__poller *poller) {
    simpoll_of(poller)->was_woken = true;
    xtc__sim_wake(xtc__sim_inside(), simpoll_of(poller));
}

static void simpoll_give_back(struct xtc__poller *poller) {
    simpoll_finish_all(simpoll_of(poller), &simpoll_of(poller)->completed);
    simpoll_finish_all(simpoll_of(poller), &simpoll_of(poller)->pending);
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
    .wake = simpoll_wake,
    .give_back = simpoll_give_back,
    .close = simpoll_close,
};
