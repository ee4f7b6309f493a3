#include "xtc/io/writers.h"

#include <pthread.h>

#include "xtc/lock/handoff.h"

/* How often a queued plain thread checks for a pthread_cancel(). */
#define WRITERS_CANCEL_CHECK_NS (100 * XTC_MS)

/*
 * The values of xtc__descriptor.writer. A SENDING writer is in a system call that does not block,
 * so other writers spin. Behind a WAITING one they queue.
 */
enum { WRITER_NONE, WRITER_SENDING, WRITER_WAITING };

struct queued_writer {
    struct xtc__contender contender;
    struct xtc__fd_use *use;
};

static struct xtc__descriptor *writers_descriptor(struct xtc__waitq *queue) {
    return XTC_CONTAINER_OF(queue, struct xtc__descriptor, writers);
}

static void writers_serve(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    struct xtc__descriptor *descriptor = writers_descriptor(queue);
    struct xtc__contender *first;

    if (descriptor->writer == WRITER_NONE && (first = xtc__handoff_first(queue)) != NULL) {
        descriptor->writer = WRITER_WAITING;
        xtc__handoff_give(queue, first, XTC__CONTENDER_OFFERED, 0, wakes);
    }
    xtc__handoff_alert(queue, wakes);
}

/* After a close, the number may already have a new writer, whose turn this must not end. */
static void writers_take_back(struct xtc__waitq *queue, struct xtc__contender *contender,
                              struct xtc__wake_list *wakes) {
    if (xtc__fd_was_closed(((struct queued_writer *)contender)->use)) {
        xtc__handoff_give(queue, contender, XTC__CONTENDER_FINISHED, 0, wakes);
    } else {
        writers_descriptor(queue)->writer = WRITER_NONE;
    }
}

static const struct xtc__handoff_rules writers_rules = {writers_serve, writers_take_back};

static void writers_serve_and_unlock(struct xtc__waitq *queue) {
    struct xtc__wake_list wakes = {0};

    writers_serve(queue, &wakes);
    xtc__waitq_unlock_and_wake(queue, &wakes);
}

/*
 * Takes the caller out of the queue, as the writer if it has an offer. Call it with the
 * descriptor's lock, which it releases.
 */
static void writers_leave_queue(struct queued_writer *self) {
    struct xtc__waitq *queue = &self->use->descriptor->writers;

    self->use->is_writer = self->contender.state == XTC__CONTENDER_OFFERED;
    xtc__handoff_leave(queue, &self->contender);
    writers_serve_and_unlock(queue);
}

static void writers_cancel_thread(void *arg) {
    struct queued_writer *self = arg;

    xtc__waitq_lock(&self->use->descriptor->writers);
    writers_leave_queue(self);
    xtc__writers_leave(self->use);
}

static void writers_test_cancel(struct queued_writer *self) {
    xtc__waitq_unlock(&self->use->descriptor->writers);
    pthread_cleanup_push(writers_cancel_thread, self);
    pthread_testcancel();
    pthread_cleanup_pop(0);
    xtc__waitq_lock(&self->use->descriptor->writers);
}

/* Waits for the turn to write. Call it with the descriptor's lock, which it releases. */
XTC_NOINLINE static int writers_queue(struct xtc__fd_use *use, int64_t timeout_ns,
                                      int64_t *deadline_ns) {
    struct xtc__waitq *queue = &use->descriptor->writers;
    struct queued_writer self = {.use = use};
    int64_t check_ns;
    int rc;

    if (xtc__has_expired(timeout_ns) || !xtc__waiter_init(&self.contender.sleeper.waiter)) {
        struct xtc__wake_list wakes = {0};

        xtc__handoff_poll(queue, &writers_rules, &wakes);
        xtc__waitq_unlock_and_wake(queue, &wakes);
        return xtc__has_expired(timeout_ns) ? XTC_E_AGAIN : xtc__fail_cannot_wait(use->call);
    }
    *deadline_ns = xtc__deadline_after(timeout_ns);
    xtc__sleeper_set_wait(&self.contender.sleeper, XTC_WAITS_FD, (uintptr_t)use->fd);
    xtc__handoff_join(queue, &self.contender);
    while (self.contender.sleeper.waiter.task == NULL &&
           (check_ns = xtc__deadline_after(WRITERS_CANCEL_CHECK_NS)) < *deadline_ns &&
           xtc__handoff_wait(queue, &self.contender, &writers_rules, check_ns) != XTC_OK) {
        writers_test_cancel(&self);
    }
    rc = xtc__handoff_wait(queue, &self.contender, &writers_rules, *deadline_ns);
    writers_leave_queue(&self);
    return rc;
}

int xtc__writers_enter(struct xtc__fd_use *use, int64_t timeout_ns, int64_t *deadline_ns) {
    struct xtc__descriptor *descriptor = use->descriptor;

    for (unsigned turn = 0;; turn++) {
        xtc__waitq_lock(&descriptor->writers);
        if (XTC_UNLIKELY(xtc__fd_was_closed(use))) {
            xtc__waitq_unlock(&descriptor->writers);
            return xtc__fd_fail_closed(use);
        }
        if (XTC_LIKELY(descriptor->writer == WRITER_NONE)) {
            descriptor->writer = WRITER_SENDING;
            use->is_writer = true;
            xtc__waitq_unlock(&descriptor->writers);
            return XTC_OK;
        }
        if (descriptor->writer == WRITER_WAITING) {
            return writers_queue(use, timeout_ns, deadline_ns);
        }
        xtc__waitq_unlock(&descriptor->writers);
        xtc__this_seam()->relax(turn);
    }
}

void xtc__writers_will_wait(const struct xtc__fd_use *use) {
    if (use->is_writer) {
        xtc__waitq_lock(&use->descriptor->writers);
        if (!xtc__fd_was_closed(use)) {
            use->descriptor->writer = WRITER_WAITING;
        }
        xtc__waitq_unlock(&use->descriptor->writers);
    }
}

void xtc__writers_leave(struct xtc__fd_use *use) {
    struct xtc__descriptor *descriptor = use->descriptor;

    if (!use->is_writer) {
        return;
    }
    use->is_writer = false;
    xtc__waitq_lock(&descriptor->writers);
    /*
     * If there was a close, it has already ended this turn, and the number may have a new writer.
     */
    if (XTC_LIKELY(!xtc__fd_was_closed(use))) {
        descriptor->writer = WRITER_NONE;
    }
    writers_serve_and_unlock(&descriptor->writers);
}

void xtc__writers_dismiss_and_unlock(struct xtc__descriptor *descriptor) {
    struct xtc__wake_list wakes = {0};

    XTC_ASSERT(XTC_PEEK(&descriptor->writers.lock.held) != 0);
    descriptor->writer = WRITER_NONE;
    xtc__handoff_finish_all(&descriptor->writers, 0, NULL, &wakes);
    xtc__waitq_unlock_and_wake(&descriptor->writers, &wakes);
}
