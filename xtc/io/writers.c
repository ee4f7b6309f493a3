#include "xtc/io/writers.h"

/* xtc__descriptor.writer. One that is SENDING is in a system call that does not block. */
enum { WRITER_NONE, WRITER_SENDING, WRITER_WAITING };

static void writers_lock(struct xtc__descriptor *descriptor) {
    xtc__spin_lock(&descriptor->lock, XTC__RANK_WAITQ);
}

static void writers_unlock(struct xtc__descriptor *descriptor) {
    xtc__spin_unlock(&descriptor->lock, XTC__RANK_WAITQ);
}

static struct xtc__wakeup writers_grant_first(struct xtc__descriptor *descriptor) {
    struct xtc__waiter *first =
        XTC_CONTAINER_OF(descriptor->writers.next, struct xtc__waiter, link);

    xtc__list_remove(&first->link);
    return xtc__waiter_grant(first, 1);
}

/* Called with the lock, which it releases. */
XTC_NOINLINE static int writers_queue(struct xtc__fd_use *use, int64_t timeout_ns,
                                      int64_t *deadline_ns) {
    struct xtc__descriptor *descriptor = use->descriptor;
    struct xtc__waiter waiter;
    int rc;

    if (xtc__has_expired(timeout_ns) || !xtc__waiter_init(&waiter)) {
        writers_unlock(descriptor);
        return xtc__has_expired(timeout_ns) ? XTC_E_AGAIN : xtc__fail_cannot_wait(use->call);
    }
    xtc__list_append(&descriptor->writers, &waiter.link);
    writers_unlock(descriptor);
    *deadline_ns = xtc__deadline_after(timeout_ns);
    rc = xtc__waiter_wait(&waiter, XTC__WHY_FD, (uintptr_t)use->fd, *deadline_ns);
    writers_lock(descriptor);
    use->is_writer = XTC_LOAD(&waiter.granted, RELAXED) != 0;
    if (!use->is_writer) {
        xtc__list_remove(&waiter.link);
    }
    writers_unlock(descriptor);
    return rc;
}

int xtc__writers_enter(struct xtc__fd_use *use, int64_t timeout_ns, int64_t *deadline_ns) {
    struct xtc__descriptor *descriptor = use->descriptor;

    for (unsigned turn = 0;; turn++) {
        writers_lock(descriptor);
        if (XTC_UNLIKELY(xtc__fd_was_closed(use))) {
            writers_unlock(descriptor);
            return xtc__fd_fail_closed(use);
        }
        if (XTC_LIKELY(descriptor->writer == WRITER_NONE)) {
            descriptor->writer = WRITER_SENDING;
            use->is_writer = true;
            writers_unlock(descriptor);
            return XTC_OK;
        }
        if (descriptor->writer == WRITER_WAITING) {
            return writers_queue(use, timeout_ns, deadline_ns);
        }
        writers_unlock(descriptor);
        xtc__this_seam()->relax(turn);
    }
}

void xtc__writers_will_wait(const struct xtc__fd_use *use) {
    if (use->is_writer) {
        writers_lock(use->descriptor);
        if (!xtc__fd_was_closed(use)) {
            use->descriptor->writer = WRITER_WAITING;
        }
        writers_unlock(use->descriptor);
    }
}

void xtc__writers_leave(struct xtc__fd_use *use) {
    struct xtc__descriptor *descriptor = use->descriptor;
    struct xtc__wakeup wakeup = {0};

    if (!use->is_writer) {
        return;
    }
    use->is_writer = false;
    writers_lock(descriptor);
    if (XTC_UNLIKELY(xtc__fd_was_closed(use))) {
        /* The close has ended the turn, and the number may have a new writer. */
    } else if (XTC_LIKELY(xtc__list_empty(&descriptor->writers))) {
        descriptor->writer = WRITER_NONE;
    } else {
        wakeup = writers_grant_first(descriptor);
    }
    writers_unlock(descriptor);
    xtc__wakeup_send(&wakeup);
}

void xtc__writers_dismiss(struct xtc__descriptor *descriptor) {
    descriptor->writer = WRITER_NONE;
    while (!xtc__list_empty(&descriptor->writers)) {
        struct xtc__wakeup wakeup = writers_grant_first(descriptor);

        xtc__wakeup_send(&wakeup);
    }
}
