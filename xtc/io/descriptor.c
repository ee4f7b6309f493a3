#include "xtc/io/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <xtc_net.h>

#include "xtc/base/fork.h"
#include "xtc/io/writers.h"

/* The table has room for 67 million descriptors. Its pages are made on demand and never freed. */
enum { DESCRIPTORS_PER_PAGE = 1024, DESCRIPTOR_PAGES = 65536 };

static struct xtc__descriptor *descriptor_pages[DESCRIPTOR_PAGES]; /* atomic */
static int descriptor_n_pages; /* atomic: one more than the highest page that has been made */

/* The child of a fork forgets all waiters and calls in progress, which were other threads'. */
static void descriptor_fork(enum xtc__fork_phase phase) {
    for (int page = 0; phase == XTC__FORK_CHILD && page < descriptor_n_pages; page++) {
        for (int i = 0; descriptor_pages[page] != NULL && i < DESCRIPTORS_PER_PAGE; i++) {
            struct xtc__descriptor *descriptor = &descriptor_pages[page][i];

            *descriptor =
                (struct xtc__descriptor){.pin.word = descriptor->pin.word & ~XTC__FD_CHANGING};
            xtc__list_init(&descriptor->waiters);
            xtc__waitq_init(&descriptor->writers);
        }
    }
}

XTC_COLD static struct xtc__descriptor *descriptor_make_page(int page) {
    struct xtc__descriptor *made;
    struct xtc__descriptor *rival = NULL;
    int n_pages = XTC_LOAD(&descriptor_n_pages, RELAXED);

    xtc__fork_register(XTC__FORK_DESCRIPTORS, descriptor_fork);
    made = aligned_alloc(XTC_CACHE_LINE, DESCRIPTORS_PER_PAGE * sizeof *made);
    if (made == NULL) {
        return NULL;
    }
    for (int i = 0; i < DESCRIPTORS_PER_PAGE; i++) {
        made[i] = (struct xtc__descriptor){.closer = NULL};
        xtc__list_init(&made[i].waiters);
        xtc__waitq_init(&made[i].writers);
    }
    while (n_pages <= page && !XTC_CAS(&descriptor_n_pages, &n_pages, page + 1, RELAXED)) {
    }
    if (!XTC_CAS(&descriptor_pages[page], &rival, made, RELEASE)) {
        free(made);
    }
    return XTC_LOAD(&descriptor_pages[page], ACQUIRE);
}

static bool descriptor_is_possible(int fd) {
    return fd >= 0 && fd / DESCRIPTORS_PER_PAGE < DESCRIPTOR_PAGES;
}

static struct xtc__descriptor *descriptor_find(int fd, bool make) {
    struct xtc__descriptor *page = XTC_LOAD(&descriptor_pages[fd / DESCRIPTORS_PER_PAGE], ACQUIRE);

    if (XTC_UNLIKELY(page == NULL) && make) {
        page = descriptor_make_page(fd / DESCRIPTORS_PER_PAGE);
    }
    return page != NULL ? &page[fd % DESCRIPTORS_PER_PAGE] : NULL;
}

/* Returns the pin's word, once no close or adoption of the number is in progress. */
static uint32_t descriptor_settled_word(const struct xtc__descriptor *descriptor) {
    uint32_t word;

    for (unsigned turn = 0;
         ((word = XTC_LOAD(&descriptor->pin.word, ACQUIRE)) & XTC__FD_CHANGING) != 0;) {
        xtc__this_seam()->relax(turn++);
    }
    return word;
}

int xtc__fd_use_begin(struct xtc__fd_use *use, const char *call, int fd) {
    xtc__runtime_enter();
    *use = (struct xtc__fd_use){.call = call, .sys = xtc__this_syscalls(), .fd = fd};
    if (XTC_UNLIKELY(!descriptor_is_possible(fd))) {
        (void)xtc__fail_now(XTC_E_INVAL, EBADF, call, "descriptor %d", fd);
        return XTC_E_INVAL;
    }
    use->descriptor = descriptor_find(fd, true);
    if (XTC_UNLIKELY(use->descriptor == NULL)) {
        (void)xtc__mem_fail(call, DESCRIPTORS_PER_PAGE * sizeof *use->descriptor, ENOMEM);
        return XTC_E_NOMEM;
    }
    use->word = descriptor_settled_word(use->descriptor);
    return XTC_OK;
}

