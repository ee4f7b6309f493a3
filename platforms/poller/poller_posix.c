/* The code that the backends share: the doorbell, and each descriptor's lists of poll requests. */
#include "platforms/poller/poller.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { POLLED_FD_WAKE_SHIFT_MAX = 10 };

int xtc__poller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                     const char **what) {
    struct xtc__poller *poller = calloc(1, bytes);
    int errnum = poller != NULL ? xtc__doorbell_open(&poller->doorbell) : ENOMEM;

    if (errnum != 0) {
        *what = poller != NULL ? "making its doorbell" : "calloc";
        free(poller);
        return errnum;
    }
    poller->ops = ops;
    xtc__list_init(&poller->done);
    *out = poller;
    return 0;
}

void xtc__poller_free(struct xtc__poller *poller) {
    /*
     * EBADF means that the program has closed the poller's descriptors. Their numbers may have been
     * reused, so they must not be closed again.
     */
    if (poller->failure != EBADF) {
        xtc__doorbell_close(&poller->doorbell);
    }
    for (size_t page = 0; page < poller->n_pages; page++) {
        free(poller->pages[page]);
    }
    free(poller->pages);
    free(poller);
}

void xtc__poller_wake(struct xtc__poller *poller) {
    xtc__doorbell_signal(&poller->doorbell);
}

static bool polled_fd_grow_table(struct xtc__poller *poller, size_t page) {
    size_t n_pages = 2 * page + 8;
    struct xtc__polled_fd **pages = realloc(poller->pages, n_pages * sizeof(void *));

    if (pages == NULL) {
        return false;
    }
    memset(pages + poller->n_pages, 0, (n_pages - poller->n_pages) * sizeof(void *));
    poller->pages = pages;
    poller->n_pages = n_pages;
    return true;
}

struct xtc__polled_fd *xtc__polled_fd_make(struct xtc__poller *poller, int fd) {
    size_t page = (size_t)fd / XTC__POLLED_FDS_PER_PAGE;

    if (page >= poller->n_pages && !polled_fd_grow_table(poller, page)) {
        return NULL;
    }
    if (poller->pages[page] == NULL) {
        poller->pages[page] = calloc(XTC__POLLED_FDS_PER_PAGE, sizeof(struct xtc__polled_fd));
        for (int i = 0; poller->pages[page] != NULL && i < XTC__POLLED_FDS_PER_PAGE; i++) {
            xtc__list_init(&poller->pages[page][i].requests);
            xtc__list_init(&poller->pages[page][i].exclusive);
            xtc__list_init(&poller->pages[page][i].recheck);
        }
    }
    return xtc__polled_fd_find(poller, fd);
}

void xtc__polled_fd_add(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                        struct xtc__io_request *request) {
    xtc__list_append(request->is_exclusive ? &polled->exclusive : &polled->requests,
                     &request->link);
    polled->n_reading += (request->interest & XTC__READY_READ) != 0;
    polled->n_writing += (request->interest & XTC__READY_WRITE) != 0;
    polled->wake_shift = request->is_exclusive ? 0 : polled->wake_shift;
    poller->n_pending++;
}

void xtc__polled_fd_remove(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                           struct xtc__io_request *request) {
    xtc__list_remove(&request->link);
    polled->n_reading -= (request->interest & XTC__READY_READ) != 0;
    polled->n_writing -= (request->interest & XTC__READY_WRITE) != 0;
    poller->n_pending--;
}

/*
 * Finishes up to `limit` of the requests in `list` that `ready` answers. If `ready` is 0, it
 * finishes them with no answer, whatever they wait for.
 */
static void polled_fd_finish(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                             struct xtc__list *list, uint32_t ready, size_t limit) {
    for (struct xtc__list *node = list->next, *next; node != list && limit != 0; node = next) {
        struct xtc__io_request *request = XTC_CONTAINER_OF(node, struct xtc__io_request, link);
        uint32_t answer = ready & (request->interest | XTC__READY_HUP | XTC__READY_ERR);

        next = node->next;
        if (answer != 0 || ready == 0) {
            xtc__polled_fd_remove(poller, polled, request);
            xtc__poller_finish(poller, request, (int)answer);
            limit--;
        }
    }
}

/*
 * An event does not say how many connections or datagrams have arrived. So the first event answers
 * one exclusive request, and each further event answers twice as many. The number goes back to one
 * when a new exclusive request is added, which means that a reader has found nothing.
 */
bool xtc__polled_fd_answer(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                           uint32_t ready) {
    size_t n_before = poller->n_pending;

    polled->drained = 0;
    if (ready != 0) {
        polled_fd_finish(poller, polled, &polled->requests, ready, SIZE_MAX);
    }
    if ((ready & ~(uint32_t)XTC__READY_WRITE) != 0 && !xtc__list_empty(&polled->exclusive)) {
        polled_fd_finish(poller, polled, &polled->exclusive, ready,
                         (size_t)1 << polled->wake_shift);
        polled->wake_shift += polled->wake_shift < POLLED_FD_WAKE_SHIFT_MAX;
    }
    return poller->n_pending != n_before;
}

void xtc__polled_fd_drop(struct xtc__poller *poller, struct xtc__polled_fd *polled) {
    polled_fd_finish(poller, polled, &polled->requests, 0, SIZE_MAX);
    polled_fd_finish(poller, polled, &polled->exclusive, 0, SIZE_MAX);
}

void xtc__polled_fd_give_back(struct xtc__poller *poller) {
    for (size_t page = 0; page < poller->n_pages; page++) {
        for (int i = 0; poller->pages[page] != NULL && i < XTC__POLLED_FDS_PER_PAGE; i++) {
            xtc__polled_fd_drop(poller, &poller->pages[page][i]);
        }
    }
}

short xtc__poll_events(uint32_t interest) {
    return (short)(((interest & XTC__READY_READ) != 0 ? POLLIN : 0) |
                   ((interest & XTC__READY_WRITE) != 0 ? POLLOUT : 0));
}

uint32_t xtc__poll_readiness(uint32_t revents) {
    return ((revents & POLLIN) != 0 ? XTC__READY_READ : 0) |
           ((revents & POLLOUT) != 0 ? XTC__READY_WRITE : 0) |
           ((revents & POLLHUP) != 0 ? XTC__READY_HUP : 0) |
           ((revents & (POLLERR | POLLNVAL)) != 0 ? XTC__READY_ERR : 0);
}