static void descriptor_count_reader(struct xtc__descriptor *descriptor,
                                    const struct xtc__fd_waiter *fd_waiter, int change) {
    if ((fd_waiter->request.io.interest & XTC__READY_READ) != 0) {
        XTC_POKE(&descriptor->n_readers, descriptor->n_readers + change);
    }
}

bool xtc__fd_join(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter) {
    bool is_open;

    xtc__waitq_lock(&use->descriptor->writers);
    is_open = !xtc__fd_was_closed(use);
    if (is_open) {
        xtc__list_append(&use->descriptor->waiters, &fd_waiter->request.waiter.link);
        descriptor_count_reader(use->descriptor, fd_waiter, 1);
    }
    xtc__waitq_unlock(&use->descriptor->writers);
    return is_open;
}

void xtc__fd_leave(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter) {
    xtc__waitq_lock(&use->descriptor->writers);
    xtc__list_remove(&fd_waiter->request.waiter.link);
    descriptor_count_reader(use->descriptor, fd_waiter, -1);
    xtc__waitq_unlock(&use->descriptor->writers);
}

XTC_COLD int xtc__fd_fail_closed(const struct xtc__fd_use *use) {
    return xtc__fail_now(XTC_E_IO, EBADF, use->call, "descriptor %d was closed during the call",
                         use->fd);
}

/*
 * Wakes a waiter whose descriptor is being closed. The record's lock must be held. That keeps the
 * waiter valid, since it takes the lock before it leaves.
 */
static void descriptor_fail_waiter(struct xtc__fd_waiter *fd_waiter) {
    struct xtc__request *request = &fd_waiter->request;
    struct xtc__task *task = request->waiter.task;
    uint32_t waiting = 0;

    xtc__list_remove(&request->waiter.link);
    xtc__list_init(&request->waiter.link);
    if (fd_waiter->doorbell != NULL) {
        xtc__doorbell_signal(fd_waiter->doorbell);
    } else if (task != NULL &&
               XTC_CAS(&request->waiter.granted, &waiting, XTC__REQUEST_FD_CLOSED, RELEASE)) {
        /*
         * A request in a ring keeps the socket open, so it is withdrawn now if this thread can do
         * that. A shared poller has no such request, as it keeps its sockets on epoll.
         */
        if (request->loop == XTC_THREAD(loop) && !request->loop->polling.is_shared) {
            (void)xtc__request_withdraw(request);
        }
        (void)xtc__task_wake(task, task->id, 0);
    }
}

/*
 * Marks the word as changing, fails the descriptor's waiters and queued writers, and waits for the
 * system calls that hold its pin. Returns the word of the next generation, with no flags. The
 * caller must store a new word, since other calls on the number spin until then.
 */
static uint32_t descriptor_begin_change(struct xtc__descriptor *descriptor) {
    uint32_t word;

    do {
        word = descriptor_settled_word(descriptor);
    } while (!XTC_CAS(&descriptor->pin.word, &word, word | XTC__FD_CHANGING, SEQ_CST));
    xtc__waitq_lock(&descriptor->writers);
    while (!xtc__list_empty(&descriptor->waiters)) {
        descriptor_fail_waiter(
            XTC_CONTAINER_OF(descriptor->waiters.next, struct xtc__fd_waiter, request.waiter.link));
    }
    xtc__writers_dismiss_and_unlock(descriptor);
    for (unsigned turn = 0; XTC_LOAD(&descriptor->pin.n_busy, SEQ_CST) != 0;) {
        xtc__this_seam()->relax(turn++);
    }
    return (word & -(uint32_t)XTC__FD_NEXT_OWNER) + XTC__FD_NEXT_OWNER;
}

int xtc__fd_adopt(const char *call, int fd, uint32_t flags) {
    struct xtc__fd_use use;
    int rc = xtc__fd_use_begin(&use, call, fd);

    if (rc != XTC_OK) {
        (void)use.sys->close(fd);
        return rc;
    }
    XTC_STORE(&use.descriptor->pin.word,
              descriptor_begin_change(use.descriptor) | XTC__FD_OURS | flags, RELEASE);
    return XTC_OK;
}

int xtc__file_op_begin(int fd) {
    struct xtc__descriptor *descriptor;
    bool is_open;

    xtc__runtime_enter();
    if (!descriptor_is_possible(fd)) {
        return -EBADF;
    }
    if ((descriptor = descriptor_find(fd, true)) == NULL) {
        return -ENOMEM;
    }
    xtc__waitq_lock(&descriptor->writers);
    is_open = !descriptor->is_closing;
    descriptor->n_file_ops += is_open;
    xtc__waitq_unlock(&descriptor->writers);
    return is_open ? 0 : -EBADF;
}

void xtc__file_op_end(int fd) {
    struct xtc__descriptor *descriptor = descriptor_find(fd, false);
    struct xtc__wakeup wakeup = {0};
    bool owes_close = false;

    xtc__waitq_lock(&descriptor->writers);
    if (--descriptor->n_file_ops == 0 && descriptor->is_closing) {
        owes_close = descriptor->closer == NULL;
        descriptor->is_closing = !owes_close;
        wakeup = owes_close ? wakeup : xtc__waiter_grant(descriptor->closer, 1);
    }
    xtc__waitq_unlock(&descriptor->writers);
    xtc__wakeup_send(&wakeup);
    if (owes_close) {
        xtc_net_close(fd);
    }
}

/*
 * Returns 0 if the descriptor can be closed now, and -EBADF if another close has begun. It returns
 * -EINPROGRESS if file operations are in progress. The last of those then wakes `closer`, or closes
 * the descriptor if `closer` is NULL. With `is_closed_later`, new file operations are refused even
 * after a result of 0.
 */
static int descriptor_begin_close(struct xtc__descriptor *descriptor, struct xtc__waiter *closer,
                                  bool is_closed_later) {
    int result = -EBADF;

    xtc__waitq_lock(&descriptor->writers);
    if (!descriptor->is_closing) {
        result = descriptor->n_file_ops != 0 ? -EINPROGRESS : 0;
        descriptor->is_closing = result != 0 || is_closed_later;
        descriptor->closer = closer;
    }
    xtc__waitq_unlock(&descriptor->writers);
    return result;
}

static struct xtc__descriptor *descriptor_if_known(int fd) {
    xtc__runtime_enter();
    return descriptor_is_possible(fd) ? descriptor_find(fd, false) : NULL;
}

void xtc__fd_fail_users(int fd) {
    struct xtc__descriptor *descriptor = descriptor_if_known(fd);

    if (descriptor != NULL) {
        XTC_STORE(&descriptor->pin.word, descriptor_begin_change(descriptor), RELEASE);
    }
}

int xtc__file_close_begin(int fd) {
    struct xtc__descriptor *descriptor = descriptor_if_known(fd);
    struct xtc__waiter waiter;
    bool may_wait;
    int result;

    if (descriptor == NULL) {
        return 0;
    }
    xtc__fd_fail_users(fd);
    /* The close does not wait for the operations on a stream, since a pipe's read may never end. */
    may_wait = xtc__waiter_init(&waiter) && !xtc__os_is_stream(fd);
    result = descriptor_begin_close(descriptor, may_wait ? &waiter : NULL, true);
    if (result == -EINPROGRESS && may_wait) {
        waiter.wait = (struct xtc__wait_desc){.kind = XTC_WAITS_FILE};
        xtc__wait_uninterruptibly(&waiter);
        return 0;
    }
    return result;
}

void xtc__file_close_end(int fd) {
    struct xtc__descriptor *descriptor = descriptor_if_known(fd);

    if (descriptor != NULL) {
        xtc__waitq_lock(&descriptor->writers);
        descriptor->is_closing = false;
        xtc__waitq_unlock(&descriptor->writers);
    }
}

void xtc_net_close(int fd) {
    struct xtc__descriptor *descriptor = descriptor_if_known(fd);
    uint32_t next = descriptor != NULL ? descriptor_begin_change(descriptor) : 0;

    if (descriptor != NULL ? descriptor_begin_close(descriptor, NULL, false) == 0 : fd >= 0) {
        (void)xtc__this_syscalls()->close(fd);
    }
    if (descriptor != NULL) {
        XTC_STORE(&descriptor->pin.word, next, RELEASE);
    }
}
